"""Counts and lengths, in characters."""

from collections.abc import Iterable, Sequence
from typing import Any

from hf_crf_ner.data.document import Document


def describe_split(documents: Sequence[Document]) -> dict[str, Any]:
    mentions: dict[str, list[str]] = {}
    for document in documents:
        for start, end, label, _ in document.entities:
            mentions.setdefault(label, []).append(document.text[start:end])
    return {
        "documents": len(documents),
        "without_entities": sum(not document.entities for document in documents),
        "characters": sum(len(document.text) for document in documents),
        "entities": sum(map(len, mentions.values())),
        "length": _lengths(document.text for document in documents),
        "types": {
            label: {"entities": len(texts), "distinct": len(set(texts)), "length": _lengths(texts)}
            for label, texts in sorted(mentions.items())
        },
    }


def _lengths(texts: Iterable[str]) -> dict[str, int]:
    lengths = sorted(map(len, texts)) or [0]
    return {"min": lengths[0], "median": lengths[len(lengths) // 2], "max": lengths[-1]}
