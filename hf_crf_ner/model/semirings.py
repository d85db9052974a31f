"""The three arithmetics that one chain recursion runs in, for numpy arrays and torch tensors alike."""

import operator
import sys
from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

import numpy as np

Array = Any  # a numpy array or a torch tensor
_PAIRS_IN_CACHE = 1 << 17


def namespace(array: Array) -> Any:
    """numpy or torch, whichever made `array`."""
    return np if isinstance(array, np.ndarray | np.generic) else sys.modules["torch"]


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
    dot: Callable[[Array, Array], Array]  # [rows, states] with [states, states]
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
    def dot(rows: Array, matrix: Array) -> Array:
        if not isinstance(rows, np.ndarray):
            return getattr(rows[:, :, None] + matrix, method)(1)
        count, states = rows.shape
        if count > 1 and count * states * states > _PAIRS_IN_CACHE:
            return np.concatenate([dot(rows[: count // 2], matrix), dot(rows[count // 2 :], matrix)])
        pairs = rows.T.repeat(states).reshape(states, count, states)  # the layout that numpy reduces fastest
        pairs += matrix[:, None]
        return ufunc.reduce(pairs)

    return Semiring(_same, _same, _exp, operator.add, operator.sub, _total(ufunc, method, -1e30), dot, -1e30)


SCALED = Semiring(
    _exp, _log, _same, operator.mul, operator.truediv, _total(np.add, "sum", 1e-300), operator.matmul, 1e-300
)
LOG = _in_logs(np.logaddexp, "logsumexp")
MAX = _in_logs(np.maximum, "amax")

# SCALED is several times faster than LOG, and as exact while no product leaves float64's range: it cannot while
# weights stay within e^±115 (1e±50) and no possible state's share of a step falls below 1e-100.
LARGEST_SCALED_LOG_WEIGHT = 115.0
SMALLEST_SCALED_SHARE = 1e-100


def can_scale(log_weights: Array) -> bool:
    count, limit = namespace(log_weights).count_nonzero, LARGEST_SCALED_LOG_WEIGHT
    too_large = count(log_weights > limit) + count(log_weights < -limit) - count(log_weights == -inf)
    return _has_float64(log_weights) and not too_large
