"""Label Studio's tasks. Its JSON-MIN export is ordinary records."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import IO, Any

from hf_crf_ner.data.document import Document


def flatten(task: Any, text_field: str | None, usual_text_fields: Sequence[str]) -> Iterator[Any]:
    """A flat record for each different annotation of a task, or one without labels if it has none.

    A task's predictions are a model's guesses, so they are not labels. Whatever is not a task passes through.
    """
    if not (isinstance(task, Mapping) and isinstance(task.get("data"), Mapping)):
        yield task
        return
    data = {name: value for name, value in task["data"].items() if isinstance(value, str) and name != "id"}
    if not text_field and len(data) == 1:
        data = {usual_text_fields[0]: next(iter(data.values()))}
    record = {**data, "id": task["data"].get("id", task.get("id"))}
    annotations = task.get("annotations") or task.get("completions") or []
    seen = []
    for annotation in annotations if isinstance(annotations, list) else [annotations]:
        if not (isinstance(annotation, Mapping) and isinstance(annotation.get("result"), list)):
            spans = [annotation]  # an unknown shape, which the record reader reports
        elif annotation.get("was_cancelled") or annotation.get("skipped"):
            continue
        else:
            spans = [span for result in annotation["result"] if (span := _span(result))]
        if spans not in seen:
            seen.append(spans)
            yield record | {"label": spans}
    if not seen:
        yield record


def _span(result: Any) -> Any:
    if not isinstance(result, Mapping):
        return result
    if result.get("type") in ("relation", "choices", "textarea", "rating", "number", "taxonomy"):
        return None
    return result.get("value", result)


def write(documents: Iterable[Document], file: IO[str], predicted: bool) -> None:
    """Write tasks to import. Predictions become pre-annotations, which a person still has to submit."""
    documents, leading = iter(documents), []
    for document in () if predicted else documents:  # the first entity tells what the texts without any are
        leading.append(document)
        if document.entities:
            predicted = document.entities[0].score is not None
            break
    file.write("[")
    for number, document in enumerate(chain(leading, documents)):
        file.write((",\n" if number else "\n") + json.dumps(_task(document, predicted), ensure_ascii=False))
    file.write("\n]\n")


def _task(document: Document, predicted: bool) -> dict[str, Any]:
    task: dict[str, Any] = {"data": {"id": document.id, "text": document.text}}
    results = [
        {
            "id": f"e{number}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {"start": start, "end": end, "text": document.text[start:end], "labels": [label]},
        }
        | ({} if score is None else {"score": score})
        for number, (start, end, label, score) in enumerate(document.entities, 1)
    ]
    scores = [entity.score for entity in document.entities if entity.score is not None]
    if scores or predicted:
        task["predictions"] = [{"model_version": "hf-crf-ner", "score": min(scores, default=1.0), "result": results}]
    elif document.labelled:
        task["annotations"] = [{"result": results}]
    return task
