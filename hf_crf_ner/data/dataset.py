"""A corpus as a `datasets.DatasetDict`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
from datasets.iterable_dataset import ExamplesIterable

from hf_crf_ner.data.corpus import SplitReader, open_corpus
from hf_crf_ner.data.findings import Findings
from hf_crf_ner.data.reading import ReadOptions, labelled_only

_INTEGER, _STRING = datasets.Value("int64"), datasets.Value("string")
FEATURES = datasets.Features(
    id=_STRING, text=_STRING, entities=datasets.List({"start": _INTEGER, "end": _INTEGER, "label": _STRING})
)
_PARTIAL_FEATURES = datasets.Features(FEATURES, unknown=datasets.List(datasets.List(_INTEGER)))


def load_ner_dataset(
    source: str | Path,
    data_dir: str | Path | None = None,
    streaming: bool = False,
    *,
    strict: bool = False,
    **read_options: Any,
) -> datasets.DatasetDict | datasets.IterableDatasetDict:
    """Load a built-in corpus, a file, a folder, a builder script or a Hub dataset. See docs/corpora.md.

    The columns are `id`, `text` and `entities`, with `unknown` where the labels are partial. A test row that has
    no labels has None for `entities`. `read_options` are the fields of `ReadOptions`, such as `encoding`.
    """
    findings = Findings(strict)
    readers = open_corpus(source, data_dir, ReadOptions(**read_options), findings)
    if streaming:
        findings.log()
        streams = {  # not `from_generator`, which pickles the reader for the name of a cache that a stream never has
            name: datasets.IterableDataset(
                ExamplesIterable(numbered_rows, {"split": name, "read": read, "strict": strict}),
                split=datasets.Split(name),
            )
            for name, read in readers.items()
        }
        return datasets.IterableDatasetDict(streams)

    splits = {name: list(_rows(name, read, findings)) for name, read in readers.items()}
    findings.log()
    features = _PARTIAL_FEATURES if any("unknown" in row for rows in splits.values() for row in rows) else FEATURES
    return datasets.DatasetDict(
        {
            name: datasets.Dataset(pa.Table.from_pylist(rows, features.arrow_schema), split=datasets.Split(name))
            for name, rows in splits.items()
        }
    )


def numbered_rows(split: str, read: SplitReader, strict: bool = False) -> Iterator[tuple[int, dict[str, Any]]]:
    """One pass over a split, with its findings logged at the end."""
    findings = Findings(strict)
    yield from enumerate(_rows(split, read, findings))
    findings.log()


def _rows(split: str, read: SplitReader, findings: Findings) -> Iterator[dict[str, Any]]:
    documents = read(findings)
    if split != "test":  # published test sets often come without labels
        documents = labelled_only(documents, findings, require_entities=split == "train")
    for document in documents:
        document.entities = [entity._replace(score=None) for entity in document.entities]
        record = document.to_record()
        record.setdefault("entities", None)
        yield record
