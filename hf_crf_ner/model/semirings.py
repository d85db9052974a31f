"""The three arithmetics that one chain recursion runs in, for numpy arrays and torch tensors alike."""

import operator
import sys
from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

import numpy as np

Array = Any  # a numpy array or a torch tensor
_FROM_NUMPY = (np.ndarray, np.generic)
_PAIRS_IN_CACHE = 1 << 17


def namespace(array: Array) -> Any:
    """numpy or torch, whichever made `array`."""
    return np if isinstance(array, _FROM_NUMPY) else sys.modules["torch"]


def _has_float64(array: Array) -> bool:
    return not getattr(array, "is_mps", False)


def widen(array: Array) -> Array:
    """In float64, on every device that has it."""
    xp = namespace(array)
    return xp.asarray(array, dtype=xp.float64) if _has_float64(array) else array


class Semiring(NamedTuple):
    lift: Callable[[Array], Array]  # a log-weight as a value of this arithmetic
    log: Callable[[Array], Array]
    probability: Callable[[Array], Array]
    times: Callable[[Array, Array], Array]
    divide: Callable[[Array, Array], Array]
    total: Callable[[Array], Array]  # of each row, [rows, 1], and at least `nearly_zero`
    dot_with: Callable[[Array, int], Callable[[Array], Array]]  # [states, states], for up to so many [rows, states]
    nearly_zero: float  # a divisor in place of zero, so that an impossible state stays impossible and not NaN


def _same(values: Array) -> Array:
    return values


def _exp(values: Array) -> Array:
    return namespace(values).exp(values)


def _log(values: Array) -> Array:
    with np.errstate(divide="ignore"):
        return namespace(values).log(values)


def _total(ufunc: np.ufunc, method: str, nearly_zero: float) -> Callable[[Array], Array]:
    def total(rows: Array) -> Array:
        if isinstance(rows, np.ndarray):
            return ufunc.reduce(rows, 1, keepdims=True, initial=nearly_zero)
        return getattr(rows, method)(1, keepdim=True).clamp(min=nearly_zero)

    return total


def _in_logs(ufunc: np.ufunc, method: str) -> Semiring:
    def dot_with(matrix: Array, most_rows: int) -> Callable[[Array], Array]:
        if isinstance(matrix, np.ndarray):
            return _numpy_dot(ufunc, matrix, most_rows)
        return lambda rows: getattr(rows[:, :, None] + matrix, method)(1)

    return Semiring(_same, _same, _exp, operator.add, operator.sub, _total(ufunc, method, -1e30), dot_with, -1e30)


def _numpy_dot(ufunc: np.ufunc, matrix: np.ndarray, most_rows: int) -> Callable[[np.ndarray], np.ndarray]:
    """On [states before, rows, states after] with nothing left to broadcast: the layout that numpy is fastest on."""
    states, most = len(matrix), min(most_rows, _PAIRS_IN_CACHE // matrix.size + 1)
    repeated = matrix[:, None].repeat(most, 1)

    def dot(rows: np.ndarray) -> np.ndarray:
        if (count := len(rows)) > most:
            return np.concatenate([dot(rows[low : low + most]) for low in range(0, count, most)])
        pairs = rows.T.repeat(states).reshape(states, count, states)
        pairs += repeated if count == most else repeated[:, :count]
        return ufunc.reduce(pairs)

    return dot


def _matrix_product(matrix: Array, _most_rows: int) -> Callable[[Array], Array]:
    return matrix.__rmatmul__


SCALED = Semiring(
    _exp, _log, _same, operator.mul, operator.truediv, _total(np.add, "sum", 1e-300), _matrix_product, 1e-300
)
LOG = _in_logs(np.logaddexp, "logsumexp")
MAX = _in_logs(np.maximum, "amax")

# SCALED is several times faster than LOG, and as exact while no product leaves float64's range: it cannot while
# weights stay within e^±115 (1e±50) and no possible state's share of a step falls below 1e-100.
LARGEST_SCALED_LOG_WEIGHT = 115.0
SMALLEST_SCALED_SHARE = 1e-100


def can_scale(log_weights: Array) -> bool:
    count = namespace(log_weights).count_nonzero
    extreme = count(abs(log_weights) > LARGEST_SCALED_LOG_WEIGHT)
    return _has_float64(log_weights) and bool(extreme == count(log_weights == -inf))
