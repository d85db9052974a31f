"""Tells a column file from raw text, and works out which column holds what."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from hf_crf_ner.data.findings import InputError
from hf_crf_ner.data.formats.source import Source
from hf_crf_ner.data.tagged import UNSPACED_SCRIPT, read_tag

POSITIONED = re.compile(r"(\ufffd+|.)(\d{1,3})", re.ASCII)  # Weibo: a character, then its position in the word
WORD_NUMBER = re.compile(r"\d+([-.]\d+)?")  # CoNLL-U also numbers ranges of words, and words that are left unsaid
_ALL_QUOTED = re.compile(r'".+"[^"]"[^"]*"')
_QUOTED_BY_A_SPREADSHEET = re.compile(r'"(?=.*(?:[,;]|"".)).+"')
_SEPARATORS = ("\t", " ", ",", ";", "|", "\u3000")
_SAMPLE_ROWS = 2000
_CONLLU_WIDTH, _CONLLU_POS = 10, 3


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    token: int
    tags: list[int]  # the columns that hold tags; the last one is read
    positioned: bool
    sentence_ids: bool  # in the first column, as data frames have in place of blank lines


def split_row(line: str, separator: str) -> list[str]:
    """The cells of a row. The token itself may be white space, a quote or the separator."""
    if _ALL_QUOTED.fullmatch(line) and f'"{separator}"' in line:
        return next(csv.reader([line], delimiter=separator))
    if separator == "\t" and "\t" in line.strip(" "):
        token, *rest = line.split("\t")
        if _QUOTED_BY_A_SPREADSHEET.fullmatch(token):
            token = token[1:-1].replace('""', '"')
        cells = [token.strip(" ") or token[:1], *(cell.strip() for cell in rest)]
        if not token and len(cells) > 2:  # the token is a tab, or the row is indented
            return cells[1:] if cells[1] else [" ", *cells[2:]]
        return cells
    if separator in "\t ":
        cells = re.split("[ \t]+", line.strip(" \t"))
        return [" ", *cells] if line[:1] == " " and all(map(read_tag, cells)) else cells
    if line.startswith(separator * 2) and line.strip(separator):
        return [separator, *line[2:].split(separator)]
    quoted = line.startswith('"') and line.count('"') % 2 == 0
    token, *rest = next(csv.reader([line], delimiter=separator)) if quoted else line.split(separator)
    return [token.strip(" ") or token, *(cell.strip() for cell in rest)]


def find_layout(source: Source, insist: bool = False) -> Layout | None:
    """The layout, or None if the first lines do not look like columns. With `insist`, the likeliest one."""
    lines = [line for line in source.head if line.strip(" \t,;") and not line.startswith("-DOCSTART-")]
    lines = ([line for line in lines if not line.startswith("#")] or lines)[:_SAMPLE_ROWS]
    tables = []
    for separator in _SEPARATORS:
        rows = [_without_padding(split_row(line, separator)) for line in lines if separator in line]
        if 2 * len(rows) > len(lines):
            width = Counter(map(len, rows)).most_common(1)[0][0]
            tables.append((separator, [row for row in rows if len(row) == width]))
    tables = [(separator, rows) for separator, rows in tables if len(rows[0]) > 1 and 2 * len(rows) > len(lines)]
    for separator, rows in tables:
        if tags := _tag_columns(rows, separator, len(lines)):
            return _layout(source, separator, rows, tags)
    for separator, rows in tables:
        told = (
            source.options.tag_column
            or source.options.tag_names
            or (source.options.task == "pos" and len(rows) > 0.9 * len(lines))
        )
        if insist or told or _has_foreign_tags(rows):
            return _layout(source, separator, rows, [len(rows[0]) - 1])
    return None


def _without_padding(row: list[str]) -> list[str]:
    while len(row) > 1 and not row[-1]:
        row.pop()
    return row


def _tag_columns(rows: Sequence[list[str]], separator: str, line_count: int) -> list[int]:
    """Raw text ends in `B`, `0` or `U-turn` now and then; tags do in most rows, and include O or a type."""
    characters = all(len(row[0]) == 1 for row in rows)
    if len(rows) == 1 and separator != "\t" and not (characters and len(rows[0]) == 2):
        return []
    columns = {
        column: set(names)
        for column in range(1, len(rows[0]))
        if 2 * len(names := [row[column] for row in rows if read_tag(row[column])]) > line_count
    }
    typed = [column for column, names in columns.items() if any(len(name) > 1 for name in names)]
    outside = [column for column, names in columns.items() if "O" in names]
    bare = [column for column, names in columns.items() if characters and {"B", "E"} <= names]
    return sorted({*typed, *outside}) or bare


def _has_foreign_tags(rows: Sequence[list[str]]) -> bool:
    """Columns with tags of no known scheme, which must be refused and not pass for raw text."""
    labels = [row[-1] for row in rows[1:]]  # the first row may be a header
    if len(rows[0]) > 2 or not all(re.match("[0-9A-Za-z]", label) for label in labels):
        return False
    characters = all(len(row[0]) == 1 for row in rows[1:]) and any(UNSPACED_SCRIPT.match(row[0]) for row in rows)
    return "O" in labels or (characters and len({row[-1] for row in rows}) < len(rows))


def _layout(source: Source, separator: str, rows: Sequence[list[str]], tags: list[int]) -> Layout:
    options, width = source.options, len(rows[0])
    body = rows[1:] or rows  # the first row may be a header
    spare_column = width > 2 and tags[0] > 1
    repeats = sum(after[0] in (before[0], "") for before, after in pairwise(body))
    sentence_ids = spare_column and 2 * repeats >= len(body) and any(map(str.isdigit, rows[0][0] + body[0][0]))
    token = int(sentence_ids or (spare_column and all(WORD_NUMBER.fullmatch(row[0]) for row in body)))
    if options.task == "pos" and width > 2:
        tags = [_CONLLU_POS if token and width == _CONLLU_WIDTH else token + 1]
    if options.token_column:
        token = _index(options.token_column, "--token_column", width, source)
    if options.tag_column:
        tags = [_index(options.tag_column, "--tag_column", width, source)]
    return Layout(
        separator, width, token, tags, _is_positioned([row[token] for row in body]), sentence_ids and token > 0
    )


def _index(column: int, option: str, width: int, source: Source) -> int:
    if abs(column) > width:
        raise InputError(f"{source.name} has {width} columns, so {option} {column} is none of them. The first is 1.")
    return column - 1 if column > 0 else width + column


def _is_positioned(tokens: Sequence[str]) -> bool:
    positions = [int(match[2]) for token in tokens if (match := POSITIONED.fullmatch(token))]
    in_order = sum(after in (0, before + 1) for before, after in pairwise([-1, *positions]))
    return 0 in positions and in_order >= 0.9 * len(tokens) and not all(token.isascii() for token in tokens)
