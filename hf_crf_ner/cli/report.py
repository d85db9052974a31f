"""The report that `evaluate` and `score` share."""

import argparse
import json
from collections.abc import Sequence
from typing import Any

from hf_crf_ner.cli.options import read_options
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings, logger
from hf_crf_ner.data.reading import labelled_only, read_documents
from hf_crf_ner.evaluation.errors import analyse_errors, format_analysis
from hf_crf_ner.evaluation.html_report import write_report
from hf_crf_ner.evaluation.metrics import Predictions, format_scores, score_documents


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("report").add_argument
    add("--json", action="store_true", help="print the report as one JSON object")
    add("--html", type=_page_name, metavar="FILE", help="also write a page that shows every error in its text")
    add("--train_file", metavar="FILE", help="also score entities seen and unseen in this file")


def report(gold: Sequence[Document], predicted: Predictions, args: argparse.Namespace) -> None:
    """Print the scores and the error analysis, as tables or as JSON."""
    results = build_report(gold, predicted, args)
    print(as_json(results) if args.json else format_report(results))


def build_report(gold: Sequence[Document], predicted: Predictions, args: argparse.Namespace) -> dict[str, Any]:
    """The scores, with the analysis under "analysis". Writes the page if `--html` asks for one."""
    results = score_documents(gold, predicted)
    _warn_of_foreign_types(results["types"])
    findings = Findings()
    train = args.train_file and labelled_only(read_documents(args.train_file, read_options(args), findings), findings)
    results["analysis"] = analyse_errors(gold, predicted, train)
    findings.log()
    if args.html:
        write_report(args.html, gold, predicted, results["analysis"])
    return results


def format_report(results: dict[str, Any]) -> str:
    return f"{format_scores(results)}\n{format_analysis(results['analysis'])}"


def as_json(results: dict[str, Any]) -> str:
    return json.dumps(results, ensure_ascii=False, indent=2)


def _page_name(name: str) -> str:
    """A forgotten value must not turn the next argument, a data file, into the page."""
    if not name.lower().endswith((".html", ".htm")):
        raise argparse.ArgumentTypeError(f"{name} does not end in .html")
    return name


def _warn_of_foreign_types(types: dict[str, Any]) -> None:
    only_gold = [label for label, scores in types.items() if not scores["predicted"]]
    only_predicted = [label for label, scores in types.items() if not scores["support"]]
    if only_gold and only_predicted:
        message = "Only the gold data has the types %s, and only the predictions have %s. Are they named differently?"
        logger.warning(message, only_gold, only_predicted)
