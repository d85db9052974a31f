"""A linear-chain CRF layer whose constraints follow from its tag names."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .kernels import Transitions, forward_backward, viterbi
from .posterior import Posterior
from .semirings import Array, namespace, widen
from .tags import legal_moves, parse_tags

IGNORED = -100


def _at_least_float32(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor


def _as_array(tensor: Tensor) -> Array:
    """What the kernels take. On a CPU that is a numpy view, whose small steps cost far less."""
    tensor = _at_least_float32(tensor.detach())
    return tensor.numpy() if tensor.is_cpu else tensor


class Packing:
    """The unmasked positions of a batch, end to end. Making one is the only wait for a GPU, once a batch."""

    def __init__(self, shape: Sequence[int], mask: Tensor | None) -> None:
        self.shape = (shape[0], shape[1])
        kept = np.ones(self.shape, bool) if mask is None else mask.bool().cpu().numpy()
        lengths = kept.sum(1)
        self.positions = kept.ravel().nonzero()[0]
        self.rows = lengths.nonzero()[0]  # those that have a chain
        self.bounds = np.zeros(len(self.rows) + 1, np.int64)
        lengths[self.rows].cumsum(out=self.bounds[1:])

    def pack(self, padded: Array) -> Array:
        """[batch, length, ...] to a new [positions, ...]."""
        flat = padded.reshape(self.shape[0] * self.shape[1], *padded.shape[2:])
        return flat.take(self.positions, 0) if isinstance(flat, np.ndarray) else flat[self.positions]

    def unpack(self, packed: Array, fill: float, dtype: Any = None) -> Tensor:
        """[positions, ...] to [batch, length, ...]."""
        shape = (self.shape[0] * self.shape[1], *packed.shape[1:])
        flat = namespace(packed).full(shape, fill, dtype=packed.dtype, device=packed.device)
        flat[self.positions] = packed
        return torch.as_tensor(flat.reshape(*self.shape, *shape[1:]), dtype=dtype)


class _LogPartition(torch.autograd.Function):
    """log Z, less the score of `path` if one is given. Its gradient is the marginals, so no tape runs through time."""

    @staticmethod
    def forward(ctx: Any, crf: "CRF", packing: Packing, path: Array, emissions: Tensor, *_weights: Tensor) -> Tensor:
        packed, between = crf._kernel_inputs(emissions, packing)
        posterior = forward_backward(packed, packing.bounds, between)
        xp, result = namespace(packed), posterior.log_z
        ctx.packing, ctx.posterior, ctx.path = packing, posterior, path
        if path is not None:
            moves = widen(between[xp.roll(path, 1), path])
            moves[packing.bounds[:-1]] = 0
            result = result - _sum_chains(moves + packed[np.arange(len(path)), path], packing.bounds)
        by_row = xp.zeros(packing.shape[0], dtype=result.dtype, device=result.device)
        by_row[packing.rows] = result
        return torch.as_tensor(by_row)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, by_row: Tensor) -> tuple[Tensor | None, ...]:
        packing, posterior, path = ctx.packing, ctx.posterior, ctx.path
        firsts, lasts = packing.bounds[:-1], packing.bounds[1:] - 1
        weights = _as_array(by_row)[packing.positions // packing.shape[1]]
        emissions = posterior.marginals * weights[:, None]
        # In torch: numpy's matrix product would start threads of its own that then compete with torch's.
        in_torch = Posterior(*map(torch.as_tensor, posterior[:-1]), posterior.semiring)
        between = _as_array(in_torch.count_transitions(torch.as_tensor(weights)))
        if path is not None:
            xp, states = namespace(path), len(between)
            emissions[np.arange(len(path)), path] -= weights
            weights[firsts] = 0
            between -= xp.bincount(path[:-1] * states + path[1:], weights[1:], states * states).reshape(states, -1)
        gradients = emissions[firsts].sum(0), between, emissions[lasts].sum(0)
        return None, None, None, packing.unpack(emissions, 0), *map(torch.as_tensor, gradients)


def _sum_chains(values: Array, bounds: np.ndarray) -> Array:
    if isinstance(values, np.ndarray):
        return np.add.reduceat(values, bounds[:-1])
    chains = torch.as_tensor(np.repeat(np.arange(len(bounds) - 1), np.diff(bounds)), device=values.device)
    return values.new_zeros(len(bounds) - 1).index_add_(0, chains, values)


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
        weights = map(_as_array, (self.start_transitions, self.transitions, self.end_transitions))
        return Transitions(
            *(
                weight + namespace(weight).asarray(penalty, device=weight.device)
                for weight, penalty in zip(weights, self._penalties, strict=True)
            )
        )

    def nll(self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None) -> Tensor:
        """-log P(tags), [batch]. A tag of -100 means any tag."""
        packing = self._packing(emissions, mask, tags)
        path = packing.pack(_as_array(tags.long()))
        unknown = path == IGNORED
        broken = path[((path < 0) & ~unknown) | (path >= len(self.tags))]
        if len(broken):
            raise ValueError(f"expected tags from 0 to {len(self.tags) - 1}, or {IGNORED}, got {int(broken[0])}")
        if unknown.any():
            allowed = (tags[..., None] == torch.arange(len(self.tags), device=tags.device)) | (tags[..., None] < 0)
            labelled = self._log_z(emissions.masked_fill(~allowed, -torch.inf), packing)
            loss = self._log_z(emissions, packing) - labelled
        else:
            loss = self._log_z(emissions, packing, path)
        if emissions.is_cpu and (_as_array(loss) == np.inf).any():
            row = int(loss.isposinf().nonzero()[0])
            warnings.warn(f"the tags of row {row} break the scheme, so their loss is infinite", stacklevel=2)
        return loss.to(_result_type(emissions))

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
        return packing.unpack(forward_backward(packed, packing.bounds, between).marginals, 0, _result_type(emissions))

    def _log_z(self, emissions: Tensor, packing: Packing, path: Array = None) -> Tensor:
        weights = self.start_transitions, self.transitions, self.end_transitions
        if not len(packing.rows):  # zeros that every weight is part of, as distributed training requires
            return emissions[:, :0].sum((1, 2)) + sum(weight[:0].sum() for weight in weights)
        return _LogPartition.apply(self, packing, path, emissions, *weights)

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
