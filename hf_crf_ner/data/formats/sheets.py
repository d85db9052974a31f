"""CSV and xlsx files, as rows of cells for `tables`."""

import csv
import re
import warnings
from collections.abc import Iterator
from typing import Any
from zipfile import BadZipFile

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import InputError
from hf_crf_ner.data.formats import tables
from hf_crf_ner.data.formats.source import CHUNK_CHARACTERS, MAX_RECORD_CHARACTERS, Source

_DELIMITERS = ",\t;|"
_ESCAPED = re.compile(r"_x(00[0-9A-Fa-f]{2})_")  # how Excel stores control characters


def recognises_csv(source: Source) -> bool:
    """Without the extension it takes a header, and then rows that are as wide."""
    if source.suffix in (".csv", ".tsv"):
        return True
    rows = _head_rows(source, _delimiter(source))
    header = tables.named_header(rows, source.options)
    if header is None or len(rows[header]) < 2:
        return False
    widths = [len(row) for row in rows[header + 1 :] if row]
    return widths.count(len(rows[header])) > 0.8 * len(widths)


def _head_rows(source: Source, delimiter: str) -> list[list[str]]:
    return list(csv.reader(source.head[: tables.SAMPLE_ROWS], delimiter=delimiter, skipinitialspace=True))


def _delimiter(source: Source) -> str:
    """The one that lays bare a header, and of those the one that divides most rows."""

    def fit(delimiter: str) -> tuple[int, int]:
        rows = _head_rows(source, delimiter)
        header = tables.named_header(rows, source.options)
        return (0, sum(len(row) > 1 for row in rows)) if header is None else (len(rows[header]), 0)

    return max(_DELIMITERS, key=fit)


def read_csv(source: Source) -> Iterator[Document]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    return tables.read(_csv_rows(source), source.name, source)


def _csv_rows(source: Source) -> Iterator[tables.Row]:
    delimiter, line = _delimiter(source), 1
    # Tab-separated text is often written with no quoting, so that a quote there may be just a character.
    quoted = delimiter != "\t" or _quotes_pair_up(source)
    header = tables.named_header(_head_rows(source, delimiter), source.options)
    reader = csv.reader(
        source.lines_with_ends(),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=f"{delimiter} " in source.head[header or 0],  # otherwise a space may be part of the text
        strict=True,
    )
    try:
        for cells in reader:
            yield source.at(line), cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f'{source.at(line)}: not valid CSV ({error}). Quote the cell, and write " as "".') from None


def _quotes_pair_up(source: Source) -> bool:
    try:
        return bool(list(csv.reader(source.head, delimiter="\t", strict=True)))
    except csv.Error as error:
        return "end of data" in str(error) and sum(map(len, source.head)) > CHUNK_CHARACTERS // 2  # the head cut a cell


def read_xlsx(source: Source) -> Iterator[Document]:
    import openpyxl  # slow to import

    with source.path.open("rb") as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        except (KeyError, ValueError, SyntaxError, OSError, BadZipFile) as error:
            raise InputError(f"{source.name} is not a whole xlsx file ({error}). Save it again.") from None
        faults = []
        for sheet in workbook.worksheets:
            name = f"{source.name}, sheet {sheet.title}"
            try:
                yield from tables.read(_sheet_rows(sheet, name), name, source)
            except tables.NoTable as fault:
                faults.append((name, fault))
        if len(faults) == len(workbook.worksheets) > 0:
            raise faults[0][1]
        for name, _ in faults:
            source.findings.add("Sheet with no column of text, not read", name, "See --text_field.", "note")


def _sheet_rows(sheet: Any, name: str) -> Iterator[tables.Row]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut rows off
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        yield f"{name}, row {number}", [_cell_text(cell) for cell in cells]


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return "" if cell is None else _ESCAPED.sub(lambda match: chr(int(match[1], 16)), str(cell))
