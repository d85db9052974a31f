"""The kernels compiled for a CPU. They take sixteen states at a time, and skip the tiles that hold no legal move."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .lanes import WIDTH, get, largest, load, put, repeat, store, total
from .posterior import Posterior
from .semirings import LARGEST_SCALED_LOG_WEIGHT, SCALED, SMALLEST_SCALED_SHARE

try:  # see `lanes`
    from numba import njit
except ImportError as error:
    raise ImportError("the compiled kernels need numba") from error

_RUN = 32  # positions that are counted together, while they are in the cache
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))  # to 1e-14, within ±log(2) / 2
_ROUNDER = 1.5 * 2**52 + 1023  # adding it rounds a number, and leaves it in the low bits as a float64's exponent


def _compiled(function: Callable) -> Any:
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # nowhere to write the cache
        return njit(**options)(function)


@_compiled
def _exp(logs: Any, weights: Any) -> bool:
    """Tells whether the scaled arithmetic can take `logs`. numpy's exp is slow on -inf, which most moves are."""
    fit, logs, weights = True, logs.reshape(-1), weights.reshape(-1)
    for at in range(len(logs)):
        log = np.float64(logs[at])
        rounded = np.float64(log * (1 / math.log(2)) + _ROUNDER)
        rest, series = log - (rounded - _ROUNDER) * math.log(2), 0.0
        for coefficient in _EXP_SERIES:
            series = series * rest + coefficient
        weights[at] = 0.0 if log == -np.inf else series * np.int64(rounded.view(np.int64) << 52).view(np.float64)
        fit &= (abs(log) <= LARGEST_SCALED_LOG_WEIGHT) | (log == -np.inf)
    return fit


