"""The states that a model's chains run on, and how entities and `id2label` map to them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .entity import first_come
from .packed import ranges
from .tags import Tag, parse_tags

ROLES = "BIESO"
BEGIN, INSIDE, END, SINGLE, OUTSIDE = range(5)
_STAND_INS = {"B": "BISE", "I": "IEBS", "E": "EISB", "S": "SBIE", "O": "O"}  # for a role that `id2label` lacks


class TokenSpans(NamedTuple):
    """Entities as arrays: the first and last token of each, and its type's index."""

    first: np.ndarray
    last: np.ndarray
    type: np.ndarray

    def select(self, chosen: np.ndarray) -> "TokenSpans":
        return TokenSpans(*(field[chosen] for field in self))

    def positions(self) -> tuple[np.ndarray, np.ndarray]:
        """Every token inside an entity, and which entity that is."""
        lengths = self.last - self.first + 1
        owners = np.repeat(np.arange(len(lengths)), lengths)
        return ranges(self.first, self.last + 1), owners

    def longest_first(self, shift: np.ndarray | int = 0) -> np.ndarray:
        """Indices of those left when the longer, then the earlier, wins each overlap. `shift` sets chains apart."""
        order = np.lexsort((self.first, self.first - self.last))
        return order[first_come((self.first + shift)[order].tolist(), (self.last + shift + 1)[order].tolist())]


class Scheme:
    """BIOES states for the types in `labels`: all in one chain or, if `nested`, a chain of five for each type.

    Plain tags, such as parts of speech, have single-token states only.
    """

    def __init__(self, labels: Sequence[str], nested: bool = False) -> None:
        self.labels = list(labels)
        tags = parse_tags(labels)
        self.types = list(dict.fromkeys(tag.type for tag in tags if tag.role != "O"))
        if not self.types:
            raise ValueError(f"the labels name no entity type: {self.labels}")
        self.chains = len(self.types) if nested else 1
        self.has_outside = nested or Tag("O", "") in tags  # then it is state 0
        self.is_plain = not any(tag.role in "BIE" for tag in tags)
        roles = "S" if self.is_plain else "BIES"
        states = [Tag("O", "")] * self.has_outside
        states += [Tag(role, name) for name in (["entity"] if nested else self.types) for role in roles]
        self.states = [f"{role}-{name}" if name else role for role, name in states]

        self.role = np.array([ROLES.index(tag.role) for tag in states])  # [states]
        self.opens = np.isin(self.role, (BEGIN, SINGLE))
        self.closes = np.isin(self.role, (END, SINGLE))
        self._opens_at, self._closes_at = (np.append(mask, [False, False]) for mask in (self.opens, self.closes))
        self.never_opening = np.where(self.opens, np.float32("-inf"), np.float32(0))
        self.never_closing = np.where(self.closes, np.float32("-inf"), np.float32(0))
        self.chain_of = np.arange(len(self.types)) * nested  # [types]
        self.state_of = np.full((len(self.types), 4), -1)  # [types, roles]
        self.type_of = np.full((self.chains, len(states)), -1)  # [chains, states]
        self.label_of = np.full((self.chains, len(states)), tags.index(Tag("O", "")) if Tag("O", "") in tags else 0)
        label_ids = {tag: label_id for label_id, tag in enumerate(tags)}
        for index, name in enumerate(self.types):
            for offset, role in enumerate(roles):
                state = self.has_outside + (0 if nested else index * len(roles)) + offset
                self.state_of[index, ROLES.index(role)] = state
                self.type_of[self.chain_of[index], state] = index
                stand_ins = (Tag(stand_in, name) for stand_in in _STAND_INS[role])
                self.label_of[self.chain_of[index], state] = next(label_ids[t] for t in stand_ins if t in label_ids)
        self.states_of_type = self.state_of[:, self.state_of[0] >= 0]
        self._label_role = np.array([ROLES.index(tag.role) for tag in tags])
        self._label_type = np.array([-1 if tag.role == "O" else self.types.index(tag.type) for tag in tags])

    def paint(self, spans: TokenSpans, length: int) -> np.ndarray:
        """The state of each token, [length, chains]. Entities of one chain must not overlap."""
        positions, owners = spans.positions()
        opens, closes = positions == spans.first[owners], positions == spans.last[owners]
        roles = np.where(opens, np.where(closes, SINGLE, BEGIN), np.where(closes, END, INSIDE))
        if self.is_plain:
            roles[:] = SINGLE
        types = spans.type[owners]
        states = np.full((length, self.chains), 0 if self.has_outside else -1)
        states[positions, self.chain_of[types]] = self.state_of[types, roles]
        return states

    def spans(self, path: np.ndarray) -> TokenSpans:
        """The entities of legal paths, [chains, length], chain by chain. The states -1 and -2 are in none."""
        (chains, first), (_, last) = self._opens_at.take(path).nonzero(), self._closes_at.take(path).nonzero()
        return TokenSpans(first, last, self.type_of[chains, path[chains, first]])

    def label_spans(self, labels: np.ndarray, bounds: np.ndarray) -> TokenSpans:
        """The entities in the packed `labels` of a stock script, where each chain starts with a label.

        A negative label continues the one before it, and a stray I starts an entity, so any labels are legal.
        """
        given = labels >= 0
        carried = labels[np.maximum.accumulate(np.where(given, np.arange(len(labels)), 0))]
        types, roles = self._label_type[carried], self._label_role[carried]
        breaks = given & (np.isin(roles, (BEGIN, SINGLE)) | np.isin(np.roll(roles, 1), (END, SINGLE)))
        breaks |= types != np.roll(types, 1)
        breaks[bounds[:-1]] = True
        first = np.flatnonzero(breaks & (types >= 0))
        return TokenSpans(first, np.flatnonzero(np.roll(breaks, -1) & (types >= 0)), types[first])

    def weights(self, states: np.ndarray) -> np.ndarray:
        """Log-weights that allow only the painted `states`, or any where they are -1: [length, chains, states]."""
        table = np.where(np.eye(len(self.states) + 1, len(self.states)), np.float32(0), np.float32("-inf"))
        table[-1] = 0
        return table[states]
