"""The order of an epoch, and examples as tensors."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from hf_crf_ner.model.encoding import TextEncoder
from hf_crf_ner.model.scheme import Scheme
from hf_crf_ner.model.windows import pad_batch
from hf_crf_ner.training.arguments import Techniques
from hf_crf_ner.training.augmentation import EntitySwapper, oversample, rarity
from hf_crf_ner.training.examples import UNMARKED, Example


class Epochs(torch.utils.data.Dataset):
    """An epoch's examples in the order they are trained on, which follows from the seed and the epoch alone.

    Examples of like length share an optimizer step, however processes and accumulation divide that step.
    The epochs take `versions` of the training data in turn, each made when it is due; only distillation has several.
    """

    def __init__(
        self,
        versions: Sequence[Callable[[], Sequence[Example]]],
        scheme: Scheme,
        size: int,
        step_size: int,
        techniques: Techniques,
        seed: int,
    ) -> None:
        self._versions, self._step_size, self._seed = versions, step_size, seed
        self._scheme, self._size, self._techniques = scheme, size, techniques
        self._examples, self._swapper = lru_cache(1)(self._version), lru_cache(1)(self._swapper_of)
        most = max(len(self._examples(index)) for index in range(len(versions)))
        self._length = math.ceil(most / step_size) * step_size
        self.tokens_per_step = sum(len(example.ids) for example in self._examples(0)) * step_size / self._length
        self._order: list[Example] = []

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Example:
        return self._order[index]

    def begin(self, epoch: int) -> None:
        random, version = np.random.default_rng([self._seed, epoch]), epoch % len(self._versions)
        share = self._techniques.entity_swap
        examples = self._swapper(version)(share, random) if share else [*self._examples(version)]
        # Empty examples fill the last step. Left to itself, accelerate would repeat real ones.
        examples += [examples[0].part(0, 0)] * (self._length - len(examples))
        lengths = np.array([len(example.ids) for example in examples]) * random.uniform(0.96, 1.04, len(examples))
        steps = lengths.argsort().reshape(-1, self._step_size)
        self._order = [examples[index] for index in random.permutation(steps).ravel().tolist()]

    def _version(self, index: int) -> Sequence[Example]:
        examples, power = self._versions[index](), self._techniques.oversampling
        return oversample(examples, self._scheme, power) if power else examples

    def _swapper_of(self, index: int) -> EntitySwapper:
        return EntitySwapper(self._examples(index), self._scheme, self._size)


class Collator:
    """`hints` has a row for each character of the documents."""

    def __init__(
        self,
        examples: Sequence[Example],
        encoder: TextEncoder,
        scheme: Scheme,
        pad_id: int,
        techniques: Techniques,
        hints: np.ndarray | None = None,
    ) -> None:
        self._specials, self._scheme, self._hints = (encoder.prefix, encoder.suffix, pad_id), scheme, hints
        count = len(scheme.states)
        # Both tables have a row for each painted state, then for UNMARKED and ANY.
        self._weights = scheme.weights(np.append(np.arange(count), [-1, -1]))
        self._weights[UNMARKED, scheme.opens] = math.log(techniques.unlabelled_share)
        self._costs = np.zeros((scheme.chains, count + 2, count), np.float32)
        log_weights = techniques.class_weighting * np.log(rarity(examples, scheme))
        for chain, state in zip(*np.nonzero(scheme.type_of >= 0), strict=True):
            self._costs[chain, state] = log_weights[scheme.type_of[chain, state]] * (np.arange(count) != state)
            self._costs[chain, state, 0] += techniques.recall_margin * scheme.has_outside
        self._has_costs = bool(self._costs.any())

    def __call__(self, examples: Sequence[Example]) -> dict[str, Any]:
        ids, states, starts = map(np.concatenate, zip(*examples, strict=True))
        input_ids, mask, own = pad_batch(ids, np.array([len(example.ids) for example in examples]), *self._specials)
        padded = np.full((*own.shape, self._scheme.chains), -1)
        padded[own] = states
        batch = {"input_ids": input_ids, "attention_mask": mask, "supervision": self._weights[padded]}
        if self._has_costs:
            batch["costs"] = self._costs[np.arange(self._scheme.chains), padded]
        if self._hints is not None:
            batch["hints"] = np.zeros((*own.shape, self._hints.shape[1]), self._hints.dtype)
            batch["hints"][own] = self._hints.take(starts, 0, mode="clip")  # an empty token may start at the end
        return {name: torch.from_numpy(values).flatten(min(2, values.ndim - 1)) for name, values in batch.items()}
