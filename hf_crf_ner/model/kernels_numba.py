"""The kernels compiled for a CPU. They visit legal transitions only, about a quarter of those in BIOES."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from .posterior import Posterior
from .semirings import SCALED, SMALLEST_SCALED_SHARE

try:  # a model from the Hub runs without numba
    import numba
except ImportError:
    numba = None  # type: ignore[assignment]


def _compiled(function: Callable) -> Any:
    if numba is None:
        return function
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # nowhere to write the cache
        return numba.njit(**options)(function)


@lru_cache(maxsize=16)
def _layout(legal_bytes: bytes, states: int) -> tuple[np.ndarray, ...]:
    """The states with many successors and those successors, a dense block; then the other moves, one by one."""
    legal = np.frombuffer(legal_bytes, bool).reshape(states, states)
    wide = legal.sum(1) > 2
    indices = np.flatnonzero(wide), np.flatnonzero(legal[wide].any(0)), *np.nonzero(legal & ~wide[:, None])
    return tuple(index.astype(np.uint64) for index in indices)  # unsigned, so that indexing needs no sign check


def _sparse(transitions: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    rows, columns, sources, targets = _layout((transitions != -np.inf).tobytes(), len(transitions))
    return rows, columns, weights.take(rows, 0).take(columns, 1), sources, targets, weights[sources, targets]


@_compiled
def _sum_product(forward: Any, ratios: Any, marginals: Any, log_z: Any, bounds: Any, moves: Any, scratch: Any) -> bool:
    """`forward` comes in as exp(emissions), `ratios` and `marginals` as zeros."""
    rows, columns, block, sources, targets, weights = moves
    states = forward.shape[1]
    for chain in range(len(log_z)):
        first, last = bounds[chain], bounds[chain + 1] - 1
        scale = 1.0
        for t in range(first, last + 1):
            if t > first:  # `ratios` holds the arriving weight until the way back
                for column in range(len(columns)):
                    scratch[column] = 0.0
                for row in range(len(rows)):
                    value = forward[t - 1, rows[row]]
                    if value != 0.0:
                        for column in range(len(columns)):
                            scratch[column] += value * block[row, column]
                for column in range(len(columns)):
                    ratios[t, columns[column]] = scratch[column]
                for move in range(len(weights)):
                    ratios[t, targets[move]] += forward[t - 1, sources[move]] * weights[move]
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

        for state in range(states):
            marginals[last, state] = forward[last, state]
        for t in range(last, first, -1):
            for state in range(states):
                ratios[t, state] = marginals[t, state] / (ratios[t, state] + 1e-300)
            for column in range(len(columns)):
                scratch[column] = ratios[t, columns[column]]
            for row in range(len(rows)):
                total = 0.0
                for column in range(len(columns)):
                    total += block[row, column] * scratch[column]
                marginals[t - 1, rows[row]] = total
            for move in range(len(weights)):
                marginals[t - 1, sources[move]] += weights[move] * ratios[t, targets[move]]
            for state in range(states):
                marginals[t - 1, state] *= forward[t - 1, state]
    return True


@_compiled
def _max_product(emissions: Any, best: Any, path: Any, bounds: Any, moves: Any, into: Any, scratch: Any) -> None:
    rows, columns, block, sources, targets, weights = moves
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
    ratios, marginals, log_z = np.zeros(forward.shape), np.zeros(forward.shape), np.zeros(len(bounds) - 1)
    exact = _sum_product(forward, ratios, marginals, log_z, bounds, _sparse(transitions, weights), weights[0].copy())
    return Posterior(log_z, marginals, forward, ratios, weights, SCALED) if exact else None


def _viterbi(emissions: np.ndarray, bounds: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    path = np.empty(len(emissions), np.int64)
    into = np.zeros((len(transitions) + 1, len(transitions)), transitions.dtype)
    into[:-1] = transitions.T
    moves = _sparse(transitions, transitions)
    _max_product(emissions, np.empty_like(emissions), path, bounds, moves, into, into[0].copy())
    return path


KERNELS = None if numba is None else (_forward_backward, _viterbi)
