"""brat standoff: each NAME.txt has its entities in NAME.ann."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import InputError
from hf_crf_ner.data.formats.source import MAX_RECORD_CHARACTERS, Source, brief, check_size
from hf_crf_ner.data.formats.spans import Span, locate_spans

_ENTITY = re.compile(
    r"T\S+\s+(?P<label>\S+) +(?P<fragments>\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)(?:\s(?P<text>.*))?"
)
_OTHER = re.compile(r"([REAMN#]\d*|\*)\s")  # relations, events, attributes, normalisations, notes, equivalences


def recognises(source: Source) -> bool:
    if source.path.is_dir():
        return any(file.suffix == ".ann" for file in source.files())
    return source.suffix == ".ann" or (source.suffix == ".txt" and source.sibling(".ann").path.is_file())


def read(source: Source) -> Iterator[Document]:
    files = list(source.files()) if source.path.is_dir() else [source]
    readable = 0
    for file in files:
        text, marks = file.sibling(".txt"), file.sibling(".ann")
        if file.suffix == ".ann" and not text.path.is_file():
            raise InputError(f"{marks.name} has no text. Put {text.path.name} beside it.")
        if file.suffix == ".txt" or file is source:
            name = text.name.removeprefix(source.name) if source.path.is_dir() else text.path.name
            document = _document(name.strip("/")[: -len(".txt")], text, marks, source)
            readable += len(document.entities)
            yield document
    source.refuse_if_misread(readable)


def _document(name: str, text: Source, marks: Source, source: Source) -> Document:
    with text.open(newline="") as file:
        document = Document(name, file.read(MAX_RECORD_CHARACTERS + 1), labelled=False, place=text.name)
    check_size(len(document.text), text.name)
    if not marks.path.is_file():
        return document
    spans, shift = [], _byte_order_mark_width(text, marks, document.text)
    for number, line in enumerate(marks.lines(), 1):
        if match := _ENTITY.fullmatch(line):
            spans += _span(match, shift, document.text, marks.at(number), source)
        elif _OTHER.match(line):
            problem = "Relation, event, attribute or note, not read"
            source.findings.add(problem, marks.at(number), "Only entities are read.", "note")
        elif line.strip():
            advice = "Write `T1<tab>TYPE START END<tab>text`."
            source.unreadable("line that is not brat", "left out", marks.at(number), brief(line), advice)
    entities = locate_spans(document.text, spans, marks.name, source, "characters", "exclusive")
    return replace(document, entities=[entity for entity in entities if entity], labelled=True)


def _byte_order_mark_width(text: Source, marks: Source, content: str) -> int:
    """brat counts a byte order mark as a character, but an editor may have added it after the labelling."""
    with text.path.open("rb") as file:
        if file.read(3) != codecs.BOM_UTF8:
            return 0
    marked = [(int(m["fragments"].split()[0]), m["text"] or "") for m in map(_ENTITY.fullmatch, marks.head) if m]
    return max((0, 1), key=lambda width: sum(content.startswith(word, start - width) for start, word in marked))


def _span(match: re.Match[str], shift: int, text: str, place: str, source: Source) -> list[Span]:
    """brat cuts a span into fragments at line breaks; only fragments with words between them are discontinuous."""
    fragments = sorted([int(edge) - shift for edge in fragment.split()] for fragment in match["fragments"].split(";"))
    span = Span(fragments[0][0], fragments[-1][1], match["label"], match["text"] or None)
    unix_text = text.replace("\r\n", "\n") if len(fragments) > 1 else text
    for counted in (text, unix_text):
        if not any(counted[before[1] : after[0]].strip() for before, after in pairwise(fragments)):
            return [span]
    source.findings.add(
        "Discontinuous entity, left out",
        f"{place}: {span.label} {brief(span.text)}",
        "An entity is one stretch of text. Label the whole stretch, or each part.",
    )
    return []
