"""A table with a column of text, and either a column for each type that lists its entities, or one of spans."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import InputError
from hf_crf_ner.data.formats import records
from hf_crf_ner.data.formats.source import ReadOptions, Source, brief
from hf_crf_ner.data.tagged import read_tag
from hf_crf_ner.model.entity import Entity

SAMPLE_ROWS = 200
MAX_LISTED_CHARACTERS = 10_000  # in the cells of one row that list entities
_TITLE_ROWS = 20
_BETWEEN_VALUES = (r"[;；|\r\n]", r"[,，、]", r"[/\s]")  # tried in turn, so that a value may hold the later ones
_NO_VALUE = ("", "-", "—", "/", "无", "n/a", "na", "nan", "null", "none")
_LATIN = re.compile("[A-Za-z]{2}|[0-9]{2}")

Row = tuple[str, list[str]]  # its place and its cells


class NoTable(InputError):
    """No header names a column of text, and none can be told from the content."""


def named_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> int | None:
    """The index of the first row that names a column of text."""
    return next((at for at, row in enumerate(rows[:_TITLE_ROWS]) if _named_text(row, options) is not None), None)


def _named_text(header: Sequence[str], options: ReadOptions) -> int | None:
    return _column(header, options.text_field, (*records.TEXT_FIELDS, *records.TOKEN_FIELDS))


def _column(header: Sequence[str], chosen: str | None, usual: Sequence[str]) -> int | None:
    return records.pick({name.strip().lower(): at for at, name in enumerate(header)}, chosen, usual)[1]


def read(rows: Iterable[Row], name: str, source: Source) -> Iterator[Document]:
    options = source.options
    rows = (row for row in rows if any(map(str.strip, row[1])))
    head = list(islice(rows, SAMPLE_ROWS))
    header_row, text_column = _find_header([cells for _, cells in head], name, options)
    header = [cell.strip() for cell in head[header_row][1]]
    sample = [_padded(cells, len(header)) for _, cells in head[header_row + 1 :]]
    body = _body(chain(head[header_row + 1 :], rows), header, text_column, source)
    if sample and not any(row[text_column].strip() for row in sample):
        raise NoTable(f"{name}: the column {header[text_column]!r} is empty. Name the text's column with --text_field.")
    id_column = _column(header, options.id_field, records.ID_FIELDS)
    labels_column = None if options.ignore_labels else _column_of_spans(header, sample, options)
    if labels_column is not None:
        yield from records.read(((place, _record(header, cells)) for place, cells in body), source)
        return

    types = {} if options.ignore_labels else _type_columns(header, sample, text_column, id_column, name, source)
    for place, cells in body:
        identifier = "" if id_column is None else re.sub(r"^(\d+)\.0$", r"\1", cells[id_column].strip())
        document = Document(identifier, cells[text_column], labelled=bool(types), place=place)
        _find_entities(document, [(label, cells[column]) for column, label in types.items()], source)
        yield document


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))


def _body(rows: Iterable[Row], header: list[str], text_column: int, source: Source) -> Iterator[Row]:
    for place, cells in rows:
        cells = _padded(cells, len(header))
        if any(map(str.strip, cells[len(header) :])):
            raise InputError(f"{place}: more cells than the header has. Put quotes around a cell that has a separator.")
        if not cells[text_column].strip():
            source.findings.add("Row with no text, left out", place, "Fill in the text; merged cells count as empty.")
        elif [cell.strip() for cell in cells] != header:
            yield place, cells


def _find_header(rows: Sequence[list[str]], name: str, options: ReadOptions) -> tuple[int, int]:
    """The header's row and the text's column. With no usual name, the text is where other columns' values occur."""
    at = named_header(rows, options)
    if at is not None and (column := _named_text(rows[at], options)) is not None:
        return at, column
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    at = filled.index(max(filled)) if rows else 0
    if len(rows) > at + 1 and not options.text_field:
        header, sample = rows[at], [_padded(row, len(rows[at])) for row in rows[at + 1 :]]
        column = max(range(len(header)), key=lambda column: sum(len(row[column]) for row in sample))
        others = [
            other for other in range(len(header)) if other != column and not all(row[other].isdigit() for row in sample)
        ]
        is_data = any(_share_found([header], column, other) for other in others if header[other].strip())
        if not is_data and any(_share_found(sample, column, other) for other in others):
            return at, column
    wanted = f"a column {options.text_field!r}" if options.text_field else "a column of text"
    raise NoTable(
        f"{name}: no header names {wanted} (found {brief(rows[at] if rows else [])}). "
        "Head that column `text`, or name it with --text_field."
    )


