"""Our entity scores as an `evaluate` metric that needs no network: `EntityF1().compute(predictions=, references=)`."""

from collections.abc import Sequence
from typing import Any

import datasets
import evaluate

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.tagged import decode_tags
from hf_crf_ner.evaluation.conlleval import MODE, same_tag
from hf_crf_ner.evaluation.metrics import score_documents, share

Tags = Sequence[Sequence[str]]


class EntityF1(evaluate.Metric):
    """Takes a list of tags for each sentence, in any scheme, and answers with the keys of the seqeval metric."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"keep_in_memory": options.get("num_process", 1) == 1} | options)

    def _info(self) -> evaluate.MetricInfo:
        tags = datasets.List(datasets.Value("string"))
        return evaluate.MetricInfo(
            description=MODE,
            citation="",
            inputs_description="predictions, references: a list of tags such as B-PER for each sentence.",
            features=datasets.Features(predictions=tags, references=tags),
        )

    def _compute(self, predictions: Tags, references: Tags) -> dict[str, Any]:
        agreements: list[bool] = []
        for number, (found, wanted) in enumerate(zip(predictions, references, strict=True)):
            if len(found) != len(wanted):
                raise ValueError(f"sentence {number}: expected {len(wanted)} predicted tags, got {len(found)}")
            agreements += map(same_tag, found, wanted)
        gold = [Document("", " " * len(tags), decode_tags(tags).entities) for tags in references]
        scores = score_documents(gold, [decode_tags(tags).entities for tags in predictions])
        names = ("precision", "recall", "f1")
        return {
            **{
                label: {name: row[name] for name in names} | {"number": row["support"]}
                for label, row in scores["types"].items()
            },
            **{f"overall_{name}": scores[name] for name in names},
            "overall_accuracy": share(sum(agreements), len(agreements)),
        }
