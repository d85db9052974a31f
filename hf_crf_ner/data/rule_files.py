"""Dictionaries and pattern lists: a row holds a phrase, its type and, to forbid it, the word `forbid`."""

import csv
import re
from pathlib import Path
from typing import Any

from hf_crf_ner.data.findings import InputError

_PHRASE_HEADINGS = {"phrase", "word", "term", "text", "entity", "name", "pattern", "词", "词语", "短语", "名称", "实体"}
_COUNT_HEADINGS = {"count", "freq", "frequency", "词频", "次数"}
_TYPE_HEADINGS = {"label", "type", "tag", "entity_type", "category", "类型", "标签", "实体类型", "类别"}


def read_rules(path: str | Path, encoding: str = "utf-8", patterns: bool = False) -> dict[str, Any]:
    """Phrase to rule, as the pipeline takes it. `phrase<TAB>forbid` forbids every type."""
    try:
        text = Path(path).read_text(encoding=encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(f"{path} is not {encoding}. Give --encoding, or save it as UTF-8.") from None
    rules: dict[str, Any] = {}
    separated = separated_rows(text, patterns)
    for number, (phrase, *rest) in separated or [(number, _by_spaces(line)) for number, line in _lines(text)]:
        if not (separated or patterns) and re.search(r" \d+$", phrase):
            raise InputError(
                f"{path}, line {number}: is the number in {phrase!r} a count? Remove it, or separate with tabs."
            )
        forbids = bool(rest) and rest[-1].lower() == "forbid"
        if len(rest) - forbids > 1 or not rest:
            raise InputError(f"{path}, line {number}: expected a phrase, a tab and its type, then at most `forbid`")
        rule = rest[0] if not forbids else {"forbid": rest[:1]} if len(rest) > 1 else None
        earlier = rules.setdefault(phrase, rule)
        if isinstance(earlier, dict) and isinstance(rule, dict):
            rules[phrase] = {"forbid": sorted({*earlier["forbid"], *rule["forbid"]})}
        elif earlier != rule:
            raise InputError(f"{path}, line {number}: {phrase!r} already has another rule. Keep one of them.")
    if not rules:
        raise InputError(f"{path} has no rule. Write a phrase, a tab and its type on each line.")
    return rules


def separated_rows(text: str, patterns: bool = False, counts: bool = False) -> list[tuple[int, list[str]]]:
    """Line numbers and filled cells; none if only spaces separate them. A header, if any, chooses the columns."""
    lines = _lines(text)
    common = (mark for mark in ",;，" if not patterns and 2 * sum(mark in line for _, line in lines) > len(lines))
    if not (separator := "\t" if "\t" in text else next(common, None)):
        return []
    quoting: Any = csv.QUOTE_NONE if patterns else csv.QUOTE_MINIMAL  # in a pattern, commas and quotes are syntax
    split = ((number, next(csv.reader([line], delimiter=separator, quoting=quoting))) for number, line in lines)
    rows = [(number, [cell.strip() for cell in row]) for number, row in split]
    first = next((index for index, (_, row) in enumerate(rows) if sum(map(bool, row)) > 1), 0)  # below any title
    header = [cell.lower() for cell in rows[first][1]] if rows else []
    kinds = [_PHRASE_HEADINGS, *[_COUNT_HEADINGS] * counts, _TYPE_HEADINGS]
    columns = [next((index for index, cell in enumerate(header) if cell in kind), None) for kind in kinds]
    if columns[0] is not None and columns[-1] is not None:
        rows = [(number, _chosen(row, columns)) for number, row in rows[first + 1 :]]
    return [(number, cells) for number, row in rows if (cells := list(filter(None, row)))]


def _chosen(row: list[str], columns: list[int | None]) -> list[str]:
    bans = [cell for index, cell in enumerate(row) if cell.lower() == "forbid" and index not in columns]
    return [row[index] for index in columns if index is not None and index < len(row)] + bans


def _lines(text: str) -> list[tuple[int, str]]:
    return [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def _by_spaces(line: str) -> list[str]:
    """From the right, since a phrase may hold spaces."""
    return line.strip().rsplit(None, 2 if line.split()[-1].lower() == "forbid" else 1)
