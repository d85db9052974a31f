"""The kernels as whole-array steps: plain torch on any device, or numpy, whose steps cost less on a CPU."""

from functools import partial
from itertools import pairwise

import numpy as np

from .posterior import Posterior
from .semirings import LOG, MAX, SCALED, SMALLEST_SCALED_SHARE, Array, Semiring, can_scale, namespace, widen

_RENORMALISE_EVERY = 8  # steps of Viterbi, which is enough once each position's best emission is zero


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

    def pairs(self) -> list[tuple[slice, slice]]:
        """For each step but the first: the positions before it that have a successor, and the step."""
        return [(slice(last.start, last.start + now.stop - now.start), now) for last, now in pairwise(self.steps)]


def _sweep(emissions: Array, transitions: Array, steps: _Steps, semiring: Semiring) -> tuple[list[Array], ...]:
    """For each step: the forward values, renormalised; the weight that arrived at them; and their normalisers."""
    _, _, _, times, divide, total, dot_with, _ = semiring
    dot = dot_with(transitions, steps.sizes[0])
    forward, arriving, totals = [], [], []
    values = emissions[steps.steps[0]]
    weights = namespace(emissions).ones_like(values)  # a stand-in, since nothing arrives at the first step
    for now, size in zip(steps.steps, steps.sizes, strict=True):
        if now.start:
            weights = dot(values[:size])
            values = times(emissions[now], weights)
        normaliser = total(values)
        values = divide(values, normaliser)
        forward.append(values)
        arriving.append(weights)
        totals.append(normaliser)
    return forward, arriving, totals


def _forward_backward(emissions: Array, bounds: np.ndarray, transitions: Array, semiring: Semiring) -> Posterior:
    lift, log, probability, times, divide, _, dot_with, nearly_zero = semiring
    xp, steps, transitions = namespace(emissions), _Steps(bounds, emissions), lift(widen(transitions))
    swept = _sweep(lift(widen(emissions[steps.order])), transitions, steps, semiring)
    forward, arriving, totals = map(xp.concatenate, swept)

    arriving, dot = arriving.clip(nearly_zero, None), dot_with(transitions.T, steps.sizes[0])
    ratios = divide(forward, arriving)  # final already where a chain ends
    for last, now in reversed(steps.pairs()):
        ratios[last] = times(ratios[last], dot(ratios[now]))
    marginals = probability(times(ratios, arriving))
    zero = 0.0 if semiring is SCALED else -np.inf
    ratios[steps.steps[0]] = zero

    restore = steps.restore
    log_z = _sum_chains(log(xp.where(totals > nearly_zero, totals, zero))[restore, 0], bounds)
    return Posterior(log_z, marginals[restore], forward[restore], ratios[restore], transitions, semiring)


def _sum_chains(values: Array, bounds: np.ndarray) -> Array:
    if isinstance(values, np.ndarray):
        return np.add.reduceat(values, bounds[:-1])
    chains = namespace(values).asarray(np.arange(len(bounds) - 1).repeat(np.diff(bounds)), device=values.device)
    return values.new_zeros(len(bounds) - 1).index_add_(0, chains, values)


def scaled_forward_backward(emissions: Array, bounds: np.ndarray, transitions: Array) -> Posterior | None:
    """None if the arithmetic would come close to underflow."""
    if not (can_scale(emissions) and can_scale(transitions)):
        return None
    posterior = _forward_backward(emissions, bounds, transitions, SCALED)
    return None if ((posterior.forward > 0) & (posterior.forward < SMALLEST_SCALED_SHARE)).any() else posterior


def log_forward_backward(emissions: Array, bounds: np.ndarray, transitions: Array) -> Posterior:
    return _forward_backward(emissions, bounds, transitions, LOG)


def _lone_viterbi(emissions: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """One chain is too little for numpy to work on, so the fewest calls win: those that keep pointers."""
    states, best, pointers = len(transitions), emissions - MAX.total(emissions), np.empty(emissions.shape, np.intp)
    into, rows = transitions.T.copy(), np.arange(states) * states
    for index, (last, now, before) in enumerate(zip(best[:, None], best[1:], pointers[1:], strict=False), 1):
        pairs = last.repeat(states, 0)
        pairs += into
        now += pairs.take(pairs.argmax(1, before) + rows)
        if index % _RENORMALISE_EVERY == 0:
            now -= max(now.item(now.argmax()), MAX.nearly_zero)
    path = [best[-1].argmax()]
    for time in range(len(best) - 1, 0, -1):
        path.append(pointers.item(time, path[-1]))
    return np.array(path[::-1])


@np.errstate(over="ignore")  # two huge penalties may add up to -inf
def array_viterbi(emissions: Array, bounds: np.ndarray, transitions: Array) -> Array:
    if (in_numpy := isinstance(emissions, np.ndarray)) and len(bounds) == 2:
        return _lone_viterbi(emissions, transitions)
    steps = _Steps(bounds, emissions)
    best, dot, pairs = emissions[steps.order], MAX.dot_with(transitions, steps.sizes[0]), steps.pairs()
    best -= MAX.total(best)
    for index, (last, now) in enumerate(pairs, 1):
        values = best[now]
        values += dot(best[last])
        if index % _RENORMALISE_EVERY == 0:
            values -= MAX.total(values)
    path, into = best.argmax(1), transitions.T  # right already where a chain ends
    rows_of = partial(into.copy().take, axis=0) if in_numpy else into.__getitem__
    for last, now in reversed(pairs):
        path[last] = (best[last] + rows_of(path[now])).argmax(1)
    return path[steps.restore]
