"""The one way from texts to entities, given a function from token ids to emissions."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from .decoding import Decoded
from .encoding import TextEncoder, Tokens, trim_spaces
from .entity import Entity
from .kernels import Transitions
from .rules import Rule, Rules
from .scheme import Scheme
from .windows import Emit, Windows

MAX_TEXT_CHARACTERS = 20_000_000
CHUNK_CHARACTERS = 50_000  # tagged together: enough to fill batches of like lengths, and memory stays flat
_SHORT = 2_000  # tokens that numpy decodes sooner than numba starts
_STRATEGIES = ("simple", "first", "average", "max", "none")

Item = TypeVar("Item")


def chunks(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Runs of about `CHUNK_CHARACTERS`, read as they are needed."""
    chunk, total = [], 0
    for item in items:
        chunk.append(item)
        total += size(item) + 4  # so that empty texts count too
        if total >= CHUNK_CHARACTERS:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


def _checked_length(text: str) -> int:
    if not isinstance(text, str):
        raise ValueError(f"expected each text to be a string, got {type(text).__name__}")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"a text has {len(text):,} characters and the limit is {MAX_TEXT_CHARACTERS:,}; split it")
    return len(text)


class Tagger:
    """Thread-safe if `emit` is. The arguments after `*` are the options of the pipeline."""

    _has_run = False

    def __init__(
        self,
        emit: Emit,
        transitions: Callable[[], Transitions],
        encoder: TextEncoder,
        scheme: Scheme,
        pad_id: int,
        max_length: int,
        temperature: float,
        default_batch_tokens: int,
        *,
        batch_tokens: int | None = None,
        threshold: float = 0.0,
        dictionary: Mapping[str, Rule] | None = None,
        patterns: Mapping[str, Rule] | None = None,
        aggregation_strategy: str | None = None,
        ignore_labels: Sequence[str] | None = None,
    ) -> None:
        strategy = str(getattr(aggregation_strategy, "value", aggregation_strategy) or "simple").lower()
        if strategy not in _STRATEGIES:
            raise ValueError(f"expected an aggregation_strategy among {', '.join(_STRATEGIES)}, got {strategy!r}")
        if not 0 <= threshold <= 1:
            raise ValueError(f"expected a threshold from 0 to 1, got {threshold}")
        self.scheme, self._encoder, self._transitions, self._temperature = scheme, encoder, transitions, temperature
        self._windows = Windows(emit, encoder.prefix, encoder.suffix, pad_id, max_length)
        self._batch_tokens, self._threshold, self._by_token = (
            batch_tokens or default_batch_tokens,
            threshold,
            strategy == "none",
        )
        self._rules = Rules(scheme, dictionary or {}, patterns or {}) if dictionary or patterns else None
        self._ignored = {"O"} if ignore_labels is None else set(ignore_labels)

    def __call__(self, texts: Iterable[str]) -> Iterator[list[dict[str, Any]]]:
        """The pipeline's rows for each text, in order."""
        for chunk in chunks(texts, _checked_length):
            yield from (self._token_rows if self._by_token else self._entity_rows)(chunk)

    def entities(self, texts: Iterable[str]) -> Iterator[list[Entity]]:
        """The entities of each text, in order."""
        for chunk in chunks(texts, _checked_length):
            yield from self._by_text(*self.decode(chunk), lambda _, *fields: Entity(*fields))

    def entities_with_certainty(self, texts: Iterable[str]) -> Iterator[tuple[list[Entity], float]]:
        """`entities`, each with the log-probability that the text's whole labelling is right."""
        for chunk in chunks(texts, _checked_length):
            tokens, decoded = self.decode(chunk)
            certainty = decoded.log_certainty(tokens.bounds) if decoded else np.zeros(len(chunk))
            entities = self._by_text(tokens, decoded, lambda _, *fields: Entity(*fields))
            yield from zip(entities, certainty.tolist(), strict=True)

    def decode(self, texts: Sequence[str], emissions: np.ndarray | None = None) -> tuple[Tokens, Decoded | None]:
        """One chunk's tokens and, if there are any, their labelling. `emissions` are theirs, if known already."""
        scheme, tokens = self.scheme, self._encoder(texts)
        if not len(tokens.ids):
            return tokens, None
        if emissions is None:
            width = scheme.chains * len(scheme.states)
            emissions = self._windows.emissions(tokens.ids, tokens.bounds, width, self._batch_tokens)
        emissions = emissions.reshape(len(emissions), scheme.chains, -1)
        if np.count_nonzero(np.isfinite(emissions)) < emissions.size:
            raise ValueError("the model's output is not finite: its weights are damaged, or training diverged")
        if scheme.has_outside and np.count_nonzero(tokens.can_open & tokens.can_close) < len(emissions):
            emissions[~tokens.can_open] += scheme.never_opening
            emissions[~tokens.can_close] += scheme.never_closing
        if self._rules:
            self._rules.apply(texts, tokens, emissions)
        # A process that tags one short text need not wait for numba.
        compiled, Tagger._has_run = Tagger._has_run or len(emissions) > _SHORT, True
        return tokens, Decoded(scheme, self._transitions(), emissions, tokens.bounds, self._temperature, compiled)

    def _by_text(self, tokens: Tokens, decoded: Decoded | None, make: Callable[..., Item]) -> list[list[Item]]:
        """`make(text's index, start, end, type, score)` for each entity."""
        by_text: list[list[Item]] = [[] for _ in range(len(tokens.bounds) - 1)]
        if decoded is None or not len(decoded.spans.type):
            return by_text
        first, last, types = decoded.spans
        starts, ends, owners = tokens.starts[first], tokens.ends[last], tokens.bounds[1:].searchsorted(first, "right")
        if self._rules or not self.scheme.has_outside:  # nothing else puts white space at an entity's edge
            starts, ends = trim_spaces(tokens.codes, starts, ends)
        offsets, names, threshold = tokens.text_offsets[owners], self.scheme.types, self._threshold
        columns = owners, starts - offsets, ends - offsets, types, decoded.scores()
        found = zip(*map(np.ndarray.tolist, columns), strict=True)
        for owner, start, end, type_id, score in found if self.scheme.chains == 1 else sorted(found):
            if score >= threshold and start < end:
                by_text[owner].append(make(owner, start, end, names[type_id], score))
        return by_text

    def _entity_rows(self, texts: Sequence[str]) -> list[list[dict[str, Any]]]:
        def row(index: int, start: int, end: int, label: str, score: float) -> dict[str, Any]:
            return {"entity_group": label, "word": texts[index][start:end], "start": start, "end": end, "score": score}

        rows = self._by_text(*self.decode(texts), row)
        if ignored := self._ignored - {"O"}:
            return [[row for row in found if row["entity_group"] not in ignored] for found in rows]
        return rows

    def _token_rows(self, texts: Sequence[str]) -> Iterator[list[dict[str, Any]]]:
        tokens, decoded = self.decode(texts)
        logits = decoded.label_logits() if decoded else np.zeros((0, 1))
        labels = [self.scheme.labels[label] for label in logits.argmax(1).tolist()]
        scores = np.exp(logits.max(1)).clip(None, 1).tolist()
        for text, offset, (low, high) in zip(texts, tokens.text_offsets, pairwise(tokens.bounds), strict=False):
            spans = (tokens.starts[low:high] - offset).tolist(), (tokens.ends[low:high] - offset).tolist()
            fields = enumerate(zip(labels[low:high], scores[low:high], *spans, strict=True), len(self._encoder.prefix))
            yield [
                {"entity": label, "index": index, "word": text[start:end], "start": start, "end": end, "score": score}
                for index, (label, score, start, end) in fields
                if label not in self._ignored and score >= self._threshold
            ]
