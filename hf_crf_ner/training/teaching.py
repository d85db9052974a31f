"""Labellings drawn from a teacher's distribution, as character spans, so that any student's tokens can take them."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hf_crf_ner.model.decoding import Decoded
from hf_crf_ner.model.entity import Entity
from hf_crf_ner.model.tagger import Tagger, chunks
from hf_crf_ner.training.caching import cached_pass

DRAWS = 20


def draw_paths(decoded: Decoded, count: int, random: np.random.Generator) -> np.ndarray:
    """[count, positions]: exact samples, each state drawn given the one after it, from the end of every chain."""
    posterior, ends, lengths = decoded.posterior, decoded.bounds[1:], np.diff(decoded.bounds)
    forward, into = posterior.semiring.log(posterior.forward), posterior.semiring.log(posterior.transitions).T
    paths = np.empty((count, len(forward)), np.int64)
    for back in range(1, lengths.max() + 1):
        at = ends[lengths >= back] - back
        weights = forward[at] + (into[paths[:, at + 1]] if back > 1 else np.zeros((count, 1, 1)))
        running = np.exp(weights - weights.max(2, keepdims=True)).cumsum(2)
        paths[:, at] = (running <= random.random((count, len(at), 1)) * running[..., -1:]).sum(2)
    return paths


def _draw_spans(tagger: Tagger, texts: Sequence[str]) -> np.ndarray:
    """[entities, 5]: the draw, the text, start, end and type."""
    tokens, decoded = tagger.decode(texts)
    rows = [np.empty((0, 5), np.int64)]
    for draw, path in enumerate(draw_paths(decoded, DRAWS, np.random.default_rng(0)) if decoded else ()):
        first, last, types = tagger.scheme.spans(path.reshape(tagger.scheme.chains, -1))
        owners = tokens.bounds.searchsorted(first, "right") - 1
        starts, ends = (edge - tokens.text_offsets[owners] for edge in (tokens.starts[first], tokens.ends[last]))
        rows.append(np.stack([np.full(len(first), draw), owners, starts, ends, types], 1)[starts < ends])
    return np.concatenate(rows).astype(np.int32)


class Teaching:
    """The teacher runs once, and its draws are cached."""

    def __init__(self, teacher: Any, texts: Sequence[str], cache: Path) -> None:
        tagger = teacher.tagger(teacher.tokenizer)
        settings = f"{DRAWS}{teacher.config.id2label}{teacher.config.score_temperature}"
        self._types, parts = tagger.scheme.types, list(chunks(texts, len))
        spans = cached_pass(teacher, settings, partial(_draw_spans, tagger), parts, cache, "Teacher")
        self._chunks = list(zip(map(len, parts), spans, strict=True))

    def labelling(self, draw: int) -> Iterator[list[Entity]]:
        """The entities of each text in one draw."""
        for count, spans in self._chunks:
            entities: list[list[Entity]] = [[] for _ in range(count)]
            for _, text, start, end, type_id in spans[spans[:, 0] == draw].tolist():
                entities[text].append(Entity(start, end, self._types[type_id]))
            yield from map(sorted, entities)
