"""Users' text on a terminal: harmless, and in straight columns."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

# Control characters, line separators, and the marks that reorder a line
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""The text with each character that a terminal would obey spelled out, as `\n` or `\x1b`."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def display_width(text: str) -> int:
    """The columns that the text fills: two for a Chinese character, none for an accent."""
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if unicodedata.category(character) not in ("Mn", "Me", "Cf")
    )


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """Aligned columns: the first `left` of them to the left, the others to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(display_width, column)) for column in zip(*cells, strict=True)]

    def pad(cell: str, column: int) -> str:
        gap = " " * (widths[column] - display_width(cell))
        return cell + gap if column < left else gap + cell

    return "\n".join("  ".join(pad(cell, column) for column, cell in enumerate(row)).rstrip() for row in cells)
