"""The kernels as whole-array steps: plain torch on any device, or numpy, whose steps cost less on a CPU."""

from itertools import pairwise

import numpy as np

from .posterior import Posterior
from .semirings import LOG, MAX, SCALED, SMALLEST_SCALED_SHARE, Array, Semiring, namespace, widen


class _Steps:
    """Positions reordered by time, longest chain first, so that a step is one slice and nothing is padded."""

    def __init__(self, bounds: np.ndarray, like: Array) -> None:
        lengths = np.diff(bounds)
        time = np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths)
        order = np.lexsort((-np.repeat(lengths, lengths), time))
        edges = [0, *np.bincount(time).cumsum().tolist()]
        steps = [slice(low, high) for low, high in pairwise(edges)]
        self.first = steps[0]
        # (the positions that have a successor, their successors)
        self.links = [(slice(last.start, last.start + now.stop - now.start), now) for last, now in pairwise(steps)]
        xp = namespace(like)
        self.order = xp.asarray(order, device=like.device)
        self.restore = xp.asarray(np.argsort(order), device=like.device)


def _sweep(emissions: Array, transitions: Array, steps: _Steps, semiring: Semiring) -> tuple[Array, Array, Array]:
    """Renormalised at every step: the forward values, the weight that arrived at each, and the normalisers."""
    _, _, _, times, divide, total, dot, nearly_zero = semiring
    xp = namespace(emissions)
    forward, arriving, totals = xp.empty_like(emissions), xp.ones_like(emissions), xp.empty_like(emissions[:, 0])
    floor = xp.full_like(totals[0], nearly_zero)
    for last, now in [(None, steps.first), *steps.links]:
        values = emissions[now]
        if last is not None:
            arriving[now] = weights = dot(forward[last], transitions)
            values = times(values, weights)
        totals[now] = step_total = total(values, 1)
        forward[now] = divide(values, xp.maximum(step_total, floor)[:, None])
    return forward, arriving, totals


def _forward_backward(emissions: Array, bounds: np.ndarray, transitions: Array, semiring: Semiring) -> Posterior:
    lift, log, probability, times, divide, _, dot, nearly_zero = semiring
    xp, steps, transitions = namespace(emissions), _Steps(bounds, emissions), lift(widen(transitions))
    forward, arriving, totals = _sweep(lift(widen(emissions[steps.order])), transitions, steps, semiring)

    arriving, backwards = arriving.clip(nearly_zero, None), transitions.T
    ratios = divide(forward, arriving)  # final already where a chain ends
    for last, now in reversed(steps.links):
        ratios[last] = times(ratios[last], dot(ratios[now], backwards))
    marginals = probability(times(ratios, arriving))
    ratios[steps.first] = lift(xp.full_like(totals[0], -np.inf))

    log_totals = log(totals)[steps.restore]
    log_z = xp.stack([log_totals[low:high].sum() for low, high in pairwise(bounds.tolist())])
    restore = steps.restore
    return Posterior(log_z, marginals[restore], forward[restore], ratios[restore], transitions, semiring)


def scaled_forward_backward(emissions: Array, bounds: np.ndarray, transitions: Array) -> Posterior | None:
    """None if the arithmetic came close to underflow."""
    posterior = _forward_backward(emissions, bounds, transitions, SCALED)
    return None if ((posterior.forward > 0) & (posterior.forward < SMALLEST_SCALED_SHARE)).any() else posterior


def log_forward_backward(emissions: Array, bounds: np.ndarray, transitions: Array) -> Posterior:
    return _forward_backward(emissions, bounds, transitions, LOG)


def array_viterbi(emissions: Array, bounds: np.ndarray, transitions: Array) -> Array:
    steps = _Steps(bounds, emissions)
    best, _, _ = _sweep(emissions[steps.order], transitions, steps, MAX)
    path, into = best.argmax(1), transitions.T  # right already where a chain ends
    for last, now in reversed(steps.links):
        path[last] = (best[last] + into[path[now]]).argmax(1)
    return path[steps.restore]
