"""A linear-chain CRF layer whose constraints follow from its tag names."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .batch_fused import FusedBatch, can_fuse
from .batch_packed import LabelledBatch, PackedBatch, constrain
from .kernels import Transitions
from .tags import legal_moves, parse_tags

IGNORED = -100

Batch = PackedBatch | FusedBatch


class _LogPartition(torch.autograd.Function):
    """The gradient of log Z is the marginals, so no tape runs through time.

    The tensors after `batch` are what it was made from, and so what the gradient goes to.
    """

    @staticmethod
    def forward(ctx: Any, batch: Batch, *_emissions_start_between_end: Tensor) -> Tensor:
        ctx.batch = batch
        return batch.forward_backward()

    @staticmethod
    def backward(ctx: Any, by_row: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise NotImplementedError("the CRF has no second derivative")
        return None, *ctx.batch.gradients(by_row)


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
        return constrain(self._weights(), self._penalties)

    def _weights(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.start_transitions, self.transitions, self.end_transitions

    def nll(self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None) -> Tensor:
        """-log P(tags), [batch]. A tag of -100 means any tag."""
        self._check(emissions, mask=mask, tags=tags)
        tags = tags.to(emissions.device, torch.int64)
        weights = self._weights()
        if emissions.is_cpu and (batch := LabelledBatch(tags, emissions, mask, weights, self._penalties)).is_complete:
            loss = _LogPartition.apply(batch, emissions, *weights)
        else:
            tags = tags[..., None]
            forbidden = (tags != torch.arange(len(self.tags), device=tags.device)) & (tags != IGNORED)
            loss = self.log_ratio(emissions, torch.where(forbidden, -torch.inf, emissions), mask)
        if math.inf in (losses := loss.tolist()):  # with the fused kernels, the only wait for the GPU
            given = tags.flatten() if mask is None else tags.flatten()[mask.flatten().bool().to(tags.device)]
            if len(broken := given[((given < 0) & (given != IGNORED)) | (given >= len(self.tags))]):
                raise ValueError(f"expected tags from 0 to {len(self.tags) - 1}, or {IGNORED}, got {int(broken[0])}")
            row = losses.index(math.inf)
            warnings.warn(f"the tags of row {row} break the scheme, so their loss is infinite", stacklevel=2)
        return loss

    def log_ratio(self, emissions: Tensor, labelled: Tensor, mask: Tensor | None = None) -> Tensor:
        """log Z(emissions) - log Z(labelled), [batch]: the loss where `labelled` is the emissions plus supervision."""
        self._check(emissions, mask=mask)
        both = torch.cat([emissions, labelled])
        batch = self._batch(both, None if mask is None else torch.cat([mask, mask]))
        return torch.sub(*self._log_z(batch, both).view(2, len(emissions))).to(_result_type(emissions))

    def log_partition(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """log Z, [batch]."""
        return self._log_z(self._batch(emissions, mask), emissions).to(_result_type(emissions))

    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """The best legal tags, [batch, length], with -100 at masked positions."""
        if (batch := self._batch(emissions, mask)).is_empty:
            return torch.full(emissions.shape[:2], IGNORED, device=emissions.device)
        return batch.viterbi(IGNORED)

    def marginals(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """P(tag) at each position, [batch, length, tags], with 0 at masked positions. Not differentiable."""
        if (batch := self._batch(emissions, mask)).is_empty:
            return torch.zeros_like(emissions, dtype=_result_type(emissions))
        batch.forward_backward()
        return batch.marginals()

    def _log_z(self, batch: Batch, emissions: Tensor) -> Tensor:
        if batch.is_empty:  # zeros that every weight is part of, as distributed training requires
            return emissions[:, :0].sum((1, 2)).to(_result_type(emissions)) + sum(w[:0].sum() for w in self._weights())
        return _LogPartition.apply(batch, emissions, *self._weights())

    def _batch(self, emissions: Tensor, mask: Tensor | None) -> Batch:
        self._check(emissions, mask=mask)
        return (FusedBatch if can_fuse(emissions) else PackedBatch)(emissions, mask, self._weights(), self._penalties)

    def _check(self, emissions: Tensor, **by_position: Tensor | None) -> None:
        shape = tuple(emissions.shape)
        if len(shape) != 3 or shape[2] != len(self.tags):
            raise ValueError(f"expected emissions of shape [batch, length, {len(self.tags)}], got {list(shape)}")
        for name, tensor in by_position.items():
            if tensor is not None and tensor.shape != shape[:2]:
                raise ValueError(f"expected {name} of shape {list(shape[:2])}, got {list(tensor.shape)}")


def _result_type(emissions: Tensor) -> torch.dtype:
    return torch.promote_types(emissions.dtype, torch.float32)
