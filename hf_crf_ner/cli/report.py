"""The report that `evaluate` and `score` share."""

import argparse
import json
from collections.abc import Sequence

from hf_crf_ner.data.document import Document
from hf_crf_ner.evaluation.metrics import Predictions, format_scores, score_documents


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the report as one JSON object")


def report(gold: Sequence[Document], predicted: Predictions, args: argparse.Namespace) -> None:
    scores = score_documents(gold, predicted)
    print(json.dumps(scores, ensure_ascii=False, indent=2) if args.json else format_scores(scores))
