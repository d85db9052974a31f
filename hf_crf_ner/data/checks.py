"""What is wrong with a corpus as a whole. Faults in a single record are the readers' business."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, chain

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings
from hf_crf_ner.data.formats.source import brief
from hf_crf_ner.data.splitting import text_key
from hf_crf_ner.model.entity import Entity

RARE_BELOW = 10  # entities of a type in train
LONG_ENTITY = 100  # characters

Splits = Mapping[str, Sequence[Document]]


def check_corpus(splits: Splits, findings: Findings) -> None:
    """Add a finding for each fault. Nothing is changed or left out."""
    _check_types(splits, findings)
    _check_copies(splits, findings)
    documents = list(chain.from_iterable(splits.values()))
    _check_documents(documents, findings)
    _check_strings(documents, findings)


def describe_entity(document: Document, entity: Entity) -> str:
    return f"{brief(document.text[entity.start : entity.end])} as {entity.label!r}"


def _check_types(splits: Splits, findings: Findings) -> None:
    counts = {
        name: Counter(entity.label for document in documents for entity in document.entities)
        for name, documents in splits.items()
    }
    for name in counts:
        if not counts[name]:
            findings.add("Split with no entity", name, "Check that the labels were exported with the texts.")
    spellings: dict[str, list[str]] = {}
    for label in sorted({label for labels in counts.values() for label in labels}):
        spellings.setdefault("".join(unicodedata.normalize("NFKC", label).casefold().split()), []).append(label)
    for alike in spellings.values():
        if len(alike) > 1:
            advice = "They are learnt as different types. Give each type one spelling."
            findings.add(
                "Type names that differ only in case, width or spacing", " and ".join(map(repr, alike)), advice
            )
    if "train" not in counts:
        return

    train = counts.pop("train")
    for label, count in sorted(train.items()):
        if count < RARE_BELOW:
            advice = "Label more of it, or merge it into another type."
            findings.add(f"Type with under {RARE_BELOW} entities in train", f"{label!r} has {count}", advice, "note")
    for name, labels in counts.items():
        for label in sorted(labels.keys() - train.keys()):
            advice = "Its recall will be 0. Correct the name, or add examples to train."
            findings.add("Type that train lacks", f"{label!r}, {labels[label]:,} in {name}", advice)
        for label in sorted(train.keys() - labels.keys()):
            advice = "The score says nothing about this type. Add examples of it."
            findings.add(f"Type that {name} lacks", repr(label), advice, "note")


def _check_copies(splits: Splits, findings: Findings) -> None:
    copies: dict[str, list[tuple[str, Document]]] = {}
    for name, documents in splits.items():
        for document in documents:
            copies.setdefault(text_key(document), []).append((name, document))
    for group in copies.values():
        if len(group) == 1:
            continue
        origin, original = group[0]
        labelling = _labelling(original)
        firsts = {origin: original}
        for name, document in group[1:]:
            place = f"{document.where} and {original.where}"
            if _labelling(document) != labelling:
                findings.add("Conflicting labels on copies of a text", place, "Keep the right one.")
            if name != origin:
                advice = "This leak inflates the score. Remove it from one side, or use `hf-crf-ner split`."
                findings.add(f"Text in {name} that is also in {origin}", place, advice)
            if name in firsts:
                place = f"{document.where} repeats {firsts[name].where}"
                findings.add("Text repeated within a split", place, "Each copy counts again.", "note")
            firsts.setdefault(name, document)


def _labelling(document: Document) -> set[tuple[int, int, str]]:
    """The spans, at offsets that skip white space as `text_key` does."""
    solid = list(accumulate((not character.isspace() for character in document.text), initial=0))
    return {(solid[entity.start], solid[entity.end], entity.label) for entity in document.entities}


def _check_documents(documents: Sequence[Document], findings: Findings) -> None:
    for document in documents:
        if "\ufffd" in document.text:
            advice = "Something decoded it wrongly before. Export it again if you can."
            findings.add("Text with a replacement character (U+FFFD)", document.where, advice, "note")
        for entity in document.entities:
            if entity.end - entity.start > LONG_ENTITY:
                place = f"{document.where}: {describe_entity(document, entity)}"
                advice = "Check its ends: taggers rarely get such long spans exactly right."
                findings.add(f"Entity of over {LONG_ENTITY} characters", place, advice, "note")
        for outer, inner in _overlaps(document.entities):
            place = f"{document.where}: {describe_entity(document, outer)} and {describe_entity(document, inner)}"
            if outer.label == inner.label:
                findings.add("Entity that overlaps one of its own type", place, "No head learns both. Keep one.")
            else:
                advice = "`--head span` learns both; the other heads learn the longer."
                findings.add("Entity that overlaps one of another type", place, advice, "note")


def _overlaps(entities: Sequence[Entity]) -> Iterator[tuple[Entity, Entity]]:
    """Each entity that starts inside another, after that other: one of its own type if there is one."""
    furthest: dict[str | None, Entity] = {}  # of each type, and of any
    for entity in sorted(entities, key=lambda entity: (entity.start, -entity.end)):
        earlier = [furthest[key] for key in (entity.label, None) if key in furthest]
        if outer := next((other for other in earlier if other.end > entity.start), None):
            yield outer, entity
        for key in (entity.label, None):
            if furthest.setdefault(key, entity).end < entity.end:
                furthest[key] = entity


def _check_strings(documents: Sequence[Document], findings: Findings) -> None:
    uses: dict[str, dict[str, list[Document]]] = {}
    for document in documents:
        for start, end, label, _ in document.entities:
            uses.setdefault(document.text[start:end], {}).setdefault(label, []).append(document)
    mixed = [text for text in uses if len(uses[text]) > 1]
    for text in sorted(mixed, key=lambda text: -sum(map(len, uses[text].values()))):
        ranked = sorted(uses[text].items(), key=lambda use: -len(use[1]))
        ways = " and ".join(f"{len(holders):,} as {label!r}" for label, holders in ranked)
        place = f"{brief(text)}, {ways}, the last in {ranked[-1][1][0].where}"
        advice = "Context can justify it. Where it does not, correct the rarer label."
        findings.add("String labelled in more than one way", place, advice, "note")
