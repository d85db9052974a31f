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
    ranked = sorted(entities, key=lambda entity: (entity.start - entity.end, entity.start, entity.label))
    chains: dict[str, list[Entity]] = {}
    for entity in ranked:
        chains.setdefault(entity.label if by_label else "", []).append(entity)
    kept: list[Entity] = []
    dropped: list[Entity] = []
    for chain in chains.values():
        fits = first_come([entity.start for entity in chain], [entity.end for entity in chain])
        for entity, fit in zip(chain, fits, strict=True):
            (kept if fit else dropped).append(entity)
    return sorted(kept), sorted(dropped)


def first_come(starts: list[int], ends: list[int]) -> list[bool]:
    """For each range in turn, whether it is clear of the earlier ones that were."""
    taken, fits = bytearray(max(ends, default=0)), []
    for start, end in zip(starts, ends, strict=True):
        fits.append(fit := taken.find(1, start, end) < 0)
        if fit:
            taken[start:end] = b"\1" * (end - start)
    return fits
