"""Documents as the model trains on them: token ids, and a state for each token in each chain."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hf_crf_ner.data.document import Document, regions_outside
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.model.alignment import align, covering_tokens
from hf_crf_ner.model.encoding import TextEncoder, Tokens, code_points, trim_spaces
from hf_crf_ner.model.entity import Entity, separate_overlaps
from hf_crf_ner.model.packed import ranges
from hf_crf_ner.model.scheme import Scheme, TokenSpans
from hf_crf_ner.model.tagger import chunks

ANY = -1  # nothing is known of this token
UNMARKED = -2  # it is in no marked entity, in a text where only some of the entities are marked
_SENTENCE_ENDS = code_points("。！？；!?;\n")


class Example(NamedTuple):
    ids: np.ndarray  # [tokens], without special tokens
    states: np.ndarray  # [tokens, chains]
    starts: np.ndarray  # [tokens]: the character where each starts, in the documents laid end to end

    def part(self, start: int, stop: int | None = None) -> "Example":
        return Example(self.ids[start:stop], self.states[start:stop], self.starts[start:stop])

    def spans(self, scheme: Scheme) -> TokenSpans:
        return scheme.spans(self.states.T)


def make_examples(
    documents: Sequence[Document], encoder: TextEncoder, scheme: Scheme, size: int, findings: Findings
) -> list[Example]:
    """Examples of at most `size` tokens. A long document is cut between its entities."""
    examples, offset = [], 0
    for chunk in chunks(documents, lambda document: len(document.text)):
        tokens = encoder([document.text for document in chunk])
        states = paint_documents(chunk, tokens, scheme, findings)
        whole = Example(tokens.ids, states, offset + tokens.starts)
        offset += len(tokens.codes)
        for document, (low, high) in zip(chunk, pairwise(tokens.bounds.tolist()), strict=True):
            cuts = [low, *_cuts(document, tokens, states, scheme, range(low, high), size, findings), high]
            examples += [whole.part(a, b) for a, b in pairwise(cuts) if a < b]
    return examples


def paint_documents(documents: Sequence[Document], tokens: Tokens, scheme: Scheme, findings: Findings) -> np.ndarray:
    """[tokens, chains]. What the head or the tokens cannot hold is counted."""
    offsets = tokens.text_offsets.tolist()
    held = [
        (d, offset, e) for d, offset in zip(documents, offsets, strict=False) for e in _holdable(d, scheme, findings)
    ]
    type_ids = {name: index for index, name in enumerate(scheme.types)}
    fields = [(offset + entity.start, offset + entity.end, type_ids[entity.label]) for _, offset, entity in held]
    starts, ends, types = np.array(fields, np.int64).reshape(-1, 3).T
    first, last, exact = align(tokens, *trim_spaces(tokens.codes, starts, ends))
    if scheme.is_plain and (first < last).any():
        document, _, entity = held[int((first < last).argmax())]
        raise InputError(f"{_place(document, entity)} has several tokens, so id2label needs B- and I- tags")
    states = scheme.paint(TokenSpans(first, last, types).select(exact), len(tokens.ids)).astype(np.int16)

    # To teach a doubtful token as O would teach a mistake.
    free = states == 0 if scheme.has_outside else states < 0
    for document, offset in zip(documents, offsets, strict=False):
        if document.unknown:
            low, high = covering_tokens(tokens, *(offset + np.array(document.unknown).T))
            covered = ranges(low, np.maximum(high + 1, low))
            states[covered] = np.where(
                free[covered], UNMARKED if _only_entities_known(document) else ANY, states[covered]
            )
    for index in np.flatnonzero(~exact):
        touched = slice(first[index], last[index] + 1)
        states[touched][free[touched]] = ANY
        findings.add(
            "Entity with an edge inside a token, left out of training",
            _place(held[index][0], held[index][2]),
            "On a WordPiece backbone such as BERT, --tokenization character holds them all.",
        )
    return states


def _place(document: Document, entity: Entity) -> str:
    return f"{document.where}, {document.text[entity.start : entity.end][:40]!r}"


def _holdable(document: Document, scheme: Scheme, findings: Findings) -> list[Entity]:
    if not document.labelled:
        raise InputError(f"{document.where} has no labels, so it cannot be trained on")
    for entity in document.entities:
        if not 0 <= entity.start < entity.end <= len(document.text):
            raise InputError(f"{document.where}: the entity [{entity.start}, {entity.end}) is not a span of its text")
        if entity.label not in scheme.types:
            raise InputError(f"{document.where}: the model has no type {entity.label!r}; use build_model on this data")
    if all(one.end <= other.start for one, other in pairwise(document.entities)):
        return document.entities
    kept, dropped = separate_overlaps(set(document.entities), by_label=scheme.chains > 1)
    for entity in dropped:
        advice = "One type cannot overlap itself." if scheme.chains > 1 else "--head span holds those of other types."
        findings.add("Entity that a longer one overlaps, left out of training", _place(document, entity), advice)
    return kept


def _only_entities_known(document: Document) -> bool:
    regions = [Entity(start, end, "") for start, end in document.unknown]
    return not regions_outside([*document.entities, *regions], len(document.text))


def _cuts(
    document: Document, tokens: Tokens, states: np.ndarray, scheme: Scheme, own: range, size: int, findings: Findings
) -> Iterator[int]:
    """Where to cut: after a sentence if one ends in the window's second half, else as late as no entity forbids."""
    start = own.start
    while own.stop - start > size:
        window = slice(start, start + size)
        still_open = (states[window] >= 0) & (scheme.type_of[0, states[window]] >= 0) & ~scheme.closes[states[window]]
        free = ~still_open.any(1)
        good = free & np.isin(tokens.codes[tokens.ends[window] - 1], _SENTENCE_ENDS) & (np.arange(size) >= size // 2)
        candidates = np.flatnonzero(good if good.any() else free)
        cut = start + (int(candidates[-1]) + 1 if len(candidates) else size)
        for chain in np.flatnonzero(still_open[cut - start - 1]):
            first = start + np.flatnonzero(scheme.opens[states[start:cut, chain]] & (states[start:cut, chain] >= 0))[-1]
            states[first : cut + scheme.closes[states[cut : own.stop, chain]].argmax() + 1, chain] = ANY
            problem = "Entity that fits in no window, left out of training"
            findings.add(problem, document.where, "Raise --max_seq_length; a transformer's is at most 512.")
        yield (start := cut)
