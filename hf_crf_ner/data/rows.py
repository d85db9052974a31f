"""What the Python interface takes as data: documents, or the rows of a dataset."""

from collections.abc import Iterable, Mapping
from typing import Any

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import InputError
from hf_crf_ner.data.reading import documents_from_rows
from hf_crf_ner.model.entity import Entity


def as_documents(data: Iterable[Any]) -> list[Document]:
    """Documents and the rows of `load_ner_dataset` are taken as they are. Other rows are read as a file's would be."""
    if isinstance(data, str | Mapping):
        raise InputError(f'expected one split, such as load_ner_dataset(...)["train"], got {type(data).__name__}')
    rows = list(data)
    try:
        return [row if isinstance(row, Document) else _from_our_row(row, number) for number, row in enumerate(rows)]
    except (KeyError, TypeError, ValueError):
        return list(documents_from_rows(data if hasattr(data, "features") else rows))


def _from_our_row(row: Mapping[str, Any], number: int) -> Document:
    entities = row["entities"]
    return Document(
        id=str(row.get("id", number)),
        text=row["text"],
        entities=[Entity(entity["start"], entity["end"], entity["label"]) for entity in entities or ()],
        unknown=[(start, end) for start, end in row.get("unknown") or ()],
        labelled=entities is not None,
    )
