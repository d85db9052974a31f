"""The span that everything reads, writes and scores."""

from collections.abc import Iterable
from typing import NamedTuple


class Entity(NamedTuple):
    """`text[start:end]`, in code points. Only predictions have a score."""

    start: int
    end: int
    label: str
    score: float | None = None


def separate_overlaps(entities: Iterable[Entity], *, by_label: bool = False) -> tuple[list[Entity], list[Entity]]:
    """Split entities into those that one chain of tags can hold and the rest, both in text order.

    The longer of two overlapping entities stays, then the earlier, whatever order they come in.
    With `by_label` each label has a chain of its own.
    """
    kept: list[Entity] = []
    dropped: list[Entity] = []
    taken: dict[str, set[int]] = {}
    for entity in sorted(entities, key=lambda entity: (entity.start - entity.end, entity.start, entity.label)):
        chain = taken.setdefault(entity.label if by_label else "", set())
        positions = range(entity.start, entity.end)
        if chain.isdisjoint(positions):
            chain.update(positions)
            kept.append(entity)
        else:
            dropped.append(entity)
    return sorted(kept), sorted(dropped)
