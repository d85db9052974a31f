"""JSON arrays and JSON Lines, read a record at a time; and our own and doccano's JSON Lines, written."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import InputError
from hf_crf_ner.data.formats import records
from hf_crf_ner.data.formats.source import CHUNK_CHARACTERS, MAX_RECORD_CHARACTERS, Source, check_size
from hf_crf_ner.data.formats.spans import COUNTED_DIFFERENTLY

_OPENING = re.compile(r"""\s*(\[\s*)?\{\s*(["'])[^\n]*?\2\s*:""")
_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff]*")
_LINES_A_WRITE = 64
_DECODER = json.JSONDecoder(strict=False)  # a raw tab in a string is harmless


def recognises(source: Source) -> bool:
    return source.suffix in (".json", ".jsonl", ".ndjson") or bool(_OPENING.match("\n".join(source.head)))


def read(source: Source) -> Iterator[Document]:
    lines = [line.rstrip() for line in source.head if line.strip()]
    by_line = lines and lines[0].lstrip()[0] != "[" and any(line[0] + line[-1] == "{}" for line in lines[:5])
    try:
        yield from records.read(_unwrapped(_by_line(source) if by_line else _by_value(source)), source)
    except RecursionError:
        raise InputError(f"{source.name}: JSON nested past the limit of about 1,000 levels. Flatten it.") from None


def _unwrapped(values: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Open an object such as {"version": 1, "data": [...]}, which has no text and holds the records."""

    def has_text(value: Any) -> bool:
        return isinstance(value, dict) and isinstance(value.get("text"), str)

    for place, value in values:
        inner = value.get("data") if isinstance(value, dict) and not has_text(value) else None
        if isinstance(inner, list) and inner and isinstance(inner[0], dict):
            yield from ((f"{place}, record {number}", record) for number, record in enumerate(inner, 1))
        else:
            yield place, value


def _by_line(source: Source) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(source.lines(), 1):
        if line := line.strip().strip(",\ufeff"):
            try:
                yield source.at(number), _DECODER.decode(line)
            except ValueError as error:
                cause, advice = getattr(error, "msg", str(error)), "Write one JSON object a line."
                source.unreadable("line that is not JSON", "left out", source.at(number), cause, advice)


def _by_value(source: Source) -> Iterator[tuple[str, Any]]:
    """The items of arrays, or values that follow one another, without holding the whole file."""
    buffer, position, line, count, in_array = "", 0, 1, 0, False
    with source.open() as file:
        while True:
            start = _BETWEEN_RECORDS.match(buffer, position).end()  # type: ignore[union-attr]
            line += buffer.count("\n", position, start)
            position = start
            if buffer.startswith("]" if in_array else "[", position):
                position, in_array = position + 1, not in_array
                continue
            try:
                value, end = _DECODER.raw_decode(buffer, position)
            except json.JSONDecodeError as error:
                unread = len(buffer) - position
                cut_short = error.msg.startswith("Unterminated") or len(buffer) - error.pos < 10
                if cut_short:
                    check_size(unread, source.at(line))
                    size = min(max(CHUNK_CHARACTERS, unread), MAX_RECORD_CHARACTERS + 1 - unread)
                    if chunk := file.read(size):
                        buffer, position = buffer[position:] + chunk, 0
                        continue
                if not (unread or in_array):
                    return
                place = source.at(line + buffer.count("\n", position, error.pos))
                cause = "the file is cut short" if cut_short else error.msg
                raise InputError(f"{place}: not valid JSON ({cause}). Correct it, or export it again.") from None
            count += 1
            yield f"{source.at(line)}, record {count}", value
            line += buffer.count("\n", position, end)
            position = end


def write(records: Iterable[dict[str, Any]], file: IO[str]) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
    lines = map(encode, records)
    while text := "\n".join(islice(lines, _LINES_A_WRITE)):
        for line_end in "\x85\u2028\u2029":  # JSON allows them raw, but `splitlines` would cut the record there
            text = text.replace(line_end, f"\\u{ord(line_end):04x}")
        file.write(text + "\n")


def doccano_record(document: Document) -> dict[str, Any]:
    record: dict[str, Any] = {"id": document.id, "text": document.text}
    if document.labelled:
        record["label"] = [entity[:3] for entity in document.entities]
    if document.entities and COUNTED_DIFFERENTLY.search(document.text):
        record["offset_unit"] = "characters"
    return record
