"""Texts to token ids with character offsets, for any fast tokenizer."""

import json
import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from .packed import offsets_of

EVERY_CHARACTER = r"[\s\S]"  # the pre-tokenizer pattern that marks a tokenizer as one token a character
_SURROGATE = re.compile("[\ud800-\udfff]")
_SOLID = np.array([not chr(code).isspace() for code in range(0x3002)])  # U+3000 is the last white space


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def readable(text: str) -> str:
    """Without lone surrogates, which tokenizers refuse, and of the same length."""
    return _SURROGATE.sub("\ufffd", text)


def trim_spaces(codes: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Spans without the white space at their edges. One that holds nothing else becomes empty."""
    solid = _SOLID.take(codes, mode="clip")
    if solid.all():
        return starts, ends
    solid_at = np.flatnonzero(solid)
    low, high = solid_at.searchsorted(starts), solid_at.searchsorted(ends)
    visible, starts, ends = high > low, starts.copy(), starts.copy()
    starts[visible], ends[visible] = solid_at[low[visible]], solid_at[high[visible] - 1] + 1
    return starts, ends


class Tokens(NamedTuple):
    """Several texts' tokens end to end, without special tokens. Offsets count in the texts laid end to end."""

    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    can_open: np.ndarray  # whether an entity may start here: not on white space or halfway through a character
    can_close: np.ndarray
    bounds: np.ndarray  # text i has the tokens bounds[i]:bounds[i + 1]
    text_offsets: np.ndarray  # and the characters text_offsets[i]:text_offsets[i + 1]
    codes: np.ndarray  # of every character


class TextEncoder:
    """Thread-safe, and a private copy: nothing that others set on the tokenizer reaches it."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        serialised = tokenizer.to_str()
        description = json.loads(serialised)
        self._tokenizer = Tokenizer.from_str(serialised)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a text is five characters

        model = description["model"]
        self.unknown_id = tokenizer.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")
        probe = self._tokenizer.encode("a")
        own = [index for index, sequence in enumerate(probe.sequence_ids) if sequence is not None]
        self.prefix, self.suffix = probe.ids[: own[0]], probe.ids[own[-1] + 1 :]  # such as [CLS] and [SEP]

        # One token a character: the tokenizer is asked once for each character, a hundred times faster on text.
        pattern = (description["pre_tokenizer"] or {}).get("pattern")
        only_specials_added = all(token["special"] for token in description["added_tokens"])
        self.by_character = pattern == {"Regex": EVERY_CHARACTER} and only_specials_added
        self._id_by_code = np.zeros(0x110000, np.int64) if self.by_character else None  # id + 1; 0 until asked

    def __call__(self, texts: Sequence[str]) -> Tokens:
        codes = code_points("".join(texts))
        text_offsets = offsets_of(map(len, texts))
        if self._id_by_code is not None:
            solid = _SOLID.take(codes, mode="clip")
            positions = np.arange(len(codes) + 1)
            ids = self._look_up(codes, self._id_by_code)
            return Tokens(ids, positions[:-1], positions[1:], solid, solid, text_offsets, text_offsets, codes)

        ids, offsets, bounds = self._tokenize(texts)
        offsets += np.repeat(text_offsets[:-1], np.diff(bounds))[:, None]
        starts, ends = trim_spaces(codes, *offsets.T)  # some tokenizers count the space before a word as part of it
        visible = starts < ends
        # Byte-level tokenizers give one character several tokens.
        apart = np.ones(visible.sum() + 1, bool)
        apart[1:-1] = starts[visible][1:] >= ends[visible][:-1]
        can_open, can_close = visible.copy(), visible.copy()
        can_open[visible], can_close[visible] = apart[:-1], apart[1:]
        return Tokens(ids, starts, ends, can_open, can_close, bounds, text_offsets, codes)

    def _look_up(self, codes: np.ndarray, table: np.ndarray) -> np.ndarray:
        ids = table.take(codes)
        if np.count_nonzero(ids) < len(ids):
            new = np.unique(codes[ids == 0])
            answers, _, bounds = self._tokenize([chr(code) for code in new.tolist()])
            table[new] = answers[bounds[:-1]] + 1
            ids = table.take(codes)
        return ids - 1

    def _tokenize(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        encodings = self._tokenizer.encode_batch([readable(text) for text in texts], add_special_tokens=False)
        ids = np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), np.int64)
        pairs = chain.from_iterable(encoding.offsets for encoding in encodings)
        offsets = np.fromiter(chain.from_iterable(pairs), np.int64).reshape(-1, 2)
        if self.unknown_id is not None:  # a Unigram vocabulary can still match "<s>" as an ordinary piece
            ids[np.isin(ids, self.prefix + self.suffix)] = self.unknown_id
        return ids, offsets, offsets_of(map(len, encodings))
