"""Pretrained token vectors, from a text file or from a transformer's embedding table."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoConfig, AutoTokenizer

from hf_crf_ner.data.findings import InputError
from hf_crf_ner.model.backbones import load_backbone
from hf_crf_ner.model.loading import load_model, stored_config

MAX_NEW_TOKENS = 100_000  # beyond those of the training data; vector files list frequent words first
TELLING_DEPTH = 2 / 3  # of a backbone: the layer that tells the most about what kind of thing a word names
_USUAL_SCALE = 0.3  # the standard deviation that pretrained vectors are brought to
_NUMBER = re.compile(r"[-+]?\.?\d[-+.\deE]*")


def _file_rows(path: Path) -> Iterator[tuple[int, str, str]]:
    """The text form that word2vec, GloVe and fastText share: a token and its numbers a line, after a header or not."""
    try:
        with path.open(encoding="utf-8-sig", newline="\n") as lines:
            for number, line in enumerate(lines, 1):
                token, _, numbers = line.rstrip("\r\n \t").replace("\t", " ").partition(" ")
                if numbers and not (number == 1 and token.isdigit() and numbers.isdigit()):
                    yield number, token, numbers
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save the vectors in text form, not binary") from None


def read_vector_file(path: Path, wanted: Callable[[str], bool]) -> dict[str, np.ndarray]:
    vectors: dict[str, np.ndarray] = {}
    size = 0
    for number, token, numbers in _file_rows(path):
        if not wanted(token) or (size and len(numbers.split()) > size and not _NUMBER.fullmatch(numbers.split()[0])):
            continue  # the second: a token with spaces in it, as some of GloVe's have
        try:
            vector = np.array(numbers.split(), np.float32)
        except ValueError:
            vector = np.array([np.nan])
        size = size or len(vector)
        if len(vector) != size or not np.isfinite(vector).all():
            raise InputError(f"{path}, line {number}: expected a token and {size} numbers, separated by spaces")
        vectors.setdefault(token, vector)
    return vectors


def principal_components(rows: Tensor, size: int) -> Tensor:
    rows = rows - rows.mean(0)
    return rows @ torch.linalg.eigh(rows.T @ rows).eigenvectors[:, -size:]


def at_usual_scale(vectors: Tensor) -> Tensor:
    return vectors * (_USUAL_SCALE / vectors.std().nan_to_num(0).clamp(min=1e-6))


def load_transformer(name: str, depth: float) -> tuple[Any, Any]:
    """A backbone cut to that share of its layers, or a trained tagger's whole embedder, and the tokenizer."""
    if "format_version" in stored_config(name):
        model = load_model(name)
        return model.embedder if model.config.encoder_config else model, model.tokenizer
    config = AutoConfig.from_pretrained(name)
    layers = max(1, round(depth * config.num_hidden_layers))
    return load_backbone(name, config, layers), AutoTokenizer.from_pretrained(name)


def _read_transformer(name: str, wanted: Callable[[str], bool], size: int) -> dict[str, np.ndarray]:
    model, tokenizer = load_transformer(name, depth=0)
    table, special = model.get_input_embeddings().weight.detach(), set(tokenizer.all_special_ids)
    ordered = sorted(tokenizer.get_vocab().items(), key=lambda item: item[1])
    ids = {token: index for token, index in ordered if index not in special and wanted(token)}
    return dict(zip(ids, principal_components(table[list(ids.values())], size).numpy(), strict=True))


def read_vectors(source: str, known: dict[str, int], by_character: bool, size: int) -> dict[str, np.ndarray]:
    """Vectors for the `known` tokens (or their lower case) and for further ones. A file's vectors keep their size."""
    spellings = set(known) | {token.lower() for token in known}
    further: set[str] = set()

    def wanted(token: str) -> bool:
        if token not in spellings and len(further) < MAX_NEW_TOKENS and (len(token) == 1 or not by_character):
            further.add(token)
        return token in spellings or token in further

    path = Path(source)
    vectors = read_vector_file(path, wanted) if path.is_file() else _read_transformer(source, wanted, size)
    if spellings.isdisjoint(vectors):
        raise InputError(
            f"{source} has a vector for none of the {'characters' if by_character else 'words'} in the data"
        )
    return vectors