def _column_of_spans(header: Sequence[str], sample: Sequence[list[str]], options: ReadOptions) -> int | None:
    """A column of spans as JSON, as labelling tools export to CSV, or of a tag for each token."""
    if options.entities_field:
        return _column(header, options.entities_field, ())
    for column in range(len(header)):
        cells = [cell for row in sample if (cell := row[column].strip())]
        if cells and all(re.match(r"\[\s*[\[{\]]", cell) or _is_tags(cell) for cell in cells):
            return column if header[column].lower() in records.ENTITY_FIELDS or "[" in cells[0] else None
    return None


def _is_tags(cell: str) -> bool:
    tags = re.findall(r"""[^\s\x02\[\],'"]+""", cell)
    return len(tags) > 1 and all(map(read_tag, tags))


def _record(header: Sequence[str], cells: Sequence[str]) -> dict[str, Any]:
    record: dict[str, Any] = {name: cell for name, cell in zip(header, cells, strict=False) if cell.strip()}
    for name, cell in record.items():
        if cell.startswith("[") and name.lower() not in records.TEXT_FIELDS:
            for parse in (json.loads, ast.literal_eval):  # pandas writes lists as Python does
                try:
                    record[name] = parse(cell)
                    break
                except (ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
                    continue
    return record


def _type_columns(
    header: list[str], sample: Sequence[list[str]], text: int, identifier: int | None, name: str, source: Source
) -> dict[int, str]:
    """The columns whose values are mostly in the text. The others are dates, authors and the like."""
    if chosen := source.options.type_columns:
        if missing := [label for label in chosen if label not in header]:
            raise InputError(f"{name} has no column {missing[0]!r} for --type_columns. It has {brief(header)}.")
        return {column: label for column, label in enumerate(header) if label in chosen}
    types = {}
    for column, label in enumerate(header):
        values = [row[column] for row in sample if row[column].strip().lower() not in _NO_VALUE]
        if column in (text, identifier) or not (label or values):
            continue
        if label and (not values or _share_found(sample, text, column) >= 0.3 + 0.3 * all(map(str.isdigit, values))):
            types[column] = label
        else:
            source.findings.add(
                "Column whose values are not in the text, not read",
                f"{name}: {label or f'column {column + 1}'}, such as {brief(values[0])}",
                "If it holds entities, give it a heading and list it in --type_columns.",
                "note",
            )
    return types


def _share_found(rows: Sequence[Sequence[str]], text: int, column: int) -> float:
    found = [value in row[text] for row in rows for value in _values(row[column][:MAX_LISTED_CHARACTERS], row[text])]
    return sum(found) / max(len(found), 1)


def _values(cell: str, text: str, separators: Sequence[str] = _BETWEEN_VALUES) -> list[str]:
    """The entities that a cell lists. What occurs whole in the text is one entity, whatever it holds."""
    cell = cell.strip()
    if cell.lower() in _NO_VALUE:
        return []
    if cell in text or not separators:
        return [cell]
    values = [value for part in re.split(separators[0], cell) for value in _values(part, text, separators[1:])]
    return values if len(separators) > 1 or all(value in text for value in values) else [cell]


def _find_entities(document: Document, cells: Sequence[tuple[str, str]], source: Source) -> None:
    text = document.text
    if sum(len(cell) for _, cell in cells) > MAX_LISTED_CHARACTERS:
        raise InputError(
            f"{document.where}: its entities pass the limit of {MAX_LISTED_CHARACTERS:,} characters. Split it."
        )
    listed = Counter((label, value) for label, cell in cells for value in _values(cell, text))
    places = {value: _occurrences(value, text) for _, value in listed}
    for (label, value), times in listed.items():
        in_longer = {
            start + offset
            for longer, starts in places.items()
            if value in longer and value != longer
            for offset in _occurrences(value, longer)
            for start in starts
        }
        starts = [start for start in places[value] if start not in in_longer] or places[value]
        place = f"{document.where}: {label} {brief(value)}"
        if not starts:
            source.findings.add("Value that is not in its text, left out", place, "Copy it exactly from the text.")
        elif len(starts) > times:
            problem = "Ambiguous value that occurs more than once, labelled everywhere"
            source.findings.add(problem, place, "If that is right, list it once for each time; if not, use offsets.")
        document.entities += [Entity(start, start + len(value), label) for start in starts]


def _occurrences(value: str, text: str) -> list[int]:
    """Where a value starts, leaving out those in the middle of a Latin word or a number if there are others."""
    matches = [match.span() for match in re.finditer(re.escape(value), text)]
    whole = [span for span in matches if not any(edge and _LATIN.match(text, edge - 1) for edge in span)]
    return [start for start, _ in whole or matches]
