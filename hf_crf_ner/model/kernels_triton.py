"""The two kernels fused for a GPU: one launch each, with a program for each row and the loop over time inside it.

They read a padded batch and its mask as they are, so the host never waits. One more state, the edge, stands before
and after every chain: the start and end weights are its transitions, and an empty chain goes from edge to edge.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

try:  # a model from the Hub runs without triton
    import triton
    import triton.language as tl
except ImportError as error:
    raise ImportError("the fused kernels need triton") from error


def _kernel(function: Callable) -> Any:
    """Compiled once for all lengths."""
    return triton.jit(function, do_not_specialize=["length", "states"])


@triton.jit
def _possible(weights: tl.tensor) -> tl.tensor:
    """What to subtract in place of `weights`, so that an impossible state stays impossible and not NaN."""
    return tl.where(weights == float("-inf"), 0.0, weights)


@triton.jit
def _load_moves(
    start: tl.tensor, between: tl.tensor, end: tl.tensor, penalties: tl.tensor, states: tl.tensor, block: tl.constexpr
) -> tl.tensor:
    """[before, after], with the edge as state number `states`. `penalties` has that shape already."""
    before, after = tl.arange(0, block)[:, None], tl.arange(0, block)[None, :]
    moves = tl.load(penalties + before * block + after)
    moves += tl.load(between + before * states + after, (before < states) & (after < states), 0.0)
    moves += tl.load(start + after + 0 * before, (before == states) & (after < states), 0.0)
    return moves + tl.load(end + before + 0 * after, (before < states) & (after == states), 0.0)


@triton.jit
def _load_step(
    emissions: tl.tensor, mask: tl.tensor, t: tl.tensor, length: tl.tensor, states: tl.tensor, block: tl.constexpr
) -> tuple:
    """Whether step `t` of this row counts, and its emissions. Step `length` is the edge."""
    position, state, is_inside = tl.program_id(0).to(tl.int64) * length + t, tl.arange(0, block), t < length
    emitted = tl.load(emissions + position * states + state, is_inside & (state < states), float("-inf"))
    return tl.load(mask + position, is_inside, 1) != 0, tl.where((t == length) & (state == states), 0.0, emitted)


@triton.jit
def _arrive(logs: tl.tensor, moves: tl.tensor) -> tuple:
    """exp(logs[before] + moves[before, after]), as [before, after] shares of the log-weight `top[after]`.

    `logs` is float64, which most GPUs are slow at, so it enters the matrix as a sum of two narrower numbers.
    """
    high = logs.to(moves.dtype)
    low = (_possible(logs) - _possible(high)).to(moves.dtype)
    top = tl.max(high[:, None] + moves, 0)
    below_top = high[:, None] - _possible(top)[None, :] + moves + low[:, None]
    return tl.exp(tl.where(below_top > 30, 30.0, below_top)), top  # weights such as -1e30 round by more than that


@triton.jit
def _nonzero(totals: tl.tensor) -> tl.tensor:
    return tl.where(totals == 0, 1.0, totals)


@_kernel
def sum_product(
    emissions: tl.tensor,
    mask: tl.tensor,
    start: tl.tensor,
    between: tl.tensor,
    end: tl.tensor,
    penalties: tl.tensor,
    log_z: tl.tensor,  # [rows]
    marginals: tl.tensor,  # like the emissions
    counts: tl.tensor,  # [rows, states + 2, states]: the expected uses of `start`, of each row of `between`, of `end`
    history: tl.tensor,  # room: [rows, length + 1, block]
    length: tl.tensor,
    states: tl.tensor,
    block: tl.constexpr,
) -> None:
    row, state = tl.program_id(0).to(tl.int64), tl.arange(0, block)
    moves = _load_moves(start, between, end, penalties, states, block).to(marginals.dtype.element_ty)
    history += row * (length + 1) * block
    logs, log_total, t = tl.where(state == states, 0.0, float("-inf")).to(tl.float64), tl.zeros([], tl.float64), 0
    while t <= length:
        counted, emitted = _load_step(emissions, mask, t, length, states, block)
        tl.store(history + t * block + state, logs)
        shares, top = _arrive(logs, moves)
        onward = emitted.to(tl.float64) + top.to(tl.float64) + tl.log(_nonzero(tl.sum(shares, 0))).to(tl.float64)
        best = tl.max(onward, 0)
        logs = tl.where(counted, onward - _possible(best), logs)
        log_total += tl.where(counted, best, 0.0)
        t += 1
    tl.store(log_z + row, log_total + tl.sum(tl.where(logs == logs, 0.0, logs), 0))  # a maximum may skip a NaN

    # The way back needs no logarithms: it shares out each state's marginal among the states before it.
    tl.debug_barrier()  # a thread may now read what another wrote
    marginal, used = (state == states).to(moves.dtype), tl.zeros([block, block], moves.dtype)
    while t > 0:
        t -= 1
        counted, _ = _load_step(emissions, mask, t, length, states, block)
        shares, _ = _arrive(tl.load(history + t * block + state), moves)
        present = tl.where(counted, marginal, 0.0)
        tl.store(marginals + (row * length + t) * states + state, present, (t < length) & (state < states))
        pairs = shares * (present / _nonzero(tl.sum(shares, 0)))[None, :]
        used += pairs
        earlier = tl.sum(pairs, 1)
        marginal = tl.where(counted, earlier / _nonzero(tl.sum(earlier, 0)), marginal)  # so rounding does not add up

    before, after = state[:, None], state[None, :]
    cell = tl.where(
        before == states, after, states + tl.where(after == states, states * states + before, before * states + after)
    )
    is_move = (before <= states) & (after <= states) & (before + after < 2 * states)
    tl.store(counts + row * (states + 2) * states + cell, used, is_move)


@_kernel
def max_product(
    emissions: tl.tensor,
    mask: tl.tensor,
    start: tl.tensor,
    between: tl.tensor,
    end: tl.tensor,
    penalties: tl.tensor,
    path: tl.tensor,  # [rows, length]
    fill: tl.constexpr,  # for masked positions
    pointers: tl.tensor,  # room: [rows, length + 1, block]
    length: tl.tensor,
    states: tl.tensor,
    block: tl.constexpr,
) -> None:
    row, state = tl.program_id(0).to(tl.int64), tl.arange(0, block)
    moves = _load_moves(start, between, end, penalties, states, block)
    pointers += row * (length + 1) * block
    best, t = tl.where(state == states, 0.0, float("-inf")).to(moves.dtype), 0
    while t <= length:
        counted, emitted = _load_step(emissions, mask, t, length, states, block)
        arriving, before = tl.max(best[:, None] + moves, 0, return_indices=True)
        tl.store(pointers + t * block + state, tl.where(counted, before, state).to(tl.uint8))
        onward = arriving + emitted.to(moves.dtype)
        best = tl.where(counted, onward - _possible(tl.max(onward, 0)), best)
        t += 1

    tl.debug_barrier()
    choice, t = states, length
    while t > 0:
        choice = tl.load(pointers + t * block + choice).to(tl.int32)
        t -= 1
        counted, _ = _load_step(emissions, mask, t, length, states, block)
        tl.store(
            path + row * length + t, tl.where(counted, tl.minimum(choice, states - 1), fill)
        )  # NaNs point anywhere
