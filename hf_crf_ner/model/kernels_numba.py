"""The kernels compiled for a CPU. They visit legal transitions only, about a quarter of those in BIOES."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .posterior import Posterior
from .semirings import SCALED, SMALLEST_SCALED_SHARE

try:  # a model from the Hub runs without numba
    import numba
except ImportError:
    numba = None  # type: ignore[assignment]

_unsigned: Any = np.uint64  # as an index, it needs no check of its sign
_ONE = _unsigned(1)


def _compiled(function: Callable) -> Any:
    if numba is None:
        return function
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # nowhere to write the cache
        return numba.njit(**options)(function)


class _Layout(NamedTuple):
    """The legal moves: a dense block from the states with many successors, and then the others one by one."""

    rows: np.ndarray
    columns: np.ndarray
    sources: np.ndarray
    targets: np.ndarray


@lru_cache(maxsize=16)
def _layout(legal_bytes: bytes, states: int) -> tuple[_Layout, np.ndarray, np.ndarray]:
    """With the flat indices of the block's weights and of the others'."""
    legal = np.frombuffer(legal_bytes, bool).reshape(states, states)
    wide = legal.sum(1) > 2
    rows, columns = np.flatnonzero(wide), np.flatnonzero(legal[wide].any(0))
    sources, targets = np.nonzero(legal & ~wide[:, None])
    layout = _Layout(*(index.astype(_unsigned) for index in (rows, columns, sources, targets)))
    return layout, rows[:, None] * states + columns, sources * states + targets


def _moves(transitions: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    layout, block, others = _layout((transitions != -np.inf).tobytes(), len(transitions))
    return *layout, weights.take(block), weights.take(others)


@_compiled
def _sum_product(forward: Any, ratios: Any, marginals: Any, log_z: Any, bounds: Any, moves: Any, scratch: Any) -> bool:
    """`forward` comes in as exp(emissions); the other outputs are only room."""
    rows, columns, sources, targets, block, weights = moves
    states = forward.shape[1]
    for chain in range(len(log_z)):
        first, last = _unsigned(bounds[chain]), _unsigned(bounds[chain + 1] - 1)
        scale, log_z[chain] = 1.0, 0.0
        for t in range(first, last + _ONE):
            for state in range(states):  # `ratios` holds the arriving weight until the way back
                ratios[t, state] = 0.0
            if t > first:
                for column in range(len(columns)):
                    scratch[column] = 0.0
                for row in range(len(rows)):
                    value = forward[t - _ONE, rows[row]]
                    if value != 0.0:
                        for column in range(len(columns)):
                            scratch[column] += value * block[row, column]
                for column in range(len(columns)):
                    ratios[t, columns[column]] = scratch[column]
                for move in range(len(weights)):
                    ratios[t, targets[move]] += forward[t - _ONE, sources[move]] * weights[move]
                for state in range(states):
                    forward[t, state] *= ratios[t, state]
            total = 0.0
            for state in range(states):
                total += forward[t, state]
            inverse = 1.0 / total if total != 0.0 else 0.0
            risky = False
            for state in range(states):
                share = forward[t, state] * inverse
                forward[t, state] = share
                risky |= (share > 0.0) & (share < SMALLEST_SCALED_SHARE)
            if risky:
                return False
            scale *= total
            if t == last or not 1e-100 < scale < 1e100:  # a logarithm now and then, not at every step
                log_z[chain] += np.log(scale)
                scale = 1.0

        onward = np.ones(states)  # for each state, its marginal over its forward value
        for back in range(last + _ONE - first):
            t = last - _unsigned(back)
            for state in range(states):
                marginal = forward[t, state] * onward[state]
                marginals[t, state], onward[state] = marginal, 0.0
                ratios[t, state] = marginal / (ratios[t, state] + 1e-300) if t > first else 0.0
            for column in range(len(columns)):
                scratch[column] = ratios[t, columns[column]]
            for row in range(len(rows)):
                total = 0.0
                for column in range(len(columns)):
                    total += block[row, column] * scratch[column]
                onward[rows[row]] = total
            for move in range(len(weights)):
                onward[sources[move]] += weights[move] * ratios[t, targets[move]]
    return True


@_compiled
def _max_product(emissions: Any, best: Any, path: Any, bounds: Any, moves: Any, into: Any, scratch: Any) -> None:
    rows, columns, sources, targets, block, weights = moves
    states = best.shape[1]
    impossible = np.float32(-np.inf)
    for chain in range(len(bounds) - 1):
        first, last = bounds[chain], bounds[chain + 1] - 1
        for t in range(first, last + 1):
            for state in range(states):
                best[t, state] = impossible if t > first else 0.0
            if t > first:
                for column in range(len(columns)):
                    scratch[column] = impossible
                for row in range(len(rows)):
                    value = best[t - 1, rows[row]]
                    for column in range(len(columns)):
                        scratch[column] = max(scratch[column], value + block[row, column])
                for column in range(len(columns)):
                    best[t, columns[column]] = scratch[column]
                for move in range(len(weights)):
                    best[t, targets[move]] = max(best[t, targets[move]], best[t - 1, sources[move]] + weights[move])
            top = np.float32(-1e30)
            for state in range(states):
                best[t, state] += emissions[t, state]
                top = max(top, best[t, state])
            for state in range(states):
                best[t, state] -= top

        # Finding each predecessor again costs one row; keeping pointers above would stop the loops vectorising.
        following = states  # the extra row of `into`, all zeros
        for t in range(last, first - 1, -1):
            top, choice = impossible, 0
            for state in range(states):
                value = best[t, state] + into[following, state]
                if value > top:
                    top, choice = value, state
            path[t] = following = choice


def _forward_backward(emissions: np.ndarray, bounds: np.ndarray, transitions: np.ndarray) -> Posterior | None:
    """In the scaled arithmetic; None if that came close to underflow."""
    forward, weights = np.exp(emissions, dtype=np.float64), np.exp(transitions, dtype=np.float64)
    ratios, marginals, log_z = np.empty_like(forward), np.empty_like(emissions), np.empty(len(bounds) - 1)
    exact = _sum_product(forward, ratios, marginals, log_z, bounds, _moves(transitions, weights), weights[0].copy())
    return Posterior(log_z, marginals, forward, ratios, weights, SCALED) if exact else None


def _viterbi(emissions: np.ndarray, bounds: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    path = np.empty(len(emissions), np.int64)
    into = np.zeros((len(transitions) + 1, len(transitions)), transitions.dtype)
    into[:-1] = transitions.T
    moves = _moves(transitions, transitions)
    _max_product(emissions, np.empty_like(emissions), path, bounds, moves, into, into[0].copy())
    return path


KERNELS = None if numba is None else (_forward_backward, _viterbi)
