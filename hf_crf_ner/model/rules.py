"""Dictionaries and patterns as constraints on the chain, so that the rest is the best labelling given them."""

from collections.abc import Mapping, Sequence

import numpy as np

from .alignment import covering_tokens
from .encoding import Tokens
from .matching import Matcher
from .scheme import Scheme, TokenSpans

# A type to force; None to forbid every type; {"forbid": type or types} to forbid those.
Rule = str | Mapping[str, str | Sequence[str]] | None


class Rules:
    """Of overlapping matches the longer wins, then the earlier, then a ban, then a phrase over a pattern.

    A forced match that loses is dropped. A ban covers every character of its match that no winner is forced on.
    """

    def __init__(self, scheme: Scheme, dictionary: Mapping[str, Rule], patterns: Mapping[str, Rule]) -> None:
        if not (isinstance(dictionary, Mapping) and isinstance(patterns, Mapping)):
            raise ValueError('expected a dictionary and patterns that map each to a type, such as {"冷却泵": "设备"}')
        self._scheme, self._matcher = scheme, Matcher(list(dictionary), list(patterns))
        rules = [*dictionary.values(), *patterns.values()]
        self._forced = np.array([self._index(rule) if isinstance(rule, str) else -1 for rule in rules], np.int64)
        self._banned = np.zeros((len(rules), len(scheme.types)), bool)
        for index in np.flatnonzero(self._forced < 0):
            self._banned[index, [self._index(name) for name in self._banned_types(rules[index])]] = True
        if self._banned.any() and not scheme.has_outside:
            raise ValueError("this model tags every token, so nothing can be forbidden")

    def _banned_types(self, rule: Rule) -> Sequence[str]:
        if rule is None:
            return self._scheme.types
        if not isinstance(rule, Mapping) or list(rule) != ["forbid"]:
            raise ValueError(f'expected a type, None or {{"forbid": type}} for each phrase or pattern, got {rule!r}')
        return [rule["forbid"]] if isinstance(rule["forbid"], str) else rule["forbid"]

    def _index(self, name: str) -> int:
        if name not in self._scheme.types:
            raise ValueError(f"a rule names the type {name!r}; the model has {', '.join(self._scheme.types)}")
        return self._scheme.types.index(name)

    def apply(self, texts: Sequence[str], tokens: Tokens, emissions: np.ndarray) -> None:
        """Constrain `emissions`, [tokens, chains, states], in place. A match inside a token takes the whole token."""
        scheme = self._scheme
        starts, ends, rules = self._matcher(texts, tokens.codes, tokens.text_offsets)
        matches = TokenSpans(*covering_tokens(tokens, starts, ends), rules)
        matches = matches.select(matches.first <= matches.last)

        matched, types = self._banned[matches.type].nonzero()
        bans = matches.select(matched)._replace(type=types)
        positions, owners = bans.positions()
        emissions[
            positions[:, None], scheme.chain_of[types[owners], None], scheme.states_of_type[types[owners]]
        ] = -np.inf

        forced = matches._replace(type=self._forced[matches.type])
        rivals = TokenSpans(*map(np.concatenate, zip(bans, forced.select(forced.type >= 0), strict=True)))
        winners = rivals.longest_first(scheme.chain_of[rivals.type] * len(emissions))
        forced = rivals.select(winners[winners >= len(bans.type)])
        positions, owners = forced.positions()
        chains = scheme.chain_of[forced.type[owners]]
        emissions[positions, chains] = scheme.weights(scheme.paint(forced, len(emissions))[positions, chains])
