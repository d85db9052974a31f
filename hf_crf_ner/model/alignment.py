"""Character spans to token spans and back, by offsets alone."""

import numpy as np

from .encoding import Tokens


def covering_tokens(tokens: Tokens, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and last token that each character span touches; `last < first` if it touches none."""
    # Tokens of white space may be empty or out of order, so search running extremes.
    reach, floor = np.maximum.accumulate(tokens.ends), np.minimum.accumulate(tokens.starts[::-1])[::-1]
    return reach.searchsorted(starts, "right"), floor.searchsorted(ends) - 1


def align(tokens: Tokens, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`covering_tokens`, and whether those tokens can be an entity that gives exactly the span back."""
    first, last = covering_tokens(tokens, starts, ends)
    exact = first <= last
    low, high = first[exact], last[exact]
    fits = (tokens.starts[low] == starts[exact]) & (tokens.ends[high] == ends[exact])
    exact[exact] = fits & tokens.can_open[low] & tokens.can_close[high]
    return first, last, exact