@_compiled
def _room(size: int, dtype: Any) -> Any:
    """For `size` values and lanes that overhang them. It starts on a cache line, or each load would span two."""
    room = np.empty(size + 2 * WIDTH, dtype)
    return room[int(64 - room.ctypes.data % np.uint64(64)) // room.itemsize :]


@_compiled
def _transposed(matrix: Any) -> Any:
    result = np.empty_like(matrix)
    for row in range(len(matrix)):
        for column in range(len(matrix)):
            result[row, column] = matrix[column, row]
    return result


@_compiled
def _tiled(matrix: Any, zero: float) -> Any:
    """The matrix cut into strips of `WIDTH` columns. A tile is a row of a strip that holds more than `zero`.

    Strip s has the pairs of tiles `edges[s]:edges[s + 1]`; `rows` is [tiles], and `weights` [tiles * WIDTH].
    """
    strips, count = -(-len(matrix) // WIDTH), 0
    edges, rows = np.empty(strips + 1, np.int64), np.empty(strips * (len(matrix) + 2), np.uint64)
    edges[0], weights = 0, _room(len(rows) * WIDTH, matrix.dtype)
    for strip in range(strips):
        for row in range(len(matrix)):
            tile, rows[count] = load(matrix, row, strip * WIDTH, zero), row
            put(weights, count * WIDTH, tile)
            count += largest(tile) > zero
        put(weights, count * WIDTH, repeat(zero))  # it makes up a pair
        rows[count] = 0
        count += count % 2
        edges[strip + 1] = count // 2
    return edges, rows[:count], weights


@njit(inline="always")
def _to_and_fro(offset: int, states: int, step: int) -> int:
    """Odd steps take the strips backwards, and so begin with the tiles that are still in the nearest cache."""
    return (states - 1) // WIDTH * WIDTH - offset if step % 2 else offset


def _product(plus: Callable, times: Callable, zero: float) -> Any:
    """One strip of the vector that starts at `vectors[start]`, times a tiled matrix."""

    @njit(inline="always")
    def product(vectors: Any, start: int, tiles: Any, column: int) -> Any:
        (edges, rows, weights), offset = tiles, np.uint64(start)
        even = odd = repeat(vectors.dtype.type(zero))  # two sums, so that neither waits for the other
        for pair in range(edges[column // WIDTH], edges[column // WIDTH + 1]):
            at = np.uint64(2 * pair)
            even = plus(even, times(get(weights, 2 * pair * WIDTH), vectors[offset + rows[at]]))
            odd = plus(odd, times(get(weights, (2 * pair + 1) * WIDTH), vectors[offset + rows[at + np.uint64(1)]]))
        return plus(even, odd)

    return product


_sum_of_products, _best_of_sums = _product(operator.add, operator.mul, 0.0), _product(max, operator.add, -np.inf)


@_compiled
def _sum_product(
    emissions: Any, bounds: Any, transitions: Any, log_z: Any, marginals: Any, room: Any, moves: Any
) -> bool:
    """Fills the last four with a `Posterior`'s arrays, unless the scaled arithmetic would come close to underflow."""
    states, forward, ratios = emissions.shape[1], room[0], room[1]
    if not (_exp(emissions, ratios) and _exp(transitions, moves)):  # `ratios` holds them until the way back
        return False
    onwards, back = _tiled(moves, 0.0), _tiled(_transposed(moves), 0.0)
    before, now = 0, states + -states % WIDTH  # the halves of `latest`, which take turns
    latest, inverses = _room(2 * now, np.float64), np.empty(len(emissions))
    zeros, ones = repeat(0.0), repeat(1.0)
    risk = ones * -1.0  # minus the smallest share of a possible state
    for chain in range(len(log_z)):
        first, last = bounds[chain], bounds[chain + 1] - 1
        scale, inverse, log_z[chain] = 1.0, 1.0, 0.0
        for t in range(first, last + 1):
            # Each step is renormalised in the next, after the product, which so need not wait for the division.
            sums, smallest, inverses[t] = zeros, ones * -1e100, inverse
            for offset in range(0, states, WIDTH):
                column = _to_and_fro(offset, states, t)
                arriving = _sum_of_products(latest, before, onwards, column) if t > first else ones
                values = arriving * (load(ratios, t, column, 0.0) * inverse)
                put(latest, now + column, values)
                store(forward, t, column, values)
                sums, smallest = sums + values, max(smallest, (values == 0.0) * -1e100 - values)
            before, now = now, before
            whole = total(sums)
            if whole == 0.0:
                return False
            inverse = 1.0 / whole
            risk, scale = max(smallest * inverse, risk), scale * whole
            if t == last or not 1e-100 < scale < 1e100:  # a logarithm now and then, not at every step
                log_z[chain] += np.log(scale)
                scale = 1.0
        if -largest(risk) < SMALLEST_SCALED_SHARE:
            return False

        for t in range(last, first - 1, -1):
            for offset in range(0, states, WIDTH):
                column = _to_and_fro(offset, states, t)
                onward = _sum_of_products(latest, before, back, column) if t < last else ones * inverse
                values = load(forward, t, column, 0.0)
                ratio = onward * (load(ratios, t, column, 0.0) * inverses[t] * (ones - (values == 0.0)))
                put(latest, now + column, ratio)
                store(ratios, t, column, ratio if t > first else zeros)
                store(marginals, t, column, values * onward)
            before, now = now, before
    return True


@_compiled
def _max_product(emissions: Any, bounds: Any, moves: Any, best: Any, path: Any) -> None:
    states, real, onwards, into = best.shape[1], best.dtype.type, _tiled(moves, -np.inf), _transposed(moves)
    before, now, earliness = _room(states, best.dtype), _room(states, best.dtype), _room(states, best.dtype)
    for state in range(len(earliness)):
        earliness[state] = states - state
    zeros, impossible = repeat(real(0.0)), repeat(real(-np.inf))
    for chain in range(len(bounds) - 1):
        first, last = bounds[chain], bounds[chain + 1] - 1
        for t in range(first, last + 1):
            tops = repeat(real(-1e30))
            for column in range(0, states, WIDTH):
                arriving = _best_of_sums(before, 0, onwards, column) if t > first else zeros
                values = arriving + load(emissions, t, column, -np.inf)
                put(now, column, values)
                tops = max(tops, values)
            top = largest(tops)
            for column in range(0, states, WIDTH):
                values = get(now, column) - top
                put(before, column, values)
                store(best, t, column, values)

        # Finding each predecessor again costs one row; keeping pointers above would cost a row for each state.
        for t in range(last, first - 1, -1):
            tops, ranks = impossible, zeros
            for column in range(0, states, WIDTH):
                values = load(best, t, column, -np.inf) + (load(into, path[t + 1], column, 0.0) if t < last else zeros)
                put(now, column, values)
                tops = max(tops, values)
            top = largest(tops)
            for column in range(0, states, WIDTH):
                ranks = max(ranks, (get(now, column) == top) * get(earliness, column))
            path[t] = (states - int(largest(ranks))) % states


@_compiled
def _count(forward: Any, ratios: Any, weights: Any, moves: Any, counts: Any) -> None:
    """Adds up the weighted outer products of `forward` at one position and `ratios` at the next, tile by tile."""
    edges, rows, tiles = _tiled(moves, 0.0)
    scaled, sums = _room(_RUN * WIDTH, np.float64), _room(len(rows) * WIDTH, np.float64)
    sums[:] = 0.0
    for low in range(0, len(forward) - 1, _RUN):
        run = forward[low : min(low + _RUN, len(forward) - 1)]
        for column in range(0, forward.shape[1], WIDTH):
            for t in range(len(run)):
                put(scaled, t * WIDTH, load(ratios, low + t + 1, column, 0.0) * weights[low + t + 1])
            for tile in range(2 * edges[column // WIDTH], 2 * edges[column // WIDTH + 1], 2):
                even, odd = get(sums, tile * WIDTH), get(sums, (tile + 1) * WIDTH)
                for t in range(len(run)):
                    values = get(scaled, t * WIDTH)
                    even, odd = even + values * run[t, rows[tile]], odd + values * run[t, rows[tile + 1]]
                put(sums, tile * WIDTH, even)
                put(sums, (tile + 1) * WIDTH, odd)
    for strip in range(len(edges) - 1):
        for tile in range(2 * edges[strip + 1] - 1, 2 * edges[strip] - 1, -1):  # the spare tile first: it has row 0
            store(counts, rows[tile], strip * WIDTH, get(sums, tile * WIDTH) * get(tiles, tile * WIDTH))


class _TiledPosterior(Posterior):
    def count_transitions(self, weights: np.ndarray, product: Any = None) -> np.ndarray:
        counts = np.zeros(self.transitions.shape, weights.dtype)
        _count(self.forward, self.ratios, weights, self.transitions, counts)
        return counts


def _forward_backward(emissions: np.ndarray, bounds: np.ndarray, transitions: np.ndarray) -> Posterior | None:
    """In the scaled arithmetic; None if that would come close to underflow."""
    room = np.empty((2, *emissions.shape))  # the allocator keeps one block for the next call, but hands two back
    log_z, moves = np.empty(len(bounds) - 1), np.empty(transitions.shape)
    marginals = np.empty(emissions.shape, emissions.dtype)
    emissions, transitions = np.ascontiguousarray(emissions), np.ascontiguousarray(transitions)
    if not _sum_product(emissions, bounds, transitions, log_z, marginals, room, moves):
        return None
    return _TiledPosterior(log_z, marginals, room[0], room[1], moves, SCALED)


def _viterbi(emissions: np.ndarray, bounds: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    emissions, path = np.ascontiguousarray(emissions), np.empty(len(emissions), np.int64)
    _max_product(emissions, bounds, np.ascontiguousarray(transitions, emissions.dtype), np.empty_like(emissions), path)
    return path


KERNELS = _forward_backward, _viterbi
