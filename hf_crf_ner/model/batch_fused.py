"""A padded batch of tensors on its way through the Triton kernels. `PackedBatch` is its counterpart elsewhere."""

import os
import warnings
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .kernels import Transitions

_WARPS = {8: 1, 16: 1, 32: 4, 64: 8, 128: 16}  # by padded width: a program holds the whole transition matrix
MAX_STATES = max(_WARPS) - 1


@cache
def _kernels() -> tuple:
    from .kernels_triton import max_product, sum_product  # late, since triton is slow to import

    return sum_product, max_product


@lru_cache(maxsize=16)
def _padded_penalties(penalty_bytes: bytes, states: int, device: torch.device) -> Tensor:
    flat, width = np.frombuffer(penalty_bytes, np.float32), min(width for width in _WARPS if width > states)
    padded = np.full((width, width), -np.inf, np.float32)
    padded[states, :states], padded[:states, states], padded[states, states] = flat[:states], flat[-states:], 0
    padded[:states, :states] = flat[states:-states].reshape(states, states)
    return torch.as_tensor(padded, device=device)


class FusedBatch:
    def __init__(
        self, emissions: Tensor, mask: Tensor | None, weights: Sequence[Tensor], penalties: Transitions
    ) -> None:
        self._emissions, self.is_empty = emissions, not emissions.numel()
        rows, length, states = emissions.shape
        mask = emissions.new_ones(rows, length, dtype=torch.bool) if mask is None else mask.to(emissions.device)
        padded = _padded_penalties(b"".join(map(np.ndarray.tobytes, penalties)), states, emissions.device)
        self._inputs = [tensor.contiguous() for tensor in (emissions, mask, *weights, padded)]

    def _launch(self, kernel: Any, room_type: torch.dtype, *outputs: Any) -> None:
        (rows, length, states), width = self._emissions.shape, len(self._inputs[-1])
        room = self._emissions.new_empty(rows, length + 1, width, dtype=room_type)
        with torch.cuda.device_of(room):  # triton launches on the current GPU, wherever the tensors are
            kernel[(rows,)](*self._inputs, *outputs, room, length, states, width, num_warps=_WARPS[width])

    def viterbi(self, fill: int) -> Tensor:
        path = self._emissions.new_empty(self._emissions.shape[:2], dtype=torch.int64)
        self._launch(_kernels()[1], torch.uint8, path, fill)
        return path

    def forward_backward(self) -> Tensor:
        emissions, (rows, _, states) = self._emissions, self._emissions.shape
        log_z = emissions.new_empty(rows, dtype=torch.float64)
        self._marginals = emissions.new_empty(
            emissions.shape, dtype=torch.promote_types(emissions.dtype, torch.float32)
        )
        self._counts = self._marginals.new_empty(rows, states + 2, states)
        self._launch(_kernels()[0], torch.float64, log_z, self._marginals, self._counts)
        return log_z

    def marginals(self) -> Tensor:
        return self._marginals

    def gradients(self, by_row: Tensor) -> tuple[Tensor, ...]:
        factors = by_row.to(self._marginals.dtype).view(-1, 1, 1)
        counts = (self._counts * factors).sum(0)  # no matrix product, which autocast or TF32 would round
        return self._marginals * factors, counts[0], counts[1:-1], counts[-1]


def can_fuse(emissions: Tensor) -> bool:
    """Only on request, since the kernels have not yet run on a real GPU."""
    is_wanted = emissions.is_cuda and os.environ.get("HF_CRF_NER_TRITON") == "1"
    return is_wanted and emissions.shape[2] <= MAX_STATES and _triton_works(emissions.device)


@cache
def _triton_works(device: torch.device) -> bool:
    """It may be missing, as on Windows, or lack a C compiler, as in slim containers."""
    zeros = torch.zeros(1, 1, 1, device=device)
    try:
        FusedBatch(zeros, None, [zeros] * 3, Transitions(*np.zeros((3, 1), np.float32))).viterbi(0)
    except Exception as error:  # its compilers raise nothing narrower
        warnings.warn(
            f"the CRF runs in plain torch, which is slower, since Triton does not work: {error}", stacklevel=2
        )
        return False
    return True
