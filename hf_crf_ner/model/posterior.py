"""What forward-backward knows about a batch of chains."""

import operator
from collections.abc import Callable
from typing import NamedTuple

from .semirings import SCALED, Array, Semiring

_PAIRS_AT_ONCE = 1 << 22


class Posterior(NamedTuple):
    """P(state i at t-1, state j at t) is `forward[t-1, i] * transitions[i, j] * ratios[t, j]`, in `semiring`."""

    log_z: Array  # [chains]
    marginals: Array  # [positions, states], as probabilities
    forward: Array  # [positions, states]: P(state | the chain so far)
    ratios: Array  # [positions, states]: the marginal over the weight that arrives; zero where a chain starts
    transitions: Array  # [states, states]
    semiring: Semiring

    def pair_probabilities(self, positions: Array, before: Array, after: Array) -> Array:
        """P(`before` at position - 1 and `after` at position), for each position."""
        times = self.semiring.times
        arriving = times(self.forward[positions - 1, before], self.transitions[before, after])
        return self.semiring.probability(times(arriving, self.ratios[positions, after]))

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
