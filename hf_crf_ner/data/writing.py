"""Documents to files. What a format cannot hold is counted."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.files import atomic_file
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.formats import columns, json_records, label_studio, parquet
from hf_crf_ner.data.tagged import SCHEMES

OUTPUT_FORMATS = ("jsonl", "columns", "doccano", "label_studio", "parquet")
_COLUMN_SUFFIXES = ("conll", "txt", "tsv", "iob", "iob2", *map(str.lower, SCHEMES))
_FORMAT_OF_SUFFIX = {"": "jsonl", "jsonl": "jsonl", "ndjson": "jsonl", "parquet": "parquet"} | dict.fromkeys(
    _COLUMN_SUFFIXES, "columns"
)


def output_format(path: str | Path | None, format: str | None = None) -> str:
    """The format to write: the one asked for, or else that of the extension. Call it early to fail early."""
    format = format or _FORMAT_OF_SUFFIX.get(_suffix(path))
    if format not in OUTPUT_FORMATS:
        raise InputError(
            f"{path}: which format? End the name in .jsonl, .conll or .parquet, "
            f"or pass --output_format with one of {', '.join(OUTPUT_FORMATS)}."
        )
    return format


def write_documents(
    documents: Iterable[Document],
    path: str | Path | None,
    format: str | None = None,
    findings: Findings | None = None,
    scheme: str | None = None,
    predicted: bool = False,
) -> None:
    """Write a document at a time to `path`, or to standard output if it is "-" or None.

    `scheme` is for columns: by default the extension, as in `.bmes`, or else BIO. `predicted` says that the entities
    are a model's, even where it found none. Losses go to `findings`, or without them to the log.
    """
    format = output_format(path, format)
    with _output(path, "wb" if format == "parquet" else "w", findings) as (file, findings):
        documents = _counting_losses(documents, format, findings)
        if format == "parquet":
            parquet.write(documents, file)
        elif format == "label_studio":
            label_studio.write(documents, file, predicted)
        elif format == "columns":
            columns.write(([document] for document in documents), file, findings, _scheme(path, scheme))
        else:
            record = json_records.doccano_record if format == "doccano" else Document.to_record
            json_records.write(map(record, documents), file)


def write_conlleval(
    pairs: Iterable[tuple[Document, Document]],
    path: str | Path | None,
    findings: Findings | None = None,
    scheme: str | None = None,
) -> None:
    """Write `token gold predicted` rows from pairs of a gold and a predicted document with the same text."""
    with _output(path, "w", findings) as (file, findings):
        columns.write(pairs, file, findings, _scheme(path, scheme))


def _suffix(path: str | Path | None) -> str:
    return Path(path or "").suffix.lower().removeprefix(".")


def _scheme(path: str | Path | None, scheme: str | None) -> str:
    if scheme and scheme.upper() not in SCHEMES:
        raise InputError(f"--scheme {scheme} is not known. Choose from {', '.join(SCHEMES)}.")
    return scheme or (_suffix(path) if _suffix(path).upper() in SCHEMES else "BIO")


@contextmanager
def _output(path: str | Path | None, mode: str, findings: Findings | None) -> Iterator[tuple[IO[Any], Findings]]:
    collected = findings or Findings()
    if path not in (None, "-"):
        with atomic_file(path, mode) as file:
            yield file, collected
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # data, whatever the locale
        yield (sys.stdout.buffer if "b" in mode else sys.stdout), collected
        sys.stdout.flush()
    if findings is None:
        collected.log()


def _counting_losses(documents: Iterable[Document], format: str, findings: Findings) -> Iterator[Document]:
    if format in ("jsonl", "parquet"):
        yield from documents
        return
    advice = "JSONL and Parquet hold everything."
    for number, document in enumerate(documents, 1):
        if format == "columns" and not document.labelled:
            findings.add("Unlabelled text, left out of the columns", document.where, advice)
            continue
        if document.unknown:
            findings.add(f"Unknown regions, written to {format} as having no entity", document.where, advice)
        if format != "label_studio" and any(entity.score is not None for entity in document.entities):
            findings.add(f"Scores, not written to {format}", document.where, advice, "note")
        if format == "columns" and document.id != str(number):
            findings.add("Record id, not written to columns", document.where, advice, "note")
        yield document
