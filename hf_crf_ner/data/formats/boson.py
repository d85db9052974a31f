"""BosonNLP's form: a paragraph a line, with `{{type:text}}` around each entity."""

import re
from collections.abc import Iterator

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.formats.source import Source
from hf_crf_ner.model.entity import Entity

_OPENING = r"\{\{(\w[\w.-]{0,99}):"
_MARK = re.compile(_OPENING + r"|\}\}")


def recognises(source: Source) -> bool:
    lines = [line for line in source.head if line.strip()]
    marked = sum("}}" in line and bool(re.search(_OPENING, line)) for line in lines)
    return marked > 0.1 * len(lines)  # raw text may quote a template now and then


def read(source: Source) -> Iterator[Document]:
    for number, line in enumerate(source.lines(), 1):
        if line.strip():
            yield _document(line, source.at(number), source)


def _document(line: str, place: str, source: Source) -> Document:
    pieces, entities = [], []
    opened: list[tuple[int, str]] = []
    length = position = 0
    for mark in _MARK.finditer(line):
        if not (mark[1] or opened):
            continue  # braces that close nothing are text
        pieces.append(line[position : mark.start()])
        length += mark.start() - position
        position = mark.end()
        if mark[1]:
            opened.append((length, mark[1]))
        else:
            start, label = opened.pop()
            entities.append(Entity(start, length, label))
    for _, label in opened:
        source.findings.add("Mark that is never closed, left out", f"{place}: {label}", "End it with }}.")
    return Document("", "".join(pieces) + line[position:], entities, place=place)
