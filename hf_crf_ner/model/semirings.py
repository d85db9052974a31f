"""The three arithmetics that one chain recursion runs in, for numpy arrays and torch tensors alike."""

import operator
import sys
from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

import numpy as np

Array = Any  # a numpy array or a torch tensor


def namespace(array: Array) -> Any:
    """numpy or torch, whichever made `array`."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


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
    total: Callable[[Array, int], Array]  # along an axis
    dot: Callable[[Array, Array], Array]  # [rows, states] with [states, states]
    nearly_zero: float  # a divisor in place of zero, so that an impossible state stays impossible and not NaN


def _same(values: Array) -> Array:
    return values


def _exp(values: Array) -> Array:
    return namespace(values).exp(values)


def _log(values: Array) -> Array:
    with np.errstate(divide="ignore"):
        return namespace(values).log(values)


def _sum(values: Array, axis: int) -> Array:
    return values.sum(axis)


def _max(values: Array, axis: int) -> Array:
    return np.maximum.reduce(values, axis) if isinstance(values, np.ndarray) else values.amax(axis)


def _logsumexp(values: Array, axis: int) -> Array:
    return np.logaddexp.reduce(values, axis) if isinstance(values, np.ndarray) else values.logsumexp(axis)


def _in_logs(total: Callable[[Array, int], Array]) -> Semiring:
    def dot(rows: Array, matrix: Array) -> Array:
        return total(rows.T[:, :, None] + matrix[:, None], 0)  # the leading axis is the quickest to reduce

    return Semiring(_same, _same, _exp, operator.add, operator.sub, total, dot, -1e30)


SCALED = Semiring(_exp, _log, _same, operator.mul, operator.truediv, _sum, operator.matmul, 1e-300)
LOG = _in_logs(_logsumexp)
MAX = _in_logs(_max)

# SCALED is several times faster than LOG, and as exact while no product leaves float64's range: it cannot while
# weights stay within e^±115 (1e±50) and no possible state's share of a step falls below 1e-100.
LARGEST_SCALED_LOG_WEIGHT = 115.0
SMALLEST_SCALED_SHARE = 1e-100


def can_scale(log_weights: Array) -> bool:
    too_large = (abs(log_weights) > LARGEST_SCALED_LOG_WEIGHT) & (log_weights != -inf)
    return _has_float64(log_weights) and not too_large.any()
