"""Dictionaries and pattern lists: a row holds a phrase, its type and, to forbid it, the word `forbid`."""

import csv
import io
from pathlib import Path
from typing import Any

from hf_crf_ner.data.findings import InputError

_HEADERS = {"label", "type", "tag", "entity_type", "类型", "标签", "实体类型", "类别"}


def read_rules(path: str | Path, encoding: str = "utf-8", patterns: bool = False) -> dict[str, Any]:
    """Phrase to rule, as the pipeline takes it. `phrase<TAB>forbid` forbids every type."""
    try:
        text = Path(path).read_text(encoding=encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(f"{path} is not {encoding}. Give --encoding, or save it as UTF-8.") from None
    rules: dict[str, Any] = {}
    rows = [(number, cells) for number, row in enumerate(_rows(text, patterns), 1) if (cells := _cells(row))]
    headers = [index for index, (_, cells) in enumerate(rows[:10]) if len(cells) > 1 and cells[1].lower() in _HEADERS]
    for number, (phrase, *rest) in rows[headers[0] + 1 if headers else 0 :]:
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


def _rows(text: str, patterns: bool) -> list[list[str]]:
    lines = text.split("\n")
    if "\t" in text:
        quoting: Any = csv.QUOTE_NONE if patterns else csv.QUOTE_MINIMAL
        return [next(csv.reader([line], delimiter="\t", quoting=quoting), []) for line in lines]
    filled = [line for line in lines if line.strip()]
    for separator in () if patterns else ",;，":  # in a pattern these are syntax
        if 2 * sum(separator in line for line in filled) > len(filled):
            return list(csv.reader(io.StringIO(text), delimiter=separator))
    return [line.rsplit(None, 2 if line.lower().split()[-1:] == ["forbid"] else 1) for line in lines]


def _cells(row: list[str]) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]
