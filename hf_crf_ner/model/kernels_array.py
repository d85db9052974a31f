"""The kernels as whole-array steps: plain torch on any device, or numpy, whose steps cost less on a CPU."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from .posterior import Posterior
from .semirings import LOG, MAX, SCALED, SMALLEST_SCALED_SHARE, Array, Semiring, namespace, widen


class _Steps:
    """Positions reordered by time, longest chain first, so that a step is one slice and nothing is padded."""

    def __init__(self, bounds: np.ndarray, like: Array) -> None:
        lengths = bounds[1:] - bounds[:-1]
        time = np.arange(bounds[-1]) - bounds[:-1].repeat(lengths)
        sizes = np.bincount(time)
        restore = (sizes.cumsum() - sizes)[time] + (-lengths).argsort().argsort().repeat(lengths)
        order = np.empty_like(restore)
        order[restore] = np.arange(len(restore))
        self.order, self.restore = (namespace(like).asarray(index, device=like.device) for index in (order, restore))
        ends, self.sizes = sizes.cumsum().tolist(), sizes.tolist()
        self.steps = list(map(slice, [0, *ends], ends))

    def backwards(self) -> Iterator[tuple[slice, slice]]:
        """From the end: the positions that have a successor, and their successors."""
        for index in range(len(self.steps) - 1, 0, -1):
            start = self.steps[index - 1].start
            yield slice(start, start + self.sizes[index]), self.steps[index]


def _sweep(emissions: Array, transitions: Array, steps: _Steps, semiring: Semiring) -> tuple[list[Array], ...]:
    """For each step: the forward values, renormalised; the weight that arrived at them; and their normalisers."""
    _, _, _, times, divide, total, dot, _ = semiring
    forward, arriving, totals = [], [], []
    values = emissions[steps.steps[0]]
    weights = namespace(emissions).ones_like(values)  # a stand-in, since nothing arrives at the first step
    for now, size in zip(steps.steps, steps.sizes, strict=True):
        if now.start:
            weights = dot(values[:size], transitions)
            values = times(emissions[now], weights)
        normaliser = total(values)
        values = divide(values, normaliser)
        forward.append(values)
        arriving.append(weights)
        totals.append(normaliser)
    return forward, arriving, totals


def _forward_backward(emissions: Array, bounds: np.ndarray, transitions: Array, semiring: Semiring) -> Posterior:
    lift, log, probability, times, divide, _, dot, nearly_zero = semiring
    xp, steps, transitions = namespace(emissions), _Steps(bounds, emissions), lift(widen(transitions))
    swept = _sweep(lift(widen(emissions[steps.order])), transitions, steps, semiring)
    forward, arriving, totals = map(xp.concatenate, swept)

    arriving, backwards = arriving.clip(nearly_zero, None), transitions.T
    ratios = divide(forward, arriving)  # final already where a chain ends
    for last, now in steps.backwards():
        ratios[last] = times(ratios[last], dot(ratios[now], backwards))
    marginals = probability(times(ratios, arriving))
    zero = 0.0 if semiring is SCALED else -np.inf
    ratios[steps.steps[0]] = zero

    restore = steps.restore
    log_z = sum_chains(log(xp.where(totals > nearly_zero, totals, zero))[restore, 0], bounds)
    return Posterior(log_z, marginals[restore], forward[restore], ratios[restore], transitions, semiring)


def sum_chains(values: Array, bounds: np.ndarray) -> Array:
    if isinstance(values, np.ndarray):
        return np.add.reduceat(values, bounds[:-1])
    chains = namespace(values).asarray(np.arange(len(bounds) - 1).repeat(np.diff(bounds)), device=values.device)
    return values.new_zeros(len(bounds) - 1).index_add_(0, chains, values)


def scaled_forward_backward(emissions: Array, bounds: np.ndarray, transitions: Array) -> Posterior | None:
    """None if the arithmetic came close to underflow."""
    posterior = _forward_backward(emissions, bounds, transitions, SCALED)
    return None if ((posterior.forward > 0) & (posterior.forward < SMALLEST_SCALED_SHARE)).any() else posterior


def log_forward_backward(emissions: Array, bounds: np.ndarray, transitions: Array) -> Posterior:
    return _forward_backward(emissions, bounds, transitions, LOG)


def array_viterbi(emissions: Array, bounds: np.ndarray, transitions: Array) -> Array:
    steps = _Steps(bounds, emissions)
    best = namespace(emissions).concatenate(_sweep(emissions[steps.order], transitions, steps, MAX)[0])
    path, into = best.argmax(1), transitions.T  # right already where a chain ends
    rows_of = partial(into.copy().take, axis=0) if isinstance(into, np.ndarray) else into.__getitem__
    for last, now in steps.backwards():
        path[last] = (best[last] + rows_of(path[now])).argmax(1)
    return path[steps.restore]
