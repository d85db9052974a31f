"""What a teacher makes of texts, by character so that any student's tokens can take it: labellings and hints."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hf_crf_ner.model.decoding import Decoded
from hf_crf_ner.model.encoding import Tokens
from hf_crf_ner.model.entity import Entity
from hf_crf_ner.model.packed import offsets_of
from hf_crf_ner.model.scheme import Scheme
from hf_crf_ner.model.tagger import chunks
from hf_crf_ner.training.caching import cached_pass
from hf_crf_ner.training.hints import HINT_SIZE, fit_reduction, read_hints

DRAWS = 20
_SAMPLE = 20_000  # the first characters, on which the reduction of hidden states to hints is fitted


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


def _draw_spans(scheme: Scheme, tokens: Tokens, decoded: Decoded | None) -> np.ndarray:
    """[entities, 5]: the draw, the text, start, end and type."""
    rows = [np.empty((0, 5), np.int64)]
    for draw, path in enumerate(draw_paths(decoded, DRAWS, np.random.default_rng(0)) if decoded else ()):
        first, last, types = scheme.spans(path.reshape(scheme.chains, -1))
        owners = tokens.bounds.searchsorted(first, "right") - 1
        starts, ends = (edge - tokens.text_offsets[owners] for edge in (tokens.starts[first], tokens.ends[last]))
        rows.append(np.stack([np.full(len(first), draw), owners, starts, ends, types], 1)[starts < ends])
    return np.concatenate(rows).astype(np.int32)


def _lesson(teacher: Any, reduction: np.ndarray | None, texts: Sequence[str]) -> np.ndarray:
    """One record, of the `spans` drawn and the `hints` for each character."""
    emissions, hints = None, np.empty((sum(map(len, texts)), 0), np.int8)
    if reduction is not None:
        emissions, hints = read_hints(teacher, reduction, texts)
    spans = _draw_spans(teacher.head.scheme, *teacher.tagger(teacher.tokenizer).decode(texts, emissions))
    return np.array((spans, hints), [("spans", spans.dtype, spans.shape), ("hints", hints.dtype, hints.shape)])


class Teaching:
    """The teacher runs once, and what it gives is cached. Only a transformer has hints."""

    def __init__(self, teacher: Any, texts: Sequence[str], cache: Path) -> None:
        config, reduction = teacher.config, None
        settings = f"{DRAWS} {HINT_SIZE} {config.id2label} {config.score_temperature}"
        if config.encoder_config:
            starts = offsets_of(map(len, texts)).tolist()
            sample = [text[: _SAMPLE - start] for text, start in zip(texts, starts, strict=False) if start < _SAMPLE]
            (reduction,) = cached_pass(
                teacher, f"reduction {settings}", partial(fit_reduction, teacher), [sample], cache, "Hints"
            )
            settings += reduction.tobytes().hex()
        self._types, parts = teacher.head.scheme.types, list(chunks(texts, len))
        lessons = cached_pass(teacher, settings, partial(_lesson, teacher, reduction), parts, cache, "Teacher")
        self._chunks = [(len(part), lesson["spans"].copy()) for part, lesson in zip(parts, lessons, strict=True)]
        self.hints = np.concatenate([lesson["hints"] for lesson in lessons])  # for the texts end to end

    def labelling(self, draw: int) -> Iterator[list[Entity]]:
        """The entities of each text in one draw."""
        for count, spans in self._chunks:
            entities: list[list[Entity]] = [[] for _ in range(count)]
            for _, text, start, end, type_id in spans[spans[:, 0] == draw].tolist():
                entities[text].append(Entity(start, end, self._types[type_id]))
            yield from map(sorted, entities)
