"""What every reader is given: the options, the input, and somewhere to report faults."""

import codecs
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, cast

from hf_crf_ner.data.findings import Findings, InputError

MAX_RECORD_CHARACTERS = 10_000_000  # in a line, a record, a sentence or a cell
MAX_NESTING = 100  # entities over one character
CHUNK_CHARACTERS = 1 << 16
TOLERATED_SHARE = 0.05  # more unreadable items than this mean a misread file, not a few slips
TASKS = ("entities", "segmentation", "pos")

AnyPath = Path | zipfile.Path


@dataclass(frozen=True)
class ReadOptions:
    """How to read data. Whatever is None is recognised from the content. See docs/data-formats.md."""

    format: str | None = None
    encoding: str = "utf-8"
    task: str = "entities"
    text_field: str | None = None  # of the text, or the tokens
    entities_field: str | None = None  # of the spans, or the tags
    id_field: str | None = None
    start_field: str | None = None
    end_field: str | None = None
    label_field: str | None = None
    span_end: str | None = None  # "exclusive" or "inclusive"
    offset_unit: str | None = None
    token_column: int | None = None  # from 1, or back from -1
    tag_column: int | None = None
    tag_names: tuple[str, ...] | None = None  # for tags that are stored as numbers
    tags_file: str | None = None  # beside a file of sentences
    type_columns: tuple[str, ...] | None = None  # of a spreadsheet
    inner_names: bool = False  # also read the names inside the People's Daily's [bracket groups]
    ignore_labels: bool = False  # read only ids and texts from records and spreadsheets, whatever else they hold


class Reading:
    """One pass over one input."""

    def __init__(self, name: str, options: ReadOptions, findings: Findings) -> None:
        self.name, self.options, self.findings = name, options, findings
        self._unreadable = 0
        self._first_fault = ""

    def unreadable(self, problem: str, outcome: str, place: str, detail: str, advice: str) -> None:
        """Report an item that cannot be read. `refuse_if_misread` later decides whether they were only a few."""
        self.findings.add(f"{problem[0].upper()}{problem[1:]}, {outcome}", f"{place}: {detail}", advice)
        self._unreadable += 1
        self._first_fault = self._first_fault or f"{place}: {problem} ({detail}). {advice}"

    def refuse_if_misread(self, readable: int) -> None:
        if self._unreadable > TOLERATED_SHARE * readable:
            more = f" {self._unreadable:,} items are unreadable in all." if self._unreadable > 1 else ""
            raise InputError(self._first_fault + more)


class Source(Reading):
    """A file or folder, on disk or in a zip archive."""

    def __init__(self, path: AnyPath, options: ReadOptions, findings: Findings, name: str | None = None) -> None:
        super().__init__(name or str(path), options, findings)
        self.path = path
        self.suffix = Path(path.name).suffix.lower()

    def other(self, path: AnyPath) -> "Source":
        return Source(path, self.options, self.findings)

    def sibling(self, suffix: str) -> "Source":
        stem = Path(self.path.name).stem
        lower, upper = self.beside(stem + suffix), self.beside(stem + suffix.upper())
        return upper if not lower.path.is_file() and upper.path.is_file() else lower

    def beside(self, name: str) -> "Source":
        return self.other(cast(Path, self.path.parent) / name)

    def files(self, deep: bool = True) -> Iterator["Source"]:
        """The files of a folder by name, less those that systems hide there."""
        paths: Iterator[AnyPath] = self.path.iterdir()
        for path in sorted(paths, key=str):
            if path.name.startswith((".", "__MACOSX", "~$")):
                continue
            if path.is_file():
                yield self.other(path)
            elif deep and path.is_dir() and not (isinstance(path, Path) and path.is_symlink()):
                yield from self.other(path).files()

    def at(self, line: int) -> str:
        return f"{self.name}, line {line}"

    @contextmanager
    def open(self, newline: str | None = None) -> Iterator[IO[str]]:
        encoding = self.options.encoding
        try:
            codec = codecs.lookup(encoding).name
        except LookupError:
            raise InputError(f"--encoding {encoding} is not an encoding. Try utf-8, gb18030 or utf-16.") from None
        try:
            with self.path.open("r", encoding="utf-8-sig" if codec == "utf-8" else codec, newline=newline) as file:
                yield file
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not {encoding} text ({error}). Name its encoding, such as --encoding gb18030."
            ) from None

    @cached_property
    def head(self) -> list[str]:
        """The first lines, from which the format and layout are recognised."""
        with self.open() as file:
            start = file.read(CHUNK_CHARACTERS)
        if start.count("\0") > 0.1 * len(start):
            raise InputError(f"{self.name} is binary, or UTF-16 text. For the latter pass --encoding utf-16-le.")
        lines = start.split("\n")
        return lines[:-1] if len(start) == CHUNK_CHARACTERS and len(lines) > 1 else lines

    def lines(self) -> Iterator[str]:
        """Lines without their ends."""
        return chain.from_iterable(self.batches_of_lines())

    def lines_with_ends(self) -> Iterator[str]:
        with self.open(newline="") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_CHARACTERS + 1), ""), 1):
                check_size(len(line), self.at(number))
                yield line

    def batches_of_lines(self) -> Iterator[list[str]]:
        count, unfinished = 0, ""
        with self.open() as file:
            while chunk := file.read(max(CHUNK_CHARACTERS, len(unfinished))):
                lines = (unfinished + chunk).split("\n")
                check_size(max(len(lines[0]), len(lines[-1])), self.at(count + 1))
                unfinished = lines.pop()
                count += len(lines)
                yield lines
        if unfinished:
            yield [unfinished]


def check_size(characters: int, place: str) -> None:
    if characters > MAX_RECORD_CHARACTERS:
        raise InputError(f"{place}: a record is over the limit of {MAX_RECORD_CHARACTERS:,} characters. Split it.")


def brief(value: object) -> str:
    """A value as a message shows it."""
    shown = repr(value)
    return shown if len(shown) <= 60 else shown[:59] + "…"
