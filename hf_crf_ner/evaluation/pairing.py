"""Finds each gold document's predictions in another file. Texts decide, since ids and order may not survive."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.formats.source import brief
from hf_crf_ner.data.splitting import group_by_text
from hf_crf_ner.model.entity import Entity


def pair_predictions(gold: Sequence[Document], predicted: Iterable[Document], findings: Findings) -> list[list[Entity]]:
    """The predicted entities of each labelled gold document, at offsets in its text.

    Texts may differ in white space. Copies of a text pair by id where ids agree, and otherwise in order.
    """
    predicted = list(predicted)
    if predicted and not any(document.labelled for document in predicted):
        raise InputError(f"{predicted[0].where}: no predictions here or later; it was read as raw text. See --format.")
    answers = group_by_text(predicted)
    partners: dict[int, Document] = {}
    for text, copies in group_by_text(gold).items():
        ours, theirs = [document for document in copies if document.labelled], answers.pop(text, [])
        if len(theirs) == len(copies):  # the unlabelled copies were predicted too
            ours = copies
        if sorted(document.id for document in ours) == sorted(document.id for document in theirs):
            ours, theirs = (sorted(side, key=lambda document: document.id) for side in (ours, theirs))
        partners |= zip(map(id, ours), theirs, strict=False)
        if len(theirs) > len(ours):
            answers[text] = theirs[len(ours) :]

    labelled = [document for document in gold if document.labelled]
    unanswered = [document for document in labelled if id(document) not in partners and document.text.strip()]
    _refuse_leftovers(unanswered, [document for text in answers if text for document in answers[text]])
    return [_entities_in(document, partners.get(id(document), document), findings) for document in labelled]


def _refuse_leftovers(unanswered: list[Document], unasked: list[Document]) -> None:
    faults = [
        f"{documents[0].where}: {brief(documents[0].text)} {fault} ({len(documents):,} in all)"
        for documents, fault in ((unanswered, "has no prediction"), (unasked, "has no gold document"))
        if documents
    ]
    if faults:
        raise InputError(f"{'; '.join(faults)}. Both files must hold the same texts.")


def _entities_in(gold: Document, answer: Document, findings: Findings) -> list[Entity]:
    if not answer.labelled:
        advice = 'For a text with no entity, write "entities": [].'
        findings.add("Record with no predictions, scored as finding nothing", answer.where, advice)
    if answer.text == gold.text:
        return answer.entities
    ours, theirs = ([at for at, character in enumerate(d.text) if not character.isspace()] for d in (gold, answer))
    return [
        entity._replace(
            start=ours[bisect_left(theirs, entity.start)], end=ours[bisect_left(theirs, entity.end) - 1] + 1
        )
        for entity in answer.entities
    ]
