"""The two CRF kernels, which serve the loss, decoding and every probability.

Both take chains packed end to end: `emissions` is [positions, states], and chain `c` is the rows
`bounds[c]:bounds[c + 1]`, at least one. `bounds` is a numpy array wherever the rest lives. Start and end weights are
part of the first and last emissions, and -inf forbids a state or a transition.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from .kernels_array import array_viterbi, log_forward_backward, scaled_forward_backward
from .packed import Rows
from .posterior import Posterior
from .semirings import Array


class Transitions(NamedTuple):
    """A chain's log-weights."""

    start: Array  # [states]
    between: Array  # [states before, states after]
    end: Array  # [states]

    def add_ends(self, emissions: Array, firsts: Rows, lasts: Rows) -> Array:
        """Fold the start and end weights into `emissions`, in place."""
        emissions[firsts] += self.start
        emissions[lasts] += self.end
        return emissions


@cache
def _numba_kernels() -> tuple | None:
    try:
        from .kernels_numba import KERNELS  # late, since importing numba takes longer than tagging a sentence
    except ImportError:  # a model from the Hub runs without it
        return None
    return KERNELS


def _kernels(emissions: Array, compiled: bool) -> tuple:
    """The scaled forward-backward and the Viterbi that suit `emissions`."""
    kernels = _numba_kernels() if compiled and isinstance(emissions, np.ndarray) else None
    return kernels or (scaled_forward_backward, array_viterbi)


def forward_backward(emissions: Array, bounds: np.ndarray, transitions: Array, compiled: bool = True) -> Posterior:
    scaled = _kernels(emissions, compiled)[0](emissions, bounds, transitions)
    return scaled or log_forward_backward(emissions, bounds, transitions)


def viterbi(emissions: Array, bounds: np.ndarray, transitions: Array, compiled: bool = True) -> Array:
    """The best state at each position."""
    return _kernels(emissions, compiled)[1](emissions, bounds, transitions)
