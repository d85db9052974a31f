"""Pretrained vectors for a lexicon's words: from a text file, or from a transformer that reads each word alone."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import cached_assets_path

from hf_crf_ner.data.findings import InputError
from hf_crf_ner.model.backbones import longest_window
from hf_crf_ner.model.context import cpu_has_bf16
from hf_crf_ner.model.encoding import TextEncoder
from hf_crf_ner.model.modeling_crf_ner import text_encoder
from hf_crf_ner.model.windows import Windows
from hf_crf_ner.training.caching import cached_pass
from hf_crf_ner.training.vectors import TELLING_DEPTH, load_transformer, read_vector_file

MAX_WORDS = 150_000  # the commonest get a vector
_WORDS_A_PART = 5_000
_BATCH_TOKENS = 1024


def read_word_vectors(source: str, commonest_first: Sequence[str] | None) -> dict[str, np.ndarray]:
    """For the given words or, with none given, a file's own. A lone character is left to the token vectors."""
    if Path(source).is_file():
        vectors = _read_file(Path(source), commonest_first)
    elif commonest_first is None:
        raise InputError(f"--word_vectors {source} is no file. A transformer needs a --lexicon, whose words it reads.")
    else:
        vectors = _read_transformer(source, [word for word in commonest_first if len(word) > 1][:MAX_WORDS])
    if not vectors:
        raise InputError(f"{source} has a vector for no word of two or more characters that the model could use")
    return vectors


def _read_file(path: Path, listed: Sequence[str] | None) -> dict[str, np.ndarray]:
    """Vector files list frequent words first."""
    allowed, taken = None if listed is None else set(listed), set[str]()

    def wanted(word: str) -> bool:
        if len(word) > 1 and len(taken) < MAX_WORDS and (allowed is None or word in allowed):
            taken.add(word)
        return word in taken

    return read_vector_file(path, wanted)


def _read_transformer(name: str, words: list[str]) -> dict[str, np.ndarray]:
    backbone, tokenizer = load_transformer(name, TELLING_DEPTH)
    if not hasattr(backbone.config, "hidden_size"):
        raise InputError(f"--word_vectors {name} has no transformer to read words with")
    if torch.cuda.is_available():
        backbone.to(f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
    elif cpu_has_bf16():
        backbone.bfloat16()
    words = sorted(words, key=len)
    parts = [words[low : low + _WORDS_A_PART] for low in range(0, len(words), _WORDS_A_PART)]
    compute = partial(_mean_states, backbone, text_encoder(tokenizer))
    cache = cached_assets_path("hf_crf_ner", "word_vectors")
    states = cached_pass(backbone, tokenizer.backend_tokenizer.to_str(), compute, parts, cache, "Word vectors")
    return dict(zip(words, (row for part in states for row in part), strict=True))


def _mean_states(backbone: Any, encoder: TextEncoder, words: list[str]) -> np.ndarray:
    @torch.inference_mode()
    def states_of(*ids_and_mask: np.ndarray) -> np.ndarray:
        input_ids, mask = (torch.as_tensor(array, device=backbone.device) for array in ids_and_mask)
        return backbone(input_ids=input_ids, attention_mask=mask)[0].float().cpu().numpy()

    tokens, pad_id = encoder(words), backbone.config.pad_token_id or 0
    windows = Windows(states_of, encoder.prefix, encoder.suffix, pad_id, longest_window(backbone))
    states = windows.emissions(tokens.ids, tokens.bounds, backbone.config.hidden_size, _BATCH_TOKENS)
    means = torch.segment_reduce(torch.from_numpy(states), "mean", offsets=torch.from_numpy(tokens.bounds), initial=0)
    return means.half().numpy()
