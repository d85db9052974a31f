"""Span repair: offsets as labelling tools export them, to entities in code points."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, product
from typing import NamedTuple

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.formats.source import MAX_NESTING, Reading, brief, check_size
from hf_crf_ner.model.entity import Entity

OFFSET_UNITS = ("characters", "utf16", "characters-lf", "utf16-lf", "utf8")  # "-lf" counts CRLF as one
SPAN_ENDS = ("exclusive", "inclusive")
COUNTED_DIFFERENTLY = re.compile("[\U00010000-\U0010ffff]|\r\n")  # by browsers and by Python


class Span(NamedTuple):
    """An entity as a file gives it."""

    start: int
    end: int
    label: str
    text: str | None = None
    score: float | None = None


class _Counting:
    """One way to read offsets."""

    def __init__(self, text: str, unit: str, span_end: str) -> None:
        self.text, self.unit, self.span_end = text, unit, span_end
        self._offsets = _offsets(text, unit)

    def locate(self, span: Span) -> Entity | None:
        """The entity, unless it is empty, leaves the text, cuts a character, or is not what the span says it is."""
        start, end = self._position(span.start), self._position(span.end + (self.span_end == "inclusive"))
        if start is None or end is None or start >= end:
            return None
        if span.text is not None and not same_text(self.text[start:end], span.text):
            return None
        return Entity(start, end, span.label, span.score)

    def _position(self, offset: int) -> int | None:
        position = bisect_left(self._offsets, offset)
        return position if position < len(self._offsets) and self._offsets[position] == offset else None


def _offsets(text: str, unit: str) -> Sequence[int]:
    """The offset in `unit` of each character, and of the end."""
    if unit == "characters":
        return range(len(text) + 1)
    if unit == "utf8":
        widths = [len(character.encode()) for character in text]
    else:
        widths = [1 + (character > "\uffff") for character in text] if "utf16" in unit else [1] * len(text)
    if unit.endswith("-lf"):
        for line_end in re.finditer("\r\n", text):
            widths[line_end.end() - 1] = 0
    return list(accumulate(widths, initial=0))


def same_text(found: str, stored: str) -> bool:
    """Tools store a span's text with other white space, width or case than the document has."""
    return found == stored or _folded(found) == _folded(stored)


def _folded(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text.replace("\\n", "")).casefold().split())


def locate_spans(
    text: str, spans: Sequence[Span], place: str, reading: Reading, unit: str | None, span_end: str | None
) -> list[Entity | None]:
    """Each span's entity, or None for one that is reported as broken.

    `unit` and `span_end` are what the format fixes, if anything. The stored text of spans overrules them.
    """
    unit, span_end = reading.options.offset_unit or unit, reading.options.span_end or span_end
    check_size(sum(min(max(span.end - span.start, 0), len(text)) for span in spans) // MAX_NESTING, place)
    plain = _Counting(text, unit or "characters", span_end or "exclusive")
    entities = [plain.locate(span) for span in spans]
    if any(span.text is not None for span in spans):
        if None in entities:
            entities = _by_stored_text(plain, spans, place, reading.findings)
    elif spans and span_end is None:
        raise InputError(
            f"{place}: nothing says whether a span's end is its last character or the one after. "
            "Pass --span_end inclusive or --span_end exclusive."
        )
    elif spans and unit is None and COUNTED_DIFFERENTLY.search(text):
        entities = _by_elimination(plain, spans, place, reading.findings)

    for span, entity in zip(spans, entities, strict=True):
        if entity is None:
            problem = "is empty or outside its text" if span.text is None else "does not match its stored text"
            stored = "" if span.text is None else f" {brief(span.text)}"
            reading.findings.add(
                f"Span that {problem}, left out",
                f"{place}: {span.label} {span.start}..{span.end}{stored}",
                "Label it again; the text may have been edited since.",
            )
    return entities


def _by_stored_text(plain: _Counting, spans: Sequence[Span], place: str, findings: Findings) -> list[Entity | None]:
    """The counting that fits most spans goes first, since in repetitive text a wrong one fits a few by chance."""
    results = []
    for unit, span_end in [(plain.unit, plain.span_end), *product(OFFSET_UNITS, SPAN_ENDS)]:
        counting = _Counting(plain.text, unit, span_end)
        results.append((counting, [counting.locate(span) for span in spans]))
        if None not in results[-1][1]:
            break
    results.sort(key=lambda result: result[1].count(None))
    entities: list[Entity | None] = []
    for index in range(len(spans)):
        counting, entity = next(((way, found[index]) for way, found in results if found[index]), (plain, None))
        if counting.unit != plain.unit:
            _note_unit(counting.unit, place, findings)
        entities.append(entity)
    return entities


def _by_elimination(plain: _Counting, spans: Sequence[Span], place: str, findings: Findings) -> list[Entity | None]:
    units: dict[tuple[Entity | None, ...], str] = {}
    for unit in OFFSET_UNITS[:-1]:  # no labelling tool counts bytes unasked
        counting = _Counting(plain.text, unit, plain.span_end)
        units.setdefault(tuple(counting.locate(span) for span in spans), unit)
    fewest = min(found.count(None) for found in units)
    best, *rivals = (found for found in units if found.count(None) == fewest)
    if rivals:
        pair = next(pair for pair in zip(best, rivals[0], strict=True) if pair[0] != pair[1])
        first, second = (brief(plain.text[entity.start : entity.end] if entity else "") for entity in pair)
        raise InputError(
            f"{place}: tools count this text's emoji, rare characters or line ends differently. Pass --offset_unit "
            f"{units[best]} if the span is {first}, or --offset_unit {units[rivals[0]]} if it is {second}."
        )
    if units[best] != plain.unit:
        _note_unit(units[best], place, findings)
    return list(best)


def _note_unit(unit: str, place: str, findings: Findings) -> None:
    findings.add(f"Offsets counted in {unit}, converted", place, "No other reading fits the text.", "note")


def tidy_entities(document: Document, findings: Findings) -> None:
    """Trim white space from the edges of entities, drop repeats, and sort."""
    text = document.text
    kept: dict[tuple[int, int, str], Entity] = {}
    if len(document.entities) > MAX_NESTING:
        _check_nesting(document.entities, document.where)
    for entity in document.entities:
        start, end, label, score = entity
        if start == end or text[start].isspace() or text[end - 1].isspace():
            word = text[start:end]
            place = f"{document.where}: {label} {brief(word)}"
            if not word.strip():
                findings.add("Span of only white space, left out", place, "Remove the label.")
                continue
            findings.add("White space at the edge of a span, trimmed", place, "Nothing needs doing.", "note")
            start += len(word) - len(word.lstrip())
            entity = Entity(start, start + len(word.strip()), label, score)
        if kept.setdefault(entity[:3], entity) is not entity:
            findings.add("Repeated span, left out", f"{document.where}: {label} {start}..{end}", "One is kept.", "note")
    document.entities = sorted(kept.values())


def _check_nesting(entities: Sequence[Entity], place: str) -> None:
    edges = sorted(edge for start, end, _ in {entity[:3] for entity in entities} for edge in ((start, 1), (end, -1)))
    if max(accumulate(step for _, step in edges)) > MAX_NESTING:
        raise InputError(f"{place}: entities overlap more than {MAX_NESTING} deep, which is the limit. Remove some.")
