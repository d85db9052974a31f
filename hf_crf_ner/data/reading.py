"""Files and rows to documents. The format is recognised from the content."""

import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.formats import boson, brat, columns, json_records, parallel, parquet, plain, records, sheets, slash
from hf_crf_ner.data.formats.source import TASKS, Reading, ReadOptions, Source
from hf_crf_ner.data.formats.spans import OFFSET_UNITS, SPAN_ENDS, tidy_entities

__all__ = ["READERS", "ReadOptions", "documents_from_rows", "labelled_only", "read_documents", "read_tag_pairs"]

READERS: dict[str, Callable[[Source], Iterator[Document]]] = {
    "json": json_records.read,
    "jsonl": json_records.read,
    "parquet": parquet.read,
    "columns": columns.read,
    "parallel": parallel.read,
    "brat": brat.read,
    "slash": slash.read,
    "boson": boson.read,
    "csv": sheets.read_csv,
    "xlsx": sheets.read_xlsx,
    "words": plain.read_words,
    "text": plain.read,
}
CHOICES = {"format": tuple(READERS), "task": TASKS, "offset_unit": OFFSET_UNITS, "span_end": SPAN_ENDS}
_RECOGNISERS = {  # in the order in which they are asked
    "brat": brat.recognises,
    "parallel": parallel.recognises,
    "json": json_records.recognises,
    "boson": boson.recognises,
    "slash": slash.recognises,
    "columns": columns.recognises,
    "csv": sheets.recognises_csv,
    "words": plain.recognises_words,
}
_DEFAULTS = ReadOptions()


def read_documents(
    path: str | Path, options: ReadOptions = _DEFAULTS, findings: Findings | None = None
) -> Iterator[Document]:
    """Read a file, a zip archive or a brat folder, a document at a time. "-" is standard input.

    What is repaired or left out goes to `findings`, or without them to the log at the end.
    """
    return _finished(lambda findings: _read_path(path, options, findings), options, findings)


def documents_from_rows(
    rows: Iterable[Any],
    options: ReadOptions = _DEFAULTS,
    findings: Findings | None = None,
    source: str = "dataset",
) -> Iterator[Document]:
    """Read rows of any shape that a JSON file may have. A dataset's `ClassLabel` names its tags."""
    features = {name.lower(): feature for name, feature in (getattr(rows, "features", None) or {}).items()}
    tag = getattr(records.labels_field(features, options)[1], "feature", None)
    options = replace(options, tag_names=options.tag_names or tuple(getattr(tag, "names", ())))
    placed = ((f"{source}, row {number}", row) for number, row in enumerate(rows, 1))
    return _finished(lambda findings: records.read(placed, Reading(source, options, findings)), options, findings)


def labelled_only(
    documents: Iterable[Document], findings: Findings, require_entities: bool = True
) -> Iterator[Document]:
    """Leave out and count the documents that nobody labelled. It is an error if no label remains."""
    first, any_labelled, any_entity = None, False, False
    for document in documents:
        first = first or document.where
        if document.labelled:
            any_labelled, any_entity = True, any_entity or bool(document.entities)
            yield document
        else:
            advice = 'It was skipped or never labelled. For a text that has no entity, write "entities": [].'
            findings.add("Unlabelled text, left out", document.where, advice, "note")
    if first is None:
        raise InputError("The data has no documents. Check that it is the right file.")
    if not any_labelled:
        raise InputError(
            f"{first}: no labels here or in any later record; it was read as raw text. "
            "Give labelled data, or say where the labels are with --format, --entities_field or --task."
        )
    if require_entities and not any_entity:
        raise InputError(f"{first}: no entity here or in any later record. Export the data again with its labels.")


def read_tag_pairs(
    path: str | Path, options: ReadOptions = _DEFAULTS, findings: Findings | None = None
) -> Iterator[columns.Sentence]:
    """The sentences of a `word ... gold predicted` file. Each row is (token, gold tag, predicted tag)."""
    source = Source(Path(path), options, findings or Findings())
    layout = columns.required_layout(source)
    if layout.width < 3:
        raise InputError(f"{path} has two columns. Give `word gold predicted` rows, or a gold and a predicted file.")
    return columns.sentences(source, layout, [layout.width - 2, layout.width - 1])


def _finished(
    read: Callable[[Findings], Iterable[Document]], options: ReadOptions, findings: Findings | None
) -> Iterator[Document]:
    for name, choices in CHOICES.items():
        if getattr(options, name) not in (None, *choices):
            raise InputError(f"--{name} {getattr(options, name)} is not known. Choose from {', '.join(choices)}.")
    collected = findings or Findings()
    for number, document in enumerate(read(collected), 1):
        document.id = document.id or str(number)
        if document.entities:
            tidy_entities(document, collected)
        yield document
    if findings is None:
        collected.log()


def _read_path(path: str | Path, options: ReadOptions, findings: Findings) -> Iterator[Document]:
    file = Path(path)
    if file.is_file() or file.is_dir():
        yield from _read(Source(file, options, findings))
    elif str(path) == "-" or file.exists():  # a pipe can be read only once, and recognising the format takes a look
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "input")
            with copy.open("wb") as target, sys.stdin.buffer if str(path) == "-" else file.open("rb") as pipe:
                shutil.copyfileobj(pipe, target)
            yield from _read(Source(copy, options, findings, "standard input" if str(path) == "-" else str(path)))
    else:
        raise InputError(f"{path} does not exist. Check the path.")


def _read(source: Source) -> Iterator[Document]:
    if source.path.is_dir():
        return _read_folder(source)
    with source.path.open("rb") as file:
        signature = file.read(5)
    if signature == b"PAR1\x15":
        return parquet.read(source)
    if signature.startswith(b"PK\x03\x04") and isinstance(source.path, Path):
        return _read_zip(source, source.path)
    if signature.startswith((b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PK\x03\x04")):
        raise InputError(f"{source.name} is compressed, or an old or locked workbook. Unpack it, or save it as .xlsx.")
    recognised = (name for name, recognises in _RECOGNISERS.items() if recognises(source))
    return READERS[source.options.format or next(recognised, "text")](source)


def _read_folder(source: Source) -> Iterator[Document]:
    if brat.recognises(source):
        return brat.read(source)
    if parallel.recognises(source):
        return parallel.read(source)
    files = list(islice(source.files(), 2))
    if len(files) != 1:
        held = f"several files, such as {files[0].path.name} and {files[1].path.name}" if files else "no files"
        raise InputError(f"{source.name} holds {held}. Give one file, or a folder of brat's .txt and .ann files.")
    return _read(files[0])


def _read_zip(source: Source, path: Path) -> Iterator[Document]:
    try:
        with zipfile.ZipFile(path) as archive:
            if "xl/workbook.xml" in archive.namelist():
                yield from sheets.read_xlsx(source)
            else:
                yield from _read_folder(source.other(zipfile.Path(archive)))
    except (zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{source.name} is damaged or cut short ({error}). Copy or save it again.") from None
