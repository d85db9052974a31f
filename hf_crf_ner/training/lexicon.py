"""A word list, and any vectors of its words, as the entries of a model's lexicon."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hf_crf_ner.data.findings import InputError, logger
from hf_crf_ner.data.rule_files import separated_rows
from hf_crf_ner.model.embedders import FREQUENCY_BANDS, WORD_STRIDE, WORD_VECTOR_STEP
from hf_crf_ner.model.encoding import TextEncoder
from hf_crf_ner.model.ngram_index import ngram_keys
from hf_crf_ner.training.vectors import at_usual_scale, principal_components

LONGEST_WORD = 8
MAX_CATEGORIES = WORD_STRIDE // FREQUENCY_BANDS - 1

Words = dict[str, tuple[int, str]]


def read_lexicon(source: str) -> Words:
    """Each word's count and category, from `word [count] [category]` lines, or from jieba."""
    path = Path(source)
    if source == "jieba" and not path.exists():
        package = find_spec("jieba")
        if package is None or package.origin is None:
            raise InputError("--lexicon jieba needs that package: pip install jieba")
        path = Path(package.origin).with_name("dict.txt")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8; save it as UTF-8") from None
    rows = [cells for _, cells in separated_rows(text, counts=True)] or filter(None, map(str.split, text.splitlines()))
    words = {
        word: (
            int(rest[0]) if rest and rest[0].isdecimal() else 1,
            rest[-1] if rest and not rest[-1].isdecimal() else "",
        )
        for word, *rest in rows
    }
    if len({category for _, category in words.values()}) > MAX_CATEGORIES:
        raise InputError(
            f"{path} has over {MAX_CATEGORIES} categories; expected `word [count] [category]` on each line"
        )
    return words


class LexiconTables:
    """Writes their sizes into `config`, and then fills the model that is built from it."""

    def __init__(self, words: Words, vectors: Mapping[str, np.ndarray], encoder: TextEncoder, config: Any) -> None:
        spellings, (counts, names) = list(words), zip(*words.values(), strict=True)
        keys, config.lexicon_longest = _word_keys(encoder, spellings)
        keys, kept = np.unique(keys, return_index=True)
        self._keys, kept = keys[keys > 0], kept[keys > 0]
        bands = (np.log(np.array(counts, float).clip(1)) / np.log(5)).astype(int).clip(None, FREQUENCY_BANDS - 1)
        categories = np.unique(names, return_inverse=True)[1]
        has_vector = np.array([spellings[index] in vectors for index in kept], bool)
        rows = has_vector.cumsum() * has_vector
        self._entries = 1 + rows * WORD_STRIDE + (categories * FREQUENCY_BANDS + bands)[kept]
        config.lexicon_count, config.lexicon_categories = len(kept), int(categories.max()) + 1
        if has_vector.any():
            stacked = torch.from_numpy(np.stack([vectors[spellings[index]] for index in kept[has_vector]]))
            self._vectors = at_usual_scale(principal_components(stacked.float(), config.word_size))
            config.word_count, config.word_size = self._vectors.shape

    def fill(self, lexicon: Any) -> None:
        lexicon.index.fill(torch.from_numpy(self._keys), torch.from_numpy(self._entries))
        if lexicon.projection is not None:
            lexicon.word_vectors[1:] = (self._vectors / WORD_VECTOR_STEP).round().clamp(-127, 127)


def _word_keys(encoder: TextEncoder, words: list[str]) -> tuple[np.ndarray, int]:
    """The key of each word, or 0 if it is too long, and the tokens of the longest that is not."""
    tokens = encoder(words)
    lengths, keys = np.diff(tokens.bounds), np.zeros(len(words), np.int64)
    longest = min(LONGEST_WORD, int(lengths.max(initial=0)))
    for length, ending in enumerate(ngram_keys(torch.from_numpy(tokens.ids)[None], longest), 1):
        keys[lengths == length] = ending[0].numpy()[tokens.bounds[:-1][lengths == length]]
    if too_long := int((lengths > longest).sum()):
        logger.info("The lexicon's %s words of over %d tokens are not matched.", f"{too_long:,}", longest)
    return keys, longest
