"""The kernels fused for a GPU: one launch each, with a program for each chain and the loop over time inside it.

They work in log space, so no weight is too extreme and the host never has to look at a result.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .posterior import Posterior
from .semirings import LOG, Array, namespace

try:  # a model from the Hub runs without triton
    import triton
    import triton.language as tl
except ImportError:
    triton = tl = None

_WARPS = {16: 1, 32: 2, 64: 8, 128: 16}  # by padded state count: a program holds the whole transition matrix
MAX_STATES = max(_WARPS)


def _jit(function: Callable) -> Any:
    return function if triton is None else triton.jit(function)


@_jit
def _possible(weights: tl.tensor) -> tl.tensor:
    """What to subtract in place of `weights`, so that an impossible state stays impossible and not NaN."""
    return tl.where(weights == float("-inf"), 0.0, weights)


@_jit
def _logsumexp(values: tl.tensor, axis: tl.constexpr, precision: tl.constexpr) -> tl.tensor:
    """Of float64 values. Less their maximum they are small, so the costly exponentials need only `precision`."""
    top = tl.max(values, axis)
    total = tl.sum(tl.exp((values - tl.expand_dims(_possible(top), axis)).to(precision)), axis)
    return top + tl.log(tl.where(total == 0, 1.0, total)).to(tl.float64)


@_jit
def _load_chain(bounds: tl.tensor, transitions: tl.tensor, states: tl.tensor, block: tl.constexpr) -> tuple:
    """This program's first and last position, and the states and transitions, padded with impossible ones."""
    chain, state = tl.program_id(0), tl.arange(0, block)
    real = state < states
    moves = tl.load(
        transitions + state[:, None] * states + state[None, :], real[:, None] & real[None, :], float("-inf")
    )
    return tl.load(bounds + chain), tl.load(bounds + chain + 1) - 1, state, real, moves


@_jit
def _sum_product(
    emissions: tl.tensor,
    transitions: tl.tensor,
    log_z: tl.tensor,
    marginals: tl.tensor,
    forward: tl.tensor,
    ratios: tl.tensor,
    arrivals: tl.tensor,
    bounds: tl.tensor,
    states: tl.tensor,
    block: tl.constexpr,
) -> None:
    first, last, state, real, moves = _load_chain(bounds, transitions, states, block)
    precision: tl.constexpr = emissions.dtype.element_ty
    arriving, log_total, t = tl.zeros([block], tl.float64), tl.zeros([], tl.float64), first
    while t <= last:
        row = t * states + state
        values = tl.load(emissions + row, real, float("-inf")).to(tl.float64) + arriving
        total = _logsumexp(values, 0, tl.float64)
        values -= _possible(total)
        log_total += total
        tl.store(forward + row, values, real)
        tl.store(arrivals + row, _possible(arriving), real)
        arriving = _logsumexp(values[:, None] + moves.to(tl.float64), 0, precision)
        t += 1
    tl.store(log_z + tl.program_id(0), log_total)

    tl.debug_barrier()  # a thread may now read what another wrote
    leaving, t = tl.zeros([block], tl.float64), last
    while t >= first:
        row = t * states + state
        values = tl.load(forward + row, real, float("-inf")) + leaving
        values -= _possible(_logsumexp(values, 0, tl.float64))  # so that rounding does not add up along the chain
        tl.store(marginals + row, tl.exp(values), real)
        values -= tl.load(arrivals + row, real, 0.0)
        tl.store(ratios + row, tl.where(t > first, values, float("-inf")), real)
        leaving = _logsumexp(moves.to(tl.float64) + values[None, :], 1, precision)
        t -= 1


@_jit
def _max_product(
    emissions: tl.tensor,
    transitions: tl.tensor,
    path: tl.tensor,
    pointers: tl.tensor,
    bounds: tl.tensor,
    states: tl.tensor,
    block: tl.constexpr,
) -> None:
    first, last, state, real, moves = _load_chain(bounds, transitions, states, block)
    best, t = tl.load(emissions + first * states + state, real, float("-inf")), first + 1
    while t <= last:
        row = t * states + state
        best -= _possible(tl.max(best, 0))
        arriving, before = tl.max(best[:, None] + moves, 0, return_indices=True)
        tl.store(pointers + row, before.to(tl.uint8), real)
        best = arriving + tl.load(emissions + row, real, float("-inf"))
        t += 1

    tl.debug_barrier()
    choice, t = tl.argmax(best, 0), last
    while t >= first:
        choice = tl.minimum(choice, states - 1)  # among NaNs a padding state can win
        tl.store(path + t, choice.to(tl.int64))
        choice = tl.load(pointers + t * states + choice, t > first, 0).to(tl.int32)
        t -= 1


def _launch(kernel: Any, emissions: Array, bounds: np.ndarray, transitions: Array, *outputs: Array) -> None:
    torch, states = namespace(emissions), len(transitions)
    block = min(size for size in _WARPS if size >= states)
    inputs = emissions.contiguous(), transitions.to(emissions.dtype).contiguous()
    edges = torch.from_numpy(bounds.astype(np.int64)).to(emissions.device, non_blocking=True)
    with torch.cuda.device_of(emissions):  # triton launches on the current GPU, wherever the tensors are
        kernel[(len(bounds) - 1,)](*inputs, *outputs, edges, states, block, num_warps=_WARPS[block])


def triton_forward_backward(emissions: Array, bounds: np.ndarray, transitions: Array) -> Posterior:
    wide = transitions.double()
    log_z = wide.new_empty(len(bounds) - 1)
    marginals, forward, ratios, arrivals = (wide.new_empty(emissions.shape) for _ in range(4))
    _launch(_sum_product, emissions, bounds, transitions, log_z, marginals, forward, ratios, arrivals)
    return Posterior(log_z, marginals, forward, ratios, wide, LOG)


def triton_viterbi(emissions: Array, bounds: np.ndarray, transitions: Array) -> Array:
    torch = namespace(emissions)
    path = emissions.new_empty(len(emissions), dtype=torch.int64)
    _launch(_max_product, emissions, bounds, transitions, path, emissions.new_empty(emissions.shape, dtype=torch.uint8))
    return path


KERNELS = None if triton is None else (triton_forward_backward, triton_viterbi)
