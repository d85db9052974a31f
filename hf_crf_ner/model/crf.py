"""A linear-chain CRF layer whose constraints follow from its tag names."""

import math
import operator
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .kernels import Transitions, forward_backward, viterbi
from .kernels_array import sum_chains
from .semirings import Array, namespace, widen
from .tags import legal_moves, parse_tags

IGNORED = -100


def _at_least_float32(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor


def _as_array(tensor: Tensor) -> Array:
    """What the kernels take. On a CPU that is a numpy view, whose small steps cost far less."""
    tensor = _at_least_float32(tensor)
    return tensor.numpy(force=True) if tensor.is_cpu else tensor.detach()


def _as_tensor(array: Array) -> Tensor:
    return torch.from_numpy(array) if isinstance(array, np.ndarray) else array


class Packing:
    """The unmasked positions of a batch, end to end."""

    def __init__(self, shape: Sequence[int], mask: Tensor | None) -> None:
        self.shape = (shape[0], shape[1])
        kept = np.ones(self.shape, bool) if mask is None else mask.numpy(force=True).astype(bool, copy=False)
        self.positions = kept.ravel().nonzero()[0]
        edges = self.positions.searchsorted(np.arange(shape[0] + 1) * shape[1])
        self.is_whole = 0 < len(self.positions) == kept.size
        self.rows = np.arange(shape[0]) if self.is_whole else (edges[1:] > edges[:-1]).nonzero()[0]  # with a chain
        self.bounds = edges if len(self.rows) == shape[0] else np.append(edges[self.rows], edges[-1])

    def pack(self, padded: Array) -> Array:
        """[batch, length, ...] to a new [positions, ...]."""
        flat = padded.reshape(self.shape[0] * self.shape[1], *padded.shape[2:])
        return flat.take(self.positions, 0) if isinstance(flat, np.ndarray) else flat[self.positions]

    def unpack(self, packed: Array, fill: float) -> Tensor:
        """[positions, ...] to [batch, length, ...]."""
        flat = packed
        if not self.is_whole:
            shape = (self.shape[0] * self.shape[1], *packed.shape[1:])
            flat = namespace(packed).full(shape, fill, dtype=packed.dtype, device=packed.device)
            flat[self.positions] = packed
        return _as_tensor(flat.reshape(*self.shape, *packed.shape[1:]))


class _Chains(NamedTuple):
    """A batch as the kernels take it. `path` is the labelled tags, if the loss is to be theirs."""

    packing: Packing
    emissions: Array
    between: Array
    path: Array = None


class _LogPartition(torch.autograd.Function):
    """log Z, less the score of a path if there is one. The gradient is the marginals: no tape runs through time.

    The tensors after `chains` are what it was made from, and so what the gradient goes to.
    """

    @staticmethod
    def forward(ctx: Any, chains: _Chains, *_emissions_start_between_end: Tensor) -> Tensor:
        packing, emissions, between, path = chains
        ctx.packing, ctx.dtype, ctx.used = packing, emissions.dtype, None
        ctx.posterior = forward_backward(emissions, packing.bounds, between)
        xp, states, result = namespace(emissions), len(between), ctx.posterior.log_z
        if path is not None:
            # Flat indices of what the path uses. A chain's first tag takes the spare transition at the end.
            cells, moves = xp.arange(0, len(path) * states, states, device=path.device) + path, path + 0
            moves[1:] += path[:-1] * states
            moves[packing.bounds[:-1]] = states * states
            weights = xp.concatenate([between.ravel(), xp.zeros_like(between[0, :1])])
            result = result - sum_chains(widen(emissions.take(cells)) + weights.take(moves), packing.bounds)
            ctx.used = cells, moves
        by_row = xp.zeros(packing.shape[0], dtype=result.dtype, device=result.device)
        by_row[packing.rows] = result
        # Two values of log Z may cancel, so they stay wide; a loss does not need to.
        return _as_tensor(by_row if path is None else xp.asarray(by_row, dtype=emissions.dtype))

    @staticmethod
    def backward(ctx: Any, by_row: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise NotImplementedError("the CRF has no second derivative")
        packing, posterior, xp = ctx.packing, ctx.posterior, namespace(ctx.posterior.marginals)
        weights = xp.asarray(_as_array(by_row), dtype=ctx.dtype)[packing.positions // packing.shape[1]]
        emissions = xp.asarray(posterior.marginals, dtype=ctx.dtype) * weights[:, None]
        between = posterior.count_transitions(weights, _product)
        if ctx.used:
            cells, moves = ctx.used
            emissions.ravel()[cells] -= weights
            between -= _tally(moves, weights, len(between) ** 2 + 1)[:-1].reshape(between.shape)
        gradients = emissions[packing.bounds[:-1]].sum(0), between, emissions[packing.bounds[1:] - 1].sum(0)
        return None, packing.unpack(emissions, 0), *(_as_tensor(xp.asarray(g, dtype=ctx.dtype)) for g in gradients)


def _product(left: Array, right: Array) -> Array:
    """In torch: numpy would start threads of its own, which then compete with torch's."""
    return _as_array(_as_tensor(left) @ _as_tensor(right))


def _tally(indices: Array, weights: Array, size: int) -> Array:
    if isinstance(indices, np.ndarray):
        return np.bincount(indices, weights, size)
    return weights.new_zeros(size).index_add_(0, indices, weights)


class CRF(nn.Module):
    """Transitions that the scheme of `tags` (BIO, BIOES, BMES, BILOU) forbids are impossible, in loss and decoding.

    `emissions` is [batch, length, tags] and `mask` [batch, length]. Masked positions are skipped wherever they are.
    The arithmetic is float32 or better, whatever the inputs are. Without `learn`, legal transitions stay at zero.
    """

    start_transitions: Tensor
    transitions: Tensor  # [before, after]
    end_transitions: Tensor

    def __init__(self, tags: Sequence[str], learn: bool = True) -> None:
        super().__init__()
        if isinstance(tags, int | str) or not tags:
            raise ValueError(f'expected the names of the tags, such as ["O", "B-X", "I-X"], got {tags!r}')
        self.tags = list(tags)
        # Not buffers: loading and casting a model cannot touch them.
        legal = legal_moves(parse_tags(self.tags))
        self._penalties = Transitions(*(np.where(allowed, np.float32(0), np.float32("-inf")) for allowed in legal))
        weight = nn.Parameter if learn else nn.Buffer
        self.start_transitions = weight(torch.zeros(len(tags)))
        self.transitions = weight(torch.zeros(len(tags), len(tags)))
        self.end_transitions = weight(torch.zeros(len(tags)))

    def reset_parameters(self) -> None:
        for weight in (self.start_transitions, self.transitions, self.end_transitions):
            nn.init.zeros_(weight)

    def extra_repr(self) -> str:
        return f"tags={len(self.tags)}"

    def constrained(self) -> Transitions:
        """The weights as the kernels take them, with -inf for what is illegal."""
        weights, penalties = list(map(_as_array, self._weights())), self._penalties
        if not isinstance(weights[0], np.ndarray):
            penalties = Transitions(*(torch.as_tensor(penalty, device=weights[0].device) for penalty in penalties))
        return Transitions(*map(operator.add, weights, penalties))

    def _weights(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.start_transitions, self.transitions, self.end_transitions

    def nll(self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None) -> Tensor:
        """-log P(tags), [batch]. A tag of -100 means any tag."""
        packing = self._packing(emissions, mask, tags)
        tags = tags.to(emissions.device, torch.int64)
        path = packing.pack(_as_array(tags))
        if len(path) and (path.min() < 0 or path.max() >= len(self.tags)):
            if len(broken := path[((path < 0) & (path != IGNORED)) | (path >= len(self.tags))]):
                raise ValueError(f"expected tags from 0 to {len(self.tags) - 1}, or {IGNORED}, got {int(broken[0])}")
            allowed = (tags[..., None] == torch.arange(len(self.tags), device=tags.device)) | (tags[..., None] < 0)
            loss = self.log_ratio(emissions, emissions.masked_fill(~allowed, -torch.inf), mask)
        else:
            loss = self._log_z(emissions, packing, path)
        if math.inf in (losses := loss.tolist()):
            row = losses.index(math.inf)
            warnings.warn(f"the tags of row {row} break the scheme, so their loss is infinite", stacklevel=2)
        return loss

    def log_ratio(self, emissions: Tensor, labelled: Tensor, mask: Tensor | None = None) -> Tensor:
        """log Z(emissions) - log Z(labelled), [batch]: the loss where `labelled` is the emissions plus supervision."""
        packing = self._packing(emissions, mask)
        return (self._log_z(emissions, packing) - self._log_z(labelled, packing)).to(_result_type(emissions))

    def log_partition(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """log Z, [batch]."""
        return self._log_z(emissions, self._packing(emissions, mask)).to(_result_type(emissions))

    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """The best legal tags, [batch, length], with -100 at masked positions."""
        packing = self._packing(emissions, mask)
        if not len(packing.rows):
            return torch.full(packing.shape, IGNORED, device=emissions.device)
        packed, between = self._kernel_inputs(emissions, packing)
        return packing.unpack(viterbi(packed, packing.bounds, between), IGNORED)

    def marginals(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """P(tag) at each position, [batch, length, tags], with 0 at masked positions. Not differentiable."""
        packing = self._packing(emissions, mask)
        if not len(packing.rows):
            return torch.zeros_like(emissions, dtype=_result_type(emissions))
        packed, between = self._kernel_inputs(emissions, packing)
        return packing.unpack(forward_backward(packed, packing.bounds, between).marginals, 0).to(
            _result_type(emissions)
        )

    def _log_z(self, emissions: Tensor, packing: Packing, path: Array = None) -> Tensor:
        if not len(packing.rows):  # zeros that every weight is part of, as distributed training requires
            return emissions[:, :0].sum((1, 2)).to(_result_type(emissions)) + sum(w[:0].sum() for w in self._weights())
        chains = _Chains(packing, *self._kernel_inputs(emissions, packing), path)
        return _LogPartition.apply(chains, emissions, *self._weights())

    def _kernel_inputs(self, emissions: Tensor, packing: Packing) -> tuple[Array, Array]:
        transitions = self.constrained()
        packed = transitions.add_ends(packing.pack(_as_array(emissions)), packing.bounds)
        return packed, namespace(packed).asarray(transitions.between, dtype=packed.dtype)

    def _packing(self, emissions: Tensor, mask: Tensor | None, tags: Tensor | None = None) -> Packing:
        shape = tuple(emissions.shape)
        if len(shape) != 3 or shape[2] != len(self.tags):
            raise ValueError(f"expected emissions of shape [batch, length, {len(self.tags)}], got {list(shape)}")
        for name, tensor in (("mask", mask), ("tags", tags)):
            if tensor is not None and tensor.shape != shape[:2]:
                raise ValueError(f"expected {name} of shape {list(shape[:2])}, got {list(tensor.shape)}")
        return Packing(shape, mask)


def _result_type(emissions: Tensor) -> torch.dtype:
    return torch.promote_types(emissions.dtype, torch.float32)
