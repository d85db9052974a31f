"""Where the phrases of a dictionary and some regular expressions occur in texts."""

import re
from collections.abc import Sequence
from string import ascii_letters, digits

import numpy as np

from .encoding import code_points
from .packed import offsets_of

_CODES = 0x110000
_RUN = np.array([(chr(code) in ascii_letters) + 2 * (chr(code) in digits) for code in range(128)], np.int8)


class Matcher:
    """Phrases match exactly, but not from or to the middle of a run of Latin letters, or of digits."""

    def __init__(self, phrases: Sequence[str], patterns: Sequence[str]) -> None:
        if not all(isinstance(phrase, str) and phrase.strip() for phrase in phrases):
            raise ValueError("a dictionary's phrases must be strings, and not blank")
        try:
            self._patterns = {len(phrases) + index: re.compile(pattern) for index, pattern in enumerate(patterns)}
        except re.error as error:
            raise ValueError(f"{error.pattern!r} is not a regular expression: {error}") from None

        # A trie, a level at a time: the sorted keys (parent, character) and the phrase that ends at each.
        self._levels: list[tuple[np.ndarray, np.ndarray]] = []
        codes, offsets = code_points("".join(phrases)), offsets_of(map(len, phrases))
        alive, nodes = np.arange(len(phrases)), np.zeros(len(phrases), np.int64)
        while len(alive):
            at = offsets[alive] + len(self._levels)
            keys, nodes = np.unique(nodes * _CODES + codes[at], return_inverse=True)
            ending, done = np.full(len(keys), -1), at + 1 == offsets[alive + 1]
            ending[nodes[done]] = alive[done]
            self._levels.append((keys, ending))
            alive, nodes = alive[~done], nodes[~done]

    def __call__(self, texts: Sequence[str], codes: np.ndarray, text_offsets: np.ndarray) -> np.ndarray:
        """[3, matches]: start and end in the texts laid end to end, and the index in phrases + patterns."""
        found = [np.empty((3, 0), np.int64), *self._phrases(codes, text_offsets)]
        for index, pattern in self._patterns.items():
            spans = [
                (offset + match.end() - len(match[0].lstrip()), offset + match.start() + len(match[0].rstrip()), index)
                for text, offset in zip(texts, text_offsets.tolist(), strict=False)
                for match in pattern.finditer(text)
                if match[0].strip()
            ]
            found.append(np.array(spans, np.int64).reshape(-1, 3).T)
        return np.concatenate(found, axis=1)

    def _phrases(self, codes: np.ndarray, text_offsets: np.ndarray) -> list[np.ndarray]:
        text_ends = np.zeros(len(codes) + 1, bool)
        text_ends[text_offsets] = True
        runs, free = _RUN.take(codes, mode="clip"), text_ends.copy()
        free[1:-1] |= (runs[1:] == 0) | (runs[1:] != runs[:-1])
        starts = np.flatnonzero(free[:-1])
        starts = starts[np.argsort(codes[starts], kind="stable")]  # searches in order stay in the cache
        nodes, found = np.zeros(len(starts), np.int64), []
        for length, (keys, ending) in enumerate(self._levels, 1):
            if not len(starts):
                break
            wanted = nodes * _CODES + codes[starts + length - 1]
            nodes = keys.searchsorted(wanted).clip(None, len(keys) - 1)
            hit = keys[nodes] == wanted
            starts, nodes = starts[hit], nodes[hit]
            whole = (ending[nodes] >= 0) & free[starts + length]
            found.append(np.stack([starts[whole], starts[whole] + length, ending[nodes[whole]]]))
            goes_on = ~text_ends[starts + length]
            starts, nodes = starts[goes_on], nodes[goes_on]
        return found
