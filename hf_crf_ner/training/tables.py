"""What goes into the tables of a model without a transformer: its vocabulary, bigrams, lexicon and vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from hf_crf_ner.data.findings import InputError
from hf_crf_ner.model.backbones import token_settings
from hf_crf_ner.model.encoding import TextEncoder
from hf_crf_ner.model.modeling_crf_ner import text_encoder
from hf_crf_ner.model.ngram_index import ngram_keys
from hf_crf_ner.training.lexicon import LexiconTables, read_lexicon
from hf_crf_ner.training.tokenization import NewVocabulary, is_unspaced
from hf_crf_ner.training.vectors import at_usual_scale, read_vectors
from hf_crf_ner.training.word_vectors import read_word_vectors

MAX_BIGRAMS = 60_000  # the commonest; every row costs time at every step of training


def _bigram_keys(encoder: TextEncoder, texts: Sequence[str], min_count: int) -> torch.Tensor:
    tokens = encoder(texts)
    marks = np.tile(encoder.suffix + encoder.prefix, len(tokens.bounds))
    ids = np.insert(tokens.ids, np.repeat(tokens.bounds, 2), marks)
    _, bigrams = ngram_keys(torch.from_numpy(ids)[None], 2)
    keys, counts = bigrams[0].unique(return_counts=True)
    commonest = counts.argsort(descending=True, stable=True)[:MAX_BIGRAMS]
    return keys[commonest[counts[commonest] >= min_count]]


def build_table_model(
    model_class: Any,
    texts: Sequence[str],
    tokenization: str,
    settings: dict[str, Any],
    vectors: str | None,
    lexicon: str | None,
    word_vectors: str | None,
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
    vectors_of_words: dict[str, np.ndarray] = {}
    if word_vectors:
        commonest = sorted(words, key=lambda word: -words[word][0]) if lexicon else None
        vectors_of_words = read_word_vectors(word_vectors, commonest)
        words = words or dict.fromkeys(vectors_of_words, (1, ""))
    vocabulary.add_texts(words)

    tokenizer = vocabulary.tokenizer()
    encoder = text_encoder(tokenizer)
    config.update(token_settings(tokenizer))
    bigrams = _bigram_keys(encoder, texts, config.bigram_min_count) if config.bigram_size else torch.empty(0)
    config.bigram_count = len(bigrams)
    lexicon_tables = LexiconTables(words, vectors_of_words, encoder, config) if words else None

    model = model_class(config)
    if config.bigram_count:
        model.embedder.bigram_index.fill(bigrams, torch.arange(1, len(bigrams) + 1))
    if lexicon_tables and config.lexicon_count:
        lexicon_tables.fill(model.embedder.lexicon)
    if pretrained:
        _copy_vectors(model.embedder.tokens, list(vocabulary.ids)[: config.vocab_size], pretrained)
    return model, tokenizer


@torch.no_grad()
def _copy_vectors(table: Any, tokens: list[str], vectors: dict[str, np.ndarray]) -> None:
    found = {index: vectors.get(token, vectors.get(token.lower())) for index, token in enumerate(tokens)}
    rows = {index: vector for index, vector in found.items() if vector is not None}
    table.weight[list(rows)] = at_usual_scale(torch.from_numpy(np.stack(list(rows.values()))))
