"""Hints (Romero and others, 2015): beside the tags, a student learns to predict its teacher's hidden states.

Most tokens are in no entity, so their tags tell a student little of what the teacher knows about them.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hf_crf_ner.model.alignment import covering_tokens
from hf_crf_ner.model.modeling_crf_ner import text_encoder
from hf_crf_ner.model.windows import Windows
from hf_crf_ner.training.arguments import gains_from_cpu_bf16
from hf_crf_ner.training.vectors import TELLING_DEPTH

HINT_SIZE = 128
_STEP = 0.125  # hints have a deviation of 1, and are stored as int8 multiples of this


@torch.inference_mode()
def _emit(teacher: Any, reduction: np.ndarray, *ids_and_mask: np.ndarray) -> np.ndarray:
    """Each token's emissions, and after them its reduced state."""
    backbone, device, outputs = teacher.eval().embedder, teacher.device, []
    with (
        backbone.register_forward_pre_hook(
            lambda _, args, options: (args, options | {"output_hidden_states": True}), with_kwargs=True
        ),
        backbone.register_forward_hook(lambda _, _args, output: outputs.append(output)),
        torch.autocast("cpu", enabled=device.type == "cpu" and gains_from_cpu_bf16(teacher.config)),
    ):
        emissions = teacher.emissions(*(torch.as_tensor(array, device=device) for array in ids_and_mask))
    layers, weights = outputs[0].hidden_states, torch.as_tensor(reduction, device=device)
    states = layers[round(TELLING_DEPTH * (len(layers) - 1))].float() @ weights[:-1] + weights[-1]
    return torch.cat([emissions, states], 2).cpu().numpy()


def _read(teacher: Any, reduction: np.ndarray, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The emissions of each token, and the reduced state at each character: zero if no token covers it."""
    config, encoder, width = teacher.config, text_encoder(teacher.tokenizer), teacher.head.projection.out_features
    specials = encoder.prefix, encoder.suffix, config.pad_token_id or 0
    windows, tokens = Windows(partial(_emit, teacher, reduction), *specials, config.max_seq_length), encoder(texts)
    both = windows.emissions(tokens.ids, tokens.bounds, width + reduction.shape[1], teacher.batch_tokens)
    characters = np.arange(len(tokens.codes))
    first, last = covering_tokens(tokens, characters, characters + 1)
    states = np.zeros((len(characters), reduction.shape[1]), np.float32)
    states[first <= last] = both[first[first <= last], width:]
    return both[:, :width], states


def fit_reduction(teacher: Any, texts: Sequence[str]) -> np.ndarray:
    """[width + 1, HINT_SIZE], the last row a bias: from states to their principal components, the largest damped."""
    width = teacher.config.encoder_config.hidden_size
    _, states = _read(teacher, np.eye(width + 1, width, dtype=np.float32), texts)
    mean = states.mean(0, dtype=np.float64)
    _, sizes, directions = np.linalg.svd(states - mean, full_matrices=False)
    sizes = sizes[:HINT_SIZE].clip(1e-3 * sizes[0] + 1e-6)
    weights = directions[:HINT_SIZE].T / np.sqrt(sizes * sizes.mean() / len(states))
    return np.vstack([weights, -mean @ weights]).astype(np.float32)


def read_hints(teacher: Any, reduction: np.ndarray, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """From one pass of a teacher with a transformer: the emissions of each token, and the hint for each character."""
    emissions, states = _read(teacher, reduction, texts)
    return emissions, (states / _STEP).round().clip(-127, 127).astype(np.int8)


@contextmanager
def learning_hints(model: Any, size: int, weight: float) -> Iterator[None]:
    """Within this, `model` takes `hints`, and its loss counts its error on those that are not zero.

    The layer that predicts them is the model's meanwhile, so that it is optimised, shared and checkpointed with it.
    """

    def keep_hidden(dropout: Any, inputs: tuple) -> None:
        dropout.hidden = inputs[0]

    def add_error(model: Any, _args: tuple, batch: dict[str, Tensor], output: Any) -> None:
        predicted, hints = model.hint_predictor(vars(model.dropout).pop("hidden").float()), batch["hints"]
        errors = (predicted - hints * _STEP).square().mean(2) * (hints != 0).any(2)
        output.loss = output.loss + weight * errors.sum() / batch["num_items_in_batch"]

    model.hint_predictor = nn.Linear(model.head.projection.in_features, size, device=model.device)
    try:
        with (
            model.dropout.register_forward_pre_hook(keep_hidden),
            model.register_forward_hook(add_error, with_kwargs=True),
        ):
            yield
    finally:
        del model.hint_predictor
        vars(model.dropout).pop("hidden", None)
