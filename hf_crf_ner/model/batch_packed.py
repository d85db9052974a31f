"""A padded batch of tensors on its way through the kernels, which take its unmasked positions end to end."""

import operator
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .kernels import Transitions, forward_backward, viterbi
from .packed import ends_of
from .posterior import cells_of
from .semirings import Array, namespace


def _at_least_float32(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor


def _as_array(tensor: Tensor) -> Array:
    """What the kernels take. On a CPU that is a numpy view, whose small steps cost far less."""
    tensor = _at_least_float32(tensor)
    return tensor.numpy(force=True) if tensor.is_cpu else tensor.detach()


def _as_tensor(array: Array) -> Tensor:
    return torch.from_numpy(array) if isinstance(array, np.ndarray) else array


def _repeat(values: Array, counts: np.ndarray) -> Array:
    return values.repeat(counts) if isinstance(values, np.ndarray) else values[np.arange(len(counts)).repeat(counts)]


def constrain(weights: Sequence[Tensor], penalties: Transitions) -> Transitions:
    """The weights as the kernels take them, with -inf for what is illegal."""
    arrays = list(map(_as_array, weights))
    if not isinstance(arrays[0], np.ndarray):
        penalties = Transitions(*(torch.as_tensor(penalty, device=arrays[0].device) for penalty in penalties))
    return Transitions(*map(operator.add, arrays, penalties))


class Packing:
    """The unmasked positions of a batch, end to end."""

    def __init__(self, shape: Sequence[int], mask: Tensor | None) -> None:
        self.shape = batch, length = shape[0], shape[1]
        self._kept = np.ones(self.shape, bool) if mask is None else mask.numpy(force=True)
        self.is_whole = 0 < int(np.count_nonzero(self._kept)) == self._kept.size
        edges = np.arange(batch + 1)
        self.rows, self.bounds = edges[:-1], edges * length  # the rows that have a chain
        if not self.is_whole:
            edges = self.positions.searchsorted(self.bounds)
            self.rows = (edges[1:] > edges[:-1]).nonzero()[0]
            self.bounds = edges if len(self.rows) == batch else np.append(edges[self.rows], edges[-1])
        self.firsts, self.lasts = ends_of(self.bounds, self.is_whole)

    @cached_property
    def positions(self) -> np.ndarray:
        return self._kept.ravel().nonzero()[0]

    def pack(self, padded: Array) -> Array:
        """[batch, length, ...] to a new [positions, ...]."""
        flat = padded.reshape(self._kept.size, *padded.shape[2:])
        if not isinstance(flat, np.ndarray):
            return flat[self.positions]
        return flat.copy() if self.is_whole else flat.take(self.positions, 0)

    def unpack(self, packed: Array, fill: float) -> Array:
        """[positions, ...] to [batch, length, ...]."""
        flat = packed
        if not self.is_whole:
            shape = (self._kept.size, *packed.shape[1:])
            flat = namespace(packed).full(shape, fill, dtype=packed.dtype, device=packed.device)
            flat[self.positions] = packed
        return flat.reshape(*self.shape, *packed.shape[1:])


class PackedBatch:
    """`weights` are the start, between and end transitions, and `penalties` their -inf for what is illegal."""

    def __init__(
        self, emissions: Tensor, mask: Tensor | None, weights: Sequence[Tensor], penalties: Transitions
    ) -> None:
        self.packing = packing = Packing(emissions.shape, mask)
        self.is_empty, transitions = not len(packing.rows), constrain(weights, penalties)
        self._emissions = transitions.add_ends(packing.pack(_as_array(emissions)), packing.firsts, packing.lasts)
        self._between = namespace(self._emissions).asarray(transitions.between, dtype=self._emissions.dtype)

    def viterbi(self, fill: int) -> Tensor:
        return _as_tensor(self.packing.unpack(viterbi(self._emissions, self.packing.bounds, self._between), fill))

    def forward_backward(self) -> Tensor:
        """log Z of each row, in float64 since two of them may cancel. `marginals` and `gradients` are then ready."""
        log_z = self._log_z()
        if len(log_z) < (rows := self.packing.shape[0]):
            log_z, of_chains = namespace(log_z).zeros(rows, dtype=log_z.dtype, device=log_z.device), log_z
            log_z[self.packing.rows] = of_chains
        return _as_tensor(log_z)

    def _log_z(self) -> Array:
        self._posterior = posterior = forward_backward(self._emissions, self.packing.bounds, self._between)
        self._slopes = namespace(posterior.marginals).asarray(posterior.marginals, dtype=self._emissions.dtype)
        return posterior.log_z

    def marginals(self) -> Tensor:
        return _as_tensor(self.packing.unpack(self._slopes, 0))

    def gradients(self, by_row: Tensor) -> tuple[Tensor, ...]:
        """For the emissions and the three weights, given the one for `forward_backward`'s result."""
        packing, slopes, xp = self.packing, self._slopes, namespace(self._slopes)
        factors = xp.asarray(_as_array(by_row), dtype=slopes.dtype)
        by_chain, lengths = factors[packing.rows], packing.bounds[1:] - packing.bounds[:-1]
        between = xp.asarray(self._count(_repeat(by_chain, lengths)), dtype=slopes.dtype)
        start, end = by_chain @ slopes[packing.firsts], by_chain @ slopes[packing.lasts]
        return tuple(map(_as_tensor, (packing.unpack(slopes, 0) * factors[:, None, None], start, between, end)))

    def _count(self, by_position: Array) -> Array:
        return self._posterior.count_transitions(by_position, _product)


class LabelledBatch(PackedBatch):
    """On a CPU, log Z less the score of `tags`: half the work of a second log Z, if the tags are all given."""

    def __init__(self, tags: Tensor, *batch: Any) -> None:
        super().__init__(*batch)
        self._path = self.packing.pack(tags.numpy())
        self.is_complete = not (self.is_empty or np.count_nonzero(self._path.view(np.uint64) >= len(self._between)))

    def _log_z(self) -> np.ndarray:
        log_z, path, states, firsts = super()._log_z(), self._path, len(self._between), self.packing.bounds[:-1]
        cells, self._moves = cells_of(path, states), path.copy()  # flat indices
        self._moves[1:] += path[:-1] * states
        scores = self._between.take(self._moves).astype(np.float64)
        scores[self.packing.firsts] = 0  # no move leads to them
        scores += self._emissions.take(cells).astype(np.float64)
        np.subtract.at(self._slopes.ravel(), cells, self._slopes.dtype.type(1))
        return (log_z - np.add.reduceat(scores, firsts)).astype(self._emissions.dtype)

    def _count(self, by_position: np.ndarray) -> np.ndarray:
        by_position[self.packing.firsts] = 0
        counts = super()._count(by_position)
        np.subtract.at(counts.ravel(), self._moves, by_position.astype(counts.dtype, copy=False))
        return counts


def _product(left: Array, right: Array) -> Array:
    """In torch: numpy would start threads of its own, which then compete with torch's."""
    return _as_array(_as_tensor(left) @ _as_tensor(right))
