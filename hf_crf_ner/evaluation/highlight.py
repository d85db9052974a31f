"""Entities marked in their text, for a terminal or a page."""

import os
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.files import atomic_file
from hf_crf_ner.data.terminal import printable
from hf_crf_ner.model.entity import Entity

END = -1  # closes the innermost open entity
PAUSE = -2  # closes it for now: it crosses another entity's end, and opens again after that


def mark_up(text: str, entities: Sequence[Entity]) -> Iterator[str | int]:
    """The text in pieces, between well-nested marks: an index into `entities` opens one, END or PAUSE closes it."""
    waiting = sorted(range(len(entities)), key=lambda index: (-entities[index].start, entities[index].end))
    stack: list[int] = []
    done = 0
    for position in sorted({edge for entity in entities for edge in entity[:2]}):
        if position > done:
            yield text[done:position]
        done = position
        opening = []
        while any(entities[index].end <= position for index in stack):
            index = stack.pop()
            if entities[index].end > position:
                opening.append(index)
            yield PAUSE if entities[index].end > position else END
        while waiting and entities[waiting[-1]].start == position:
            opening.append(waiting.pop())
        opening.sort(key=lambda index: -entities[index].end)
        stack += opening
        yield from opening
    if done < len(text):
        yield text[done:]


def _with_open_entities(document: Document) -> Iterator[tuple[str | int, list[Entity]]]:
    """Each piece or mark with the entities that it lies in, innermost last."""
    stack: list[Entity] = []
    for piece in mark_up(document.text, document.entities):
        if isinstance(piece, int) and piece >= 0:
            stack.append(document.entities[piece])
        yield piece, stack
        if piece in (END, PAUSE):
            stack.pop()


def highlight_terminal(document: Document, colour: bool | None = None) -> str:
    """One line, as `[冷却泵|设备]漏油`. By default it has colour when standard output is a terminal."""
    if colour is None:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    parts = []
    for piece, stack in _with_open_entities(document):
        if isinstance(piece, str):
            part = printable(piece)
        else:
            part = {END: f"|{printable(stack[-1].label)}]", PAUSE: "…]"}.get(piece, "[")
        if colour and stack:
            part = f"\x1b[1;{31 + zlib.crc32(stack[-1].label.encode()) % 6}m{part}\x1b[0m"
        parts.append(part)
    return "".join(parts)


def write_highlights(documents: Iterable[Document], path: str | Path) -> None:
    """Write one self-contained page with no script, a document at a time."""
    type_numbers: dict[str, int] = {}
    with atomic_file(path) as page:
        page.write(page_head("Entities"))
        for document in documents:
            page.write(f'<article><h3>{escape(document.id)}</h3><p class="text">')
            for piece, stack in _with_open_entities(document):
                if isinstance(piece, str):
                    page.write(escape(piece))
                elif piece < 0:
                    page.write("</mark>")
                else:
                    _, _, label, score = stack[-1]
                    number = type_numbers.setdefault(label, len(type_numbers))
                    title = "" if score is None else f' title="{score:.3f}"'
                    page.write(f'<mark data-label="{escape(label)}" style="--type:{number}"{title}>')
            page.write("</p></article>\n")


def page_head(title: str, script_source: str = "'none'") -> str:
    """The start of a page that can fetch nothing, and run no script but `script_source`."""
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src {script_source}"
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"<title>{title}</title>\n<style>\n{page_asset('page.css')}</style>\n<h1>{title}</h1>\n"
    )


def page_asset(name: str) -> str:
    return (files("hf_crf_ner.evaluation") / "assets" / name).read_text(encoding="utf-8")
