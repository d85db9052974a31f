"""More from the same labels: repeating examples of rare types, and swapping entities of one type."""

from collections.abc import Sequence

import numpy as np

from hf_crf_ner.model.scheme import Scheme
from hf_crf_ner.training.examples import Example

MAX_RARITY = 100.0  # so that one stray label cannot take over


def rarity(examples: Sequence[Example], scheme: Scheme) -> np.ndarray:
    """For each type, how many times as frequent the commonest type is."""
    types = scheme.spans(np.concatenate([example.states for example in examples]).T).type
    counts = np.bincount(types, minlength=len(scheme.types)).clip(1)
    return (counts.max() / counts).clip(None, MAX_RARITY)


def oversample(examples: Sequence[Example], scheme: Scheme, power: float) -> list[Example]:
    """Each example `rarity ** power` times, by its rarest type."""
    repeats = np.rint(rarity(examples, scheme) ** power).astype(int)
    return [example for example in examples for _ in range(repeats[example.spans(scheme).type].max(initial=1))]


class EntitySwapper:
    """Replaces entities with others of their type. Entities that overlap another stay, and are not lent."""

    def __init__(self, examples: Sequence[Example], scheme: Scheme, size: int) -> None:
        self._examples, self._size = examples, size
        self._sites: list[list[tuple[int, int, int]]] = []
        self._mentions: list[list[Example]] = [[] for _ in scheme.types]
        for example in examples:
            spans = example.spans(scheme)
            depth = np.bincount(spans.positions()[0], minlength=len(example.ids))
            found = sorted(zip(spans.first.tolist(), (spans.last + 1).tolist(), spans.type.tolist(), strict=True))
            self._sites.append([site for site in found if scheme.chains == 1 or depth[site[0] : site[1]].max() == 1])
            for start, end, type_id in self._sites[-1]:
                self._mentions[type_id].append(example.part(start, end))

    def __call__(self, share: float, random: np.random.Generator) -> list[Example]:
        """The examples, with each entity swapped with probability `share`."""
        return [self._swap(*pair, share, random) for pair in zip(self._examples, self._sites, strict=True)]

    def _swap(self, example: Example, sites: list, share: float, random: np.random.Generator) -> Example:
        parts, done = [], 0
        for start, end, type_id in sites:
            if random.random() < share:
                mentions = self._mentions[type_id]
                parts.append(example.part(done, start))
                parts.append(mentions[int(random.random() * len(mentions))])
                done = end
        if not parts:
            return example
        parts.append(example.part(done))
        swapped = Example(*map(np.concatenate, zip(*parts, strict=True)))
        return swapped if len(swapped.ids) <= self._size else example
