"""Index arithmetic for sequences laid end to end."""

from collections.abc import Iterable
from itertools import accumulate

import numpy as np


def offsets_of(lengths: Iterable[int]) -> np.ndarray:
    """Where each of several things starts when they are laid end to end, and where the last ends."""
    return np.array([0, *accumulate(lengths)], np.int64)


def ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """All of `range(start, stop)` for each pair, end to end."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + (stops - lengths.cumsum()).repeat(lengths)
