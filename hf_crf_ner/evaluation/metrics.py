"""Strict entity precision, recall and F1, and tag accuracy, against whole documents."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.terminal import format_table
from hf_crf_ner.model.entity import Entity

SCORE_COLUMNS = ("precision", "recall", "f1", "support", "predicted", "correct")

Span = tuple[int, int, str]
Predictions = Sequence[Sequence[Entity]]  # the entities found in each gold document


def compare(gold: Sequence[Document], predicted: Predictions) -> Iterator[tuple[Document, set[Span], set[Span]]]:
    """Each document with its gold spans, and the predicted spans that its labels can call right or wrong."""
    if len(gold) != len(predicted):
        raise ValueError(f"expected predictions for {len(gold)} documents, got {len(predicted)}")
    for document, entities in zip(gold, predicted, strict=True):
        wanted = {entity[:3] for entity in document.entities}
        found = {entity[:3] for entity in entities}
        if document.unknown:
            unknown = _unknown_positions(document)
            found = {span for span in found if span in wanted or not unknown.issuperset(range(*span[:2]))}
        yield document, wanted, found


def score_counts(correct: int, predicted: int, support: int) -> dict[str, Any]:
    """Precision, recall and F1 beside the counts behind them. A share of nothing is 0."""
    return {
        "precision": share(correct, predicted),
        "recall": share(correct, support),
        "f1": share(2 * correct, predicted + support),
        "support": support,
        "predicted": predicted,
        "correct": correct,
    }


def share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def score_documents(gold: Sequence[Document], predicted: Predictions) -> dict[str, Any]:
    """Micro-averaged scores, with the same for each type under "types".

    A prediction is correct when its start, end and type are those of a gold entity, nested or not.
    "accuracy" is the share of characters whose BIO tags are right; for a type, its tags alone count.
    """
    support, guessed, correct, mistagged = (Counter[str]() for _ in range(4))
    characters = mistagged_characters = 0
    for document, wanted, found in compare(gold, predicted):
        support.update(span[2] for span in wanted)
        guessed.update(span[2] for span in found)
        correct.update(span[2] for span in wanted & found)
        characters += len(document.text)
        if wanted == found and not document.unknown:
            continue
        gold_tags = _character_tags(wanted)
        unjudged = _unknown_positions(document) - {position for position, _, _ in gold_tags}
        characters -= len(unjudged)
        wrong = {tag[:2] for tag in gold_tags ^ _character_tags(found) if tag[0] not in unjudged}
        mistagged.update(label for _, label in wrong)
        mistagged_characters += len({position for position, _ in wrong})

    types = {
        label: score_counts(correct[label], guessed[label], support[label])
        | {"accuracy": share(characters - mistagged[label], characters)}
        for label in sorted(support | guessed)
    }
    overall = score_counts(correct.total(), guessed.total(), support.total())
    return overall | {"accuracy": share(characters - mistagged_characters, characters), "types": types}


def format_scores(scores: dict[str, Any]) -> str:
    return f"{format_table(*score_table(scores))}\ncharacter tag accuracy: {100 * scores['accuracy']:.2f}"


def score_table(scores: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    """A header and rows in percent: a row a type, then all types together."""
    rows = [score_row(name, row) for name, row in [*scores["types"].items(), ("overall", scores)]]
    return ["type", *SCORE_COLUMNS], rows


def score_row(name: str, scores: dict[str, Any]) -> list[str]:
    percentages = [f"{100 * scores[column]:.2f}" for column in SCORE_COLUMNS[:3]]
    return [name, *percentages, *(f"{scores[column]:,}" for column in SCORE_COLUMNS[3:])]


def _unknown_positions(document: Document) -> set[int]:
    return {position for start, end in document.unknown for position in range(start, end)}


def _character_tags(spans: set[Span]) -> set[tuple[int, str, bool]]:
    return {(position, label, position == start) for start, end, label in spans for position in range(start, end)}
