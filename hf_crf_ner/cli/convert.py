"""`hf-crf-ner convert INPUT OUTPUT`."""

import argparse
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from hf_crf_ner.cli.options import add_read_arguments, add_write_arguments, read_options
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings, InputError, logger
from hf_crf_ner.data.reading import labelled_only, read_documents
from hf_crf_ner.data.writing import output_format, write_documents


@dataclass
class _Counts:
    documents: int = 0
    labelled: int = 0
    entities: int = 0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="a file in any readable format, a brat folder, or - for standard input")
    parser.add_argument("output", help="a .jsonl, .conll or .parquet file, or - for standard output")
    parser.add_argument("--keep_unlabelled", action="store_true", help="keep texts that were skipped or never labelled")
    add_read_arguments(parser)
    add_write_arguments(parser)


def run(args: argparse.Namespace) -> None:
    format = output_format(args.output, args.output_format)
    source, target = Path(args.input), Path(args.output)
    if source.is_file() and target.is_file() and source.samefile(target):
        raise InputError(f"{target} is the input. Write to another file, as a conversion may leave something out.")
    options, findings = read_options(args), Findings(args.strict)
    counts = _Counts()
    documents = _counted(read_documents(args.input, options, findings), counts, args.input)
    if format == "columns" or not args.keep_unlabelled:
        documents = _labelled_unless_raw(documents, findings, allow_raw=format != "columns")
    write_documents(documents, args.output, format, findings, args.scheme)
    findings.log()
    raw = "" if counts.labelled else " They are raw text, without labels."
    logger.info(f"Read {counts.documents:,} documents with {counts.entities:,} entities.{raw}")


def _counted(documents: Iterable[Document], counts: _Counts, name: str) -> Iterator[Document]:
    for document in documents:
        counts.documents += 1
        counts.labelled += document.labelled
        counts.entities += len(document.entities)
        yield document
    if not counts.documents:
        raise InputError(f"{name} has no documents. Check that it is the right file.")


def _labelled_unless_raw(documents: Iterator[Document], findings: Findings, allow_raw: bool) -> Iterator[Document]:
    """A file with no labels at all is raw text on its way to a labelling tool, and passes whole."""
    with tempfile.TemporaryFile() as waiting:  # on disk, so that memory stays flat
        first_labelled = []
        for document in documents:
            if document.labelled:
                first_labelled.append(document)
                break
            pickle.dump(document, waiting)
        end = waiting.tell()
        waiting.seek(0)
        leading = iter(lambda: pickle.load(waiting) if waiting.tell() < end else None, None)
        if allow_raw and not first_labelled:
            yield from leading
        else:
            yield from labelled_only(chain(leading, first_labelled, documents), findings, require_entities=False)
