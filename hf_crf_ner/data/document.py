"""A text with its entities, and the record that stores it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from hf_crf_ner.model.entity import Entity


@dataclass(slots=True)
class Document:
    id: str
    text: str
    entities: list[Entity] = field(default_factory=list)
    unknown: list[tuple[int, int]] = field(default_factory=list)  # regions that may hold more entities than are marked
    labelled: bool = True  # False for raw text, which is not the same as a text with no entity
    place: str = field(default="", compare=False)  # file and line or record, for messages

    @property
    def where(self) -> str:
        return self.place or f"document {self.id}"

    def to_record(self) -> dict[str, Any]:
        """One line of the JSONL document format."""
        record: dict[str, Any] = {"id": self.id, "text": self.text}
        if self.labelled:
            record["entities"] = [
                {"start": start, "end": end, "label": label} | ({} if score is None else {"score": score})
                for start, end, label, score in self.entities
            ]
        if self.unknown:
            record["unknown"] = [list(region) for region in self.unknown]
        return record


def types_in(documents: Iterable[Document]) -> set[str]:
    return {entity.label for document in documents for entity in document.entities}


def regions_outside(entities: Iterable[Entity], length: int) -> list[tuple[int, int]]:
    regions, position = [], 0
    for start, end in [*sorted(entity[:2] for entity in entities), (length, length)]:
        if position < start:
            regions.append((position, start))
        position = max(position, end)
    return regions
