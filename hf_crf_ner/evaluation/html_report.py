"""The evaluation as one self-contained page. Documents travel as JSON, and the page draws only those on show."""

import base64
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.files import atomic_file
from hf_crf_ner.evaluation.errors import analysis_tables
from hf_crf_ner.evaluation.highlight import mark_up, page_asset, page_head
from hf_crf_ner.evaluation.matching import ERROR_KINDS, match_spans
from hf_crf_ner.evaluation.metrics import Predictions, Span, compare, score_documents, score_table
from hf_crf_ner.model.entity import Entity

_OUTCOMES = ("correct", "unjudged", *ERROR_KINDS)


def write_report(path: str | Path, gold: Sequence[Document], predicted: Predictions, analysis: dict[str, Any]) -> None:
    """`analysis` is what `analyse_errors` returned for the same documents."""
    scores = score_documents(gold, predicted)
    labels = {label: number for number, label in enumerate(scores["types"])}
    documents = [
        _document_record(*compared, entities, labels)
        for compared, entities in zip(compare(gold, predicted), predicted, strict=True)
    ]
    data = {
        "scores": scores,
        "analysis": analysis,
        "tables": [(*score_table(scores), 1), *analysis_tables(analysis)],
        "documents": documents,
        "labels": list(labels),
        "outcomes": _OUTCOMES,
    }
    payload = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")  # no "</script>"
    script = page_asset("report.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    with atomic_file(path) as page:
        page.write(page_head("Evaluation report", f"'sha256-{digest}'") + page_asset("report.html"))
        page.write(f'<script id="data" type="application/json">{payload}</script>\n<script>{script}</script>\n')


def _document_record(
    document: Document, wanted: set[Span], found: set[Span], predicted: Sequence[Entity], labels: dict[str, int]
) -> list[Any]:
    """[id, gold side, predicted side]. A side is its marked-up text, then its entities' types, outcomes and scores."""
    matches = match_spans(wanted, found)

    def side(entities: Sequence[Entity], kinds: dict[Span | None, str]) -> list[Any]:
        return [
            list(mark_up(document.text, entities)),
            [labels.setdefault(entity.label, len(labels)) for entity in entities],
            [_OUTCOMES.index(kinds.get(entity[:3], "unjudged")) for entity in entities],
            [entity.score and round(entity.score, 3) for entity in entities],
        ]

    return [
        document.id,
        side(document.entities, {match.gold: match.kind for match in matches}),
        side(predicted, {match.predicted: match.kind for match in matches}),
    ]
