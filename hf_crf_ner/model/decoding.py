"""Emissions to the best labelling, and exact probabilities for its parts."""

from functools import cached_property

import numpy as np

from .kernels import Transitions, forward_backward, viterbi
from .packed import ends_of
from .posterior import Posterior
from .scheme import Scheme, TokenSpans

_TINY = np.float64(1e-300)  # of this type, so that it widens what it is added to
_LIFT = 1e-3  # of the best label's log-probability over the others, enough to survive a float32 softmax


class Decoded:
    """The Viterbi path for packed `emissions` of [tokens, chains, states], which this takes over.

    `temperature` flattens or sharpens the probabilities and never changes the path.
    """

    def __init__(
        self,
        scheme: Scheme,
        transitions: Transitions,
        emissions: np.ndarray,
        bounds: np.ndarray,
        temperature: float = 1.0,
        compiled: bool = True,
    ) -> None:
        self.scheme, self.between = scheme, transitions.between
        self._temperature, self._compiled = temperature, compiled
        self._length = length = len(emissions)
        self.bounds = np.unique(bounds) if len(bounds) > 2 else bounds  # without the empty texts
        if scheme.chains > 1:  # the chains of all types end to end
            self.bounds = np.append(0, self.bounds[1:] + length * np.arange(scheme.chains)[:, None])
        by_chain = np.ascontiguousarray(emissions.transpose(1, 0, 2)).reshape(-1, len(scheme.states))
        self.emissions = transitions.add_ends(by_chain, *ends_of(self.bounds, len(bounds) == 2))
        self.path = viterbi(self.emissions, self.bounds, self.between, compiled)
        self.spans = scheme.spans(self.path.reshape(scheme.chains, length))

    def posterior_at(self, temperature: float) -> Posterior:
        return forward_backward(self.emissions / temperature, self.bounds, self.between / temperature, self._compiled)

    @cached_property
    def posterior(self) -> Posterior:
        return self.posterior_at(self._temperature)

    def _log_probabilities(self, posterior: Posterior, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Of the path from each `first` position to its `last`: the first state, then each given the one before."""
        alone, pairs = posterior.along(self.path)
        alone, running = np.log(alone + _TINY), np.zeros(len(alone))
        np.add.accumulate(np.log(pairs + _TINY) - alone[:-1], out=running[1:])
        return np.minimum((alone - running)[first] + running[last], 0)

    def scores(self, posterior: Posterior | None = None) -> np.ndarray:
        """The probability of each whole entity in `spans`."""
        first, last, types = self.spans
        if self.scheme.chains > 1:
            shift = self.scheme.chain_of[types] * self._length
            first, last = first + shift, last + shift
        return np.exp(self._log_probabilities(posterior or self.posterior, first, last))

    def log_certainty(self, bounds: np.ndarray) -> np.ndarray:
        """The log-probability of the whole labelling of each text."""
        by_chain = self._log_probabilities(self.posterior, self.bounds[:-1], self.bounds[1:] - 1)
        by_text = np.zeros(len(bounds) - 1)
        by_text[bounds[1:] > bounds[:-1]] = by_chain.reshape(self.scheme.chains, -1).sum(0)
        return by_text

    def label_logits(self) -> np.ndarray:
        """Finite log-marginals of the model's labels, [tokens, labels], whose argmax is the best labelling."""
        scheme, tokens = self.scheme, np.arange(self._length)
        marginals = self.posterior.marginals.reshape(scheme.chains, self._length, -1)
        probabilities = np.zeros((self._length, len(scheme.labels)))
        for chain, state in zip(*np.nonzero(scheme.type_of >= 0), strict=True):
            probabilities[:, scheme.label_of[chain, state]] += marginals[chain, :, state]
        if scheme.has_outside:
            probabilities[:, scheme.label_of[0, 0]] += marginals[:, :, 0].prod(0)
        logits = np.log(probabilities + 1e-30)

        flat = self.spans.select(self.spans.longest_first()) if scheme.chains > 1 else self.spans
        best = self._labels_of(flat)
        chosen = logits[tokens, best]
        logits[tokens, best] = -np.inf
        logits[tokens, best] = np.maximum(chosen, logits.max(1) + _LIFT)
        return logits

    def _labels_of(self, flat: TokenSpans) -> np.ndarray:
        states = self.scheme.paint(flat, self._length)
        chains = states.argmax(1)  # the one that is not outside, if any
        return self.scheme.label_of[chains, states[np.arange(self._length), chains]]
