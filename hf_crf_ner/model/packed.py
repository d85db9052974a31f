"""Index arithmetic for sequences laid end to end."""

from collections.abc import Iterable
from itertools import accumulate

import numpy as np

Rows = np.ndarray | slice


def offsets_of(lengths: Iterable[int]) -> np.ndarray:
    """Where each of several things starts when they are laid end to end, and where the last ends."""
    return np.array([0, *accumulate(lengths)], np.int64)


def ends_of(bounds: np.ndarray, are_even: bool) -> tuple[Rows, Rows]:
    """The first and last place of each sequence. If all have one length they are slices, which are quicker."""
    if are_even:
        length = bounds.item(1)
        return slice(0, None, length), slice(length - 1, None, length)
    return bounds[:-1], bounds[1:] - 1


def ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """All of `range(start, stop)` for each pair, end to end."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + (stops - lengths.cumsum()).repeat(lengths)
