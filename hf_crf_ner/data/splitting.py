"""A seeded split by document that keeps copies of a text together and rare types on every side."""

import math
import random
from collections.abc import Iterable, Mapping

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import InputError


def text_key(document: Document) -> str:
    """What copies of a text have in common, whatever their spacing."""
    return "".join(document.text.split())


def group_by_text(documents: Iterable[Document]) -> dict[str, list[Document]]:
    copies: dict[str, list[Document]] = {}
    for document in documents:
        copies.setdefault(text_key(document), []).append(document)
    return copies


def split_documents(
    documents: Iterable[Document], fractions: Mapping[str, float], seed: int
) -> dict[str, list[Document]]:
    """Share out the documents, keeping their order.

    The largest split gets every type, and the others each type that a spare text holds, while they have room.
    A split with a fraction above 0 is empty only when there are fewer distinct texts than splits.
    """
    if not (all(fraction >= 0 for fraction in fractions.values()) and math.isclose(sum(fractions.values()), 1)):
        raise InputError(f"the fractions of a split must be at least 0 and add up to 1, not {dict(fractions)}.")
    documents = list(documents)
    copies = group_by_text(documents)
    texts = list(copies)
    random.Random(seed).shuffle(texts)
    texts.sort(key=lambda text: len(copies[text]))

    names = sorted((name for name in fractions if fractions[name]), key=lambda name: -fractions[name])
    sizes = dict.fromkeys(names, 0)
    homes: dict[str, str] = {}

    def place(text: str, name: str) -> None:
        homes[text] = name
        sizes[name] += len(copies[text])

    holders = _texts_by_type(texts, copies)
    for name in names:
        for candidates in holders:
            has_room = name == names[0] or sizes[name] < fractions[name] * len(documents)
            spare = next((text for text in candidates if text not in homes), None)
            if has_room and spare is not None and not any(homes.get(text) == name for text in candidates):
                place(spare, name)
    for text in reversed(texts):  # the most copied first, while there is room to even them out
        if text not in homes:
            place(text, min(names, key=lambda name: (sizes[name] + len(copies[text])) / fractions[name]))
    for name in names:
        if not sizes[name]:
            _give_one_text(homes, name)

    splits: dict[str, list[Document]] = {name: [] for name in fractions}
    for document in documents:
        splits[homes[text_key(document)]].append(document)
    return splits


def _texts_by_type(texts: list[str], copies: Mapping[str, list[Document]]) -> list[list[str]]:
    """The texts that hold each type, rarest type first."""
    holders: dict[str, list[str]] = {}
    for text in texts:
        for label in sorted({entity.label for document in copies[text] for entity in document.entities}):
            holders.setdefault(label, []).append(text)
    return sorted(holders.values(), key=len)


def _give_one_text(homes: dict[str, str], name: str) -> None:
    """Move the last text that was placed in a split which can spare it."""
    firsts = {home: text for text, home in reversed(homes.items())}
    spare = next((text for text in reversed(homes) if text != firsts[homes[text]]), None)
    if spare is not None:
        homes[spare] = name
