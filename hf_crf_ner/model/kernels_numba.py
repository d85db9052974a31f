"""The kernels compiled for a CPU. They take sixteen states at a time, and skip the tiles that hold no legal move."""

import operator
from collections.abc import Callable
from functools import lru_cache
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


def _compiled(function: Callable) -> Any:
    try:
        return njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # nowhere to write the cache
        return njit(nogil=True, error_model="numpy")(function)


@lru_cache(maxsize=16)
def _layouts(legal_bits: bytes, states: int) -> tuple[tuple, tuple]:
    """The transition matrix and its transpose, each cut into strips of `WIDTH` columns. A tile is a row of a strip.

    A layout is `edges, rows, cells`. Strip s has the pairs of tiles `edges[s]:edges[s + 1]`; `rows` is [tiles]; and
    `cells` is [tiles * WIDTH], flat indices into the matrix, with its size for no move.
    """
    legal, none = np.unpackbits(np.frombuffer(legal_bits, np.uint8), count=states * states), states * states

    def layout(cells: np.ndarray) -> tuple:
        padded = np.pad(cells, ((0, 1), (0, -states % WIDTH)), constant_values=none)
        strips = padded.reshape(states + 1, -1, WIDTH).swapaxes(0, 1)
        used: Any = (strips < none).any(2)
        used[:, -1] = used.sum(1) % 2  # the spare row makes up a pair
        rows, cells = used.nonzero()[1] % states, strips[used].ravel()
        return np.append(0, used.sum(1).cumsum() // 2), rows.astype(np.uint64), cells.astype(np.uint64)

    cells = np.where(legal, np.arange(none), none).reshape(states, states)
    return layout(cells), layout(cells.T)


def _layouts_of(transitions: np.ndarray) -> tuple[tuple, tuple]:
    return _layouts(np.packbits(transitions != -np.inf).tobytes(), len(transitions))


@_compiled
def _room(size: int, dtype: Any) -> Any:
    """For `size` values and lanes that overhang them. It starts on a cache line, or each load would span two."""
    room = np.zeros(size + 2 * WIDTH, dtype)
    return room[int(64 - room.ctypes.data % np.uint64(64)) // room.itemsize :]


@_compiled
def _tiled(matrix: Any, layout: Any, zero: float) -> Any:
    edges, rows, cells = layout
    flat, weights = matrix.reshape(-1), _room(len(cells), matrix.dtype)
    for at in range(len(cells)):
        weights[at] = flat[cells[at]] if cells[at] < np.uint64(len(flat)) else zero
    return edges, rows, weights


def _product(plus: Callable, times: Callable, zero: float) -> Any:
    """One strip of a vector times a tiled matrix."""

    @njit(inline="always")
    def product(vector: Any, tiles: Any, column: int) -> Any:
        edges, rows, weights = tiles
        even = odd = repeat(vector.dtype.type(zero))  # two sums, so that neither waits for the other
        for pair in range(edges[column // WIDTH], edges[column // WIDTH + 1]):
            at = np.uint64(2 * pair)
            even = plus(even, times(get(weights, 2 * pair * WIDTH), vector[rows[at]]))
            odd = plus(odd, times(get(weights, (2 * pair + 1) * WIDTH), vector[rows[at + np.uint64(1)]]))
        return plus(even, odd)

    return product


_sum_of_products, _best_of_sums = _product(operator.add, operator.mul, 0.0), _product(max, operator.add, -np.inf)


@_compiled
def _sum_product(forward: Any, ratios: Any, marginals: Any, log_z: Any, bounds: Any, moves: Any, layouts: Any) -> bool:
    """`forward` comes in as exp(emissions); the other outputs are only room."""
    states = forward.shape[1]
    onwards, back = _tiled(moves, layouts[0], 0.0), _tiled(moves, layouts[1], 0.0)
    before, now = _room(states, moves.dtype), _room(states, moves.dtype)
    zeros, ones = repeat(0.0), repeat(1.0)
    risk = ones * -1.0  # minus the smallest share of a possible state
    for chain in range(len(log_z)):
        first, last = bounds[chain], bounds[chain + 1] - 1
        scale, inverse, log_z[chain] = 1.0, 1.0, 0.0
        for t in range(first, last + 1):
            sums = zeros
            for column in range(0, states, WIDTH):
                # Renormalised only after the product, which so need not wait for the division.
                arriving = _sum_of_products(before, onwards, column) * inverse if t > first else ones
                values = arriving * load(forward, t, column, 0.0)
                store(ratios, t, column, arriving)  # until the way back
                put(now, column, values)
                sums = sums + values
            whole = total(sums)
            inverse = 1.0 / whole if whole != 0.0 else 0.0
            for column in range(0, states, WIDTH):
                put(before, column, get(now, column))
                shares = get(now, column) * inverse
                store(forward, t, column, shares)
                risk = max(risk, zeros - shares - (shares == 0.0))
            scale *= whole
            if t == last or not 1e-100 < scale < 1e100:  # a logarithm now and then, not at every step
                log_z[chain] += np.log(scale)
                scale = 1.0
        if -largest(risk) < SMALLEST_SCALED_SHARE:
            return False

        for t in range(last, first - 1, -1):
            for column in range(0, states, WIDTH):
                onward = _sum_of_products(before, back, column) if t < last else ones
                shares = load(forward, t, column, 0.0)
                ratio = shares / (load(ratios, t, column, 0.0) + 1e-300) * onward
                put(now, column, ratio)
                store(ratios, t, column, ratio if t > first else zeros)
                store(marginals, t, column, shares * onward)
            for column in range(0, states, WIDTH):
                put(before, column, get(now, column))
    return True


@_compiled
def _max_product(emissions: Any, best: Any, path: Any, bounds: Any, moves: Any, layout: Any) -> None:
    states, real, onwards = best.shape[1], best.dtype.type, _tiled(moves, layout, -np.inf)
    before, now, earliness = _room(states, best.dtype), _room(states, best.dtype), _room(states, best.dtype)
    into = np.zeros((states + 1, states), best.dtype)
    for state in range(states):
        earliness[state] = states - state
        for source in range(states):
            into[state, source] = moves[source, state]
    zeros, impossible = repeat(real(0.0)), repeat(real(-np.inf))
    for chain in range(len(bounds) - 1):
        first, last = bounds[chain], bounds[chain + 1] - 1
        for t in range(first, last + 1):
            tops = repeat(real(-1e30))
            for column in range(0, states, WIDTH):
                arriving = _best_of_sums(before, onwards, column) if t > first else zeros
                values = arriving + load(emissions, t, column, -np.inf)
                put(now, column, values)
                tops = max(tops, values)
            top = largest(tops)
            for column in range(0, states, WIDTH):
                values = get(now, column) - top
                put(before, column, values)
                store(best, t, column, values)

        # Finding each predecessor again costs one row; keeping pointers above would cost a row for each state.
        following = states  # the extra row of `into`, all zeros
        for t in range(last, first - 1, -1):
            tops, ranks = impossible, zeros
            for column in range(0, states, WIDTH):
                values = load(best, t, column, -np.inf) + load(into, following, column, 0.0)
                put(now, column, values)
                tops = max(tops, values)
            top = largest(tops)
            for column in range(0, states, WIDTH):
                ranks = max(ranks, (get(now, column) == top) * get(earliness, column))
            path[t] = following = (states - int(largest(ranks))) % states


@_compiled
def _count(forward: Any, ratios: Any, weights: Any, layout: Any, moves: Any, counts: Any) -> None:
    """Adds up the weighted outer products of `forward` at one position and `ratios` at the next, tile by tile."""
    edges, rows, cells = layout
    scaled, sums = _room(_RUN * WIDTH, ratios.dtype), _room(len(cells), ratios.dtype)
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
    for at in range(len(cells)):
        if cells[at] < np.uint64(len(moves)):
            counts[cells[at]] = sums[at] * moves[cells[at]]


class _TiledPosterior(Posterior):
    layout: tuple

    def count_transitions(self, weights: np.ndarray, product: Any = None) -> np.ndarray:
        counts = np.zeros(self.transitions.shape)
        _count(self.forward, self.ratios, weights, self.layout, self.transitions.ravel(), counts.ravel())
        return counts


@_compiled
def _widen(logs: Any, wide: Any) -> bool:
    """Copies `logs`, and tells whether the scaled arithmetic can take them."""
    has_extreme, flat, wide = False, logs.reshape(-1), wide.reshape(-1)
    for at in range(len(flat)):
        wide[at] = log = flat[at]
        has_extreme |= (abs(log) > LARGEST_SCALED_LOG_WEIGHT) & (log != -np.inf)
    return not has_extreme


@_compiled
def _exp_in_place(moves: Any) -> None:
    """numpy's is slow on -inf, which most moves are."""
    flat = moves.reshape(-1)
    for at in range(len(flat)):
        flat[at] = 0.0 if flat[at] == -np.inf else np.exp(flat[at])


def _forward_backward(emissions: np.ndarray, bounds: np.ndarray, transitions: np.ndarray) -> Posterior | None:
    """In the scaled arithmetic; None if that would come close to underflow."""
    room = np.empty((2, *emissions.shape))  # the allocator keeps one block for the next call, but hands two back
    forward, ratios, weights = room[0], room[1], np.empty(transitions.shape)
    if not (_widen(np.ascontiguousarray(emissions), forward) and _widen(np.ascontiguousarray(transitions), weights)):
        return None
    np.exp(forward, forward)
    _exp_in_place(weights)
    marginals, log_z = np.empty(forward.shape, emissions.dtype), np.empty(len(bounds) - 1)
    layouts = _layouts_of(transitions)
    if not _sum_product(forward, ratios, marginals, log_z, bounds, weights, layouts):
        return None
    posterior = _TiledPosterior(log_z, marginals, forward, ratios, weights, SCALED)
    posterior.layout = layouts[0]
    return posterior


def _viterbi(emissions: np.ndarray, bounds: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    emissions, path = np.ascontiguousarray(emissions), np.empty(len(emissions), np.int64)
    moves = np.ascontiguousarray(transitions, emissions.dtype)
    _max_product(emissions, np.empty_like(emissions), path, bounds, moves, _layouts_of(transitions)[0])
    return path


KERNELS = _forward_backward, _viterbi
