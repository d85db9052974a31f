"""What forward-backward knows about a batch of chains."""

import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .semirings import SCALED, Array, Semiring

_PAIRS_AT_ONCE = 1 << 22


def cells_of(path: np.ndarray, states: int) -> np.ndarray:
    """Flat indices into [positions, states]."""
    return np.arange(0, len(path) * states, states) + path


class Posterior(NamedTuple):
    """P(state i at t-1, state j at t) is `forward[t-1, i] * transitions[i, j] * ratios[t, j]`, in `semiring`."""

    log_z: Array  # [chains]
    marginals: Array  # [positions, states], as probabilities
    forward: Array  # [positions, states]: in proportion to P(state | the chain so far)
    ratios: Array  # [positions, states]: the marginal over the weight that arrives; zero where a chain starts
    transitions: Array  # [states, states]
    semiring: Semiring

    def along(self, path: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P(the path's state) at each position, and from the second on P(it and the state before it)."""
        times, cells = self.semiring.times, cells_of(path, len(self.transitions))
        arriving = times(self.forward.take(cells[:-1]), self.transitions[path[:-1], path[1:]])
        return self.marginals.take(cells), self.semiring.probability(times(arriving, self.ratios.take(cells[1:])))

    def count_transitions(self, weights: Array, product: Callable[[Array, Array], Array] = operator.matmul) -> Array:
        """Expected uses of each transition, [states, states]; one that ends at a position counts its weight."""
        forward, ratios, weights = self.forward[:-1], self.ratios[1:], weights[1:, None]
        if self.semiring is SCALED:
            return product((forward * weights).T, ratios) * self.transitions
        counts = 0 * self.semiring.probability(self.transitions.clip(None, 0))
        step = _PAIRS_AT_ONCE // len(counts) ** 2 + 1
        for low in range(0, len(forward), step):
            part = slice(low, low + step)
            pairs = self.semiring.probability(forward[part, :, None] + self.transitions + ratios[part, None])
            counts += (pairs * weights[part, None]).sum(0)
        return counts
