"""What goes into the tables of a model without a transformer: its vocabulary, bigrams, lexicon and vectors."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hf_crf_ner.data.findings import InputError, logger
from hf_crf_ner.data.rule_files import separated_rows
from hf_crf_ner.model.backbones import token_settings
from hf_crf_ner.model.embedders import FREQUENCY_BANDS
from hf_crf_ner.model.encoding import TextEncoder
from hf_crf_ner.model.modeling_crf_ner import text_encoder
from hf_crf_ner.model.ngram_index import ngram_keys
from hf_crf_ner.training.tokenization import NewVocabulary, is_unspaced
from hf_crf_ner.training.vectors import read_vectors

MAX_BIGRAMS = 60_000  # the commonest; every row costs time at every step of training
LONGEST_WORD = 8
MAX_CATEGORIES = 255
_PRETRAINED_SCALE = 0.3  # the standard deviation that pretrained vectors are brought to


def read_lexicon(source: str) -> dict[str, tuple[int, str]]:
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


def _bigram_keys(encoder: TextEncoder, texts: Sequence[str], min_count: int) -> torch.Tensor:
    tokens = encoder(texts)
    marks = np.tile(encoder.suffix + encoder.prefix, len(tokens.bounds))
    ids = np.insert(tokens.ids, np.repeat(tokens.bounds, 2), marks)
    _, bigrams = ngram_keys(torch.from_numpy(ids)[None], 2)
    keys, counts = bigrams[0].unique(return_counts=True)
    commonest = counts.argsort(descending=True, stable=True)[:MAX_BIGRAMS]
    return keys[commonest[counts[commonest] >= min_count]]


def _lexicon_entries(encoder: TextEncoder, words: dict[str, tuple[int, str]]) -> tuple[np.ndarray, np.ndarray, int]:
    """Distinct keys, their entries, and the tokens of the longest word."""
    tokens, (counts, names) = encoder(list(words)), zip(*words.values(), strict=True)
    bands = (np.log(np.array(counts, float).clip(1)) / np.log(5)).astype(int).clip(None, FREQUENCY_BANDS - 1)
    lengths, entries = np.diff(tokens.bounds), 1 + np.unique(names, return_inverse=True)[1] * FREQUENCY_BANDS + bands
    keys = np.zeros(len(words), np.int64)
    longest = min(LONGEST_WORD, int(lengths.max(initial=0)))
    for length, ending in enumerate(ngram_keys(torch.from_numpy(tokens.ids)[None], longest), 1):
        keys[lengths == length] = ending[0].numpy()[tokens.bounds[:-1][lengths == length]]
    if too_long := int((lengths > longest).sum()):
        logger.info("The lexicon's %s words of over %d tokens are not matched.", f"{too_long:,}", longest)
    keys, first = np.unique(keys, return_index=True)
    return keys[keys > 0], entries[first][keys > 0], longest


def build_table_model(
    model_class: Any,
    texts: Sequence[str],
    tokenization: str,
    settings: dict[str, Any],
    vectors: str | None,
    lexicon: str | None,
) -> tuple[Any, Any]:
    if tokenization == "subword":
        raise InputError("--tokenization subword needs a transformer; use character or word")
    config = model_class.config_class(**settings)
    vocabulary = NewVocabulary(tokenization == "character" or (tokenization == "auto" and is_unspaced(texts)))
    vocabulary.add_texts(texts)
    pretrained: dict[str, np.ndarray] = {}
    if vectors:
        if config.ngram_window:
            raise InputError("--vectors needs a context layer to read them: use bilstm-crf or idcnn-crf")
        pretrained = read_vectors(vectors, vocabulary.ids, vocabulary.by_character, config.embedding_size)
        vocabulary.add_tokens(token for token in pretrained if vocabulary.normalize(token) == token)
        config.embedding_size = len(next(iter(pretrained.values())))
    config.vocab_size = len(vocabulary.ids)
    words = read_lexicon(lexicon) if lexicon else {}
    vocabulary.add_texts(words)

    tokenizer = vocabulary.tokenizer()
    encoder = text_encoder(tokenizer)
    config.update(token_settings(tokenizer))
    bigrams = _bigram_keys(encoder, texts, config.bigram_min_count) if config.bigram_size else torch.empty(0)
    config.bigram_count = len(bigrams)
    if words:
        word_keys, entries, config.lexicon_longest = _lexicon_entries(encoder, words)
        config.lexicon_count, config.lexicon_categories = (
            len(word_keys),
            int(entries.max(initial=0)) // FREQUENCY_BANDS + 1,
        )

    model = model_class(config)
    if config.bigram_count:
        model.embedder.bigram_index.fill(bigrams, torch.arange(1, len(bigrams) + 1))
    if config.lexicon_count:
        model.embedder.lexicon.index.fill(torch.from_numpy(word_keys), torch.from_numpy(entries))
    if pretrained:
        _copy_vectors(model.embedder.tokens, list(vocabulary.ids)[: config.vocab_size], pretrained)
    return model, tokenizer


@torch.no_grad()
def _copy_vectors(table: Any, tokens: list[str], vectors: dict[str, np.ndarray]) -> None:
    found = {index: vectors.get(token, vectors.get(token.lower())) for index, token in enumerate(tokens)}
    rows = {index: vector for index, vector in found.items() if vector is not None}
    stacked = torch.from_numpy(np.stack(list(rows.values())))
    table.weight[list(rows)] = stacked * (_PRETRAINED_SCALE / stacked.std().clamp(min=1e-6))
