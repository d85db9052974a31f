"""Parquet files, as the Hub stores datasets. pyarrow is slow to import, so it loads on first use."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import IO, Any

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import InputError
from hf_crf_ner.data.formats import records
from hf_crf_ner.data.formats.source import Reading, Source

_BATCH_ROWS = 2048


def read(source: Source) -> Iterator[Document]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with source.path.open("rb") as file:
            table = pq.ParquetFile(file)
            options = replace(source.options, tag_names=source.options.tag_names or _class_names(table, source))
            rows = (row for batch in table.iter_batches(_BATCH_ROWS) for row in batch.to_pylist())
            placed = ((f"{source.name}, row {number}", row) for number, row in enumerate(rows, 1))
            yield from records.read(placed, Reading(source.name, options, source.findings))
    except pa.ArrowException as error:
        raise InputError(f"{source.name} is not a whole Parquet file ({error}). Copy or export it again.") from None


def _class_names(table: Any, source: Source) -> tuple[str, ...] | None:
    """The names of the tags, which `datasets` stores beside the schema."""
    metadata = json.loads((table.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    feature = records.labels_field(metadata.get("info", {}).get("features", {}), source.options)[1]
    inner = feature[0] if isinstance(feature, list) else (feature or {}).get("feature", {})
    return tuple(inner.get("names", ())) or None


def write(documents: Iterable[Document], file: IO[bytes]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    entity = pa.struct({"start": pa.int64(), "end": pa.int64(), "label": pa.string(), "score": pa.float64()})
    regions = pa.list_(pa.list_(pa.int64()))
    schema = pa.schema({"id": pa.string(), "text": pa.string(), "entities": pa.list_(entity), "unknown": regions})
    rows = (document.to_record() for document in documents)
    with pq.ParquetWriter(file, schema) as writer:
        while batch := list(islice(rows, _BATCH_ROWS)):
            writer.write_table(pa.Table.from_pylist(batch, schema))
