"""Looks n-grams of token ids up inside a model, with arithmetic and gathers only, so that it exports to ONNX."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

# A key is a polynomial of the ids. No product leaves int64, and the keys of bigrams are exact.
MAX_VOCABULARY = 500_000
_BASE = 500_009
_MODULUS = 8_796_093_022_151
_HASH_RANGE = 2**31 - 1


def shifted(values: Tensor, distance: int) -> Tensor:
    """At each position of [batch, length, ...], the value `distance` to its right, or zero past the edge."""
    if distance == 0:
        return values
    other = [0, 0] * (values.dim() - 2)
    if distance > 0:
        return nn.functional.pad(values, [*other, 0, distance])[:, distance:]
    return nn.functional.pad(values, [*other, -distance, 0])[:, :distance]


def neighbours(values: Tensor, reach: int, step: int = 1) -> list[Tensor]:
    """`shifted` by every `step`th distance from -`reach` to `reach`, with one padding for them all."""
    padded = nn.functional.pad(values, [0, 0] * (values.dim() - 2) + [reach, reach])
    return [values if at == reach else padded[:, at : at - 2 * reach or None] for at in range(0, 2 * reach + 1, step)]


def ngram_keys(ids: Tensor, longest: int) -> Iterator[Tensor]:
    """For n from 1 to `longest`, the key of the n-gram that starts at each position. Padding has id 0."""
    keys = ids + 1
    yield keys
    for distance in range(1, longest):
        keys = (keys * _BASE + shifted(ids, distance) + 1) % _MODULUS
        yield keys


class NgramIndex(nn.Module):
    """A cuckoo hash table from `count` keys to positive values: a key is in one of two slots, or gives 0."""

    slot_keys: Tensor
    slot_values: Tensor
    salt: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.side = 3 * count // 2 + 101  # slots for each of the two choices
        self.slot_keys = nn.Buffer(torch.zeros(2 * self.side, dtype=torch.int64))
        self.slot_values = nn.Buffer(torch.zeros(2 * self.side, dtype=torch.int32))
        self.salt = nn.Buffer(torch.zeros(1, dtype=torch.int64))

    def _slots(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        modulus = _HASH_RANGE - self.salt
        folded = keys % modulus
        mixed = folded * (folded + 1_000_003) % modulus
        return mixed % self.side, mixed * folded % modulus % self.side + self.side

    def forward(self, keys: Tensor) -> Tensor:
        flat = keys.flatten()  # index_select takes a fraction of the time of general indexing
        first, second = self._slots(flat)
        slots = torch.where(self.slot_keys.index_select(0, first) == flat, first, second)
        found = self.slot_values.index_select(0, slots).long() * (self.slot_keys.index_select(0, slots) == flat)
        return found.view_as(keys)

    def fill(self, keys: Tensor, values: Tensor) -> None:
        """Store distinct keys."""
        while (tenant := _settle(torch.stack(self._slots(keys)).numpy(), 2 * self.side)) is None:
            self.salt += 2  # some keys outnumber the slots that they share, which is rare
        taken = torch.from_numpy(tenant >= 0)
        self.slot_keys[taken] = keys[tenant[tenant >= 0]]
        self.slot_values[taken] = values[tenant[tenant >= 0]].int()


def _settle(choices: np.ndarray, size: int) -> np.ndarray | None:
    """The key in each slot, or -1, given each key's two choices. A key that loses its slot tries its other."""
    tenant, side, homeless = np.full(size, -1), np.zeros(choices.shape[1], np.int64), np.arange(choices.shape[1])
    for _ in range(300):
        slots = choices[side[homeless], homeless]
        rivals = np.union1d(homeless, tenant[slots][tenant[slots] >= 0])
        tenant[slots] = homeless
        homeless = rivals[tenant[choices[side[rivals], rivals]] != rivals]
        side[homeless] ^= 1
        if not len(homeless):
            return tenant
    return None
