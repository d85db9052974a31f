"""`hf-crf-ner score GOLD [PREDICTED]`."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hf_crf_ner.cli.options import add_read_arguments, read_options
from hf_crf_ner.cli.report import add_report_arguments, as_json, build_report, format_report
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings, InputError, logger
from hf_crf_ner.data.reading import ReadOptions, labelled_only, read_documents
from hf_crf_ner.evaluation.bootstrap import paired_test
from hf_crf_ner.evaluation.conlleval import MODE, format_conlleval, read_tag_file
from hf_crf_ner.evaluation.errors import format_analysis
from hf_crf_ner.evaluation.pairing import pair_predictions

_OUR_PREDICTION = re.compile(rb'"entities": \[\{"start": \d+, "end": \d+, "label": "[^"]*", "score": ')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gold", help="labelled data in any readable format; alone, rows of `word ... gold predicted`")
    parser.add_argument("predicted", nargs="?", help="the same texts with predicted entities, in any readable format")
    parser.add_argument("--baseline", metavar="FILE", help="another system's predictions, to test the gap in F1")
    add_report_arguments(parser)
    add_read_arguments(parser)


def run(args: argparse.Namespace) -> None:
    options, findings = read_options(args), Findings(args.strict)
    facts: dict[str, Any] = {}
    if args.predicted:
        everything = list(read_documents(args.gold, options, findings))
        gold = list(labelled_only(everything, findings))
        predicted = pair_predictions(everything, _read_predictions(args.predicted, options, findings), findings)
    else:
        try:
            gold, answers, facts = read_tag_file(args.gold, options, findings)
        except InputError as error:
            raise InputError(f"{error} (One file alone is read as rows of `word ... gold predicted`.)") from error
        everything, predicted = gold, [answer.entities for answer in answers]
    if args.baseline:
        baseline = pair_predictions(everything, _read_predictions(args.baseline, options, findings), findings)
        facts["baseline"] = paired_test(gold, predicted, baseline)
    findings.log()

    results: dict[str, Any] = build_report(gold, predicted, args) | facts | {"mode": MODE}
    if args.json:
        print(as_json(results))
        return
    if args.predicted:
        print(f"{format_report(results)}\n\n{MODE}")
    else:  # beside conlleval's own lines, which scripts parse, goes only what was asked for
        print(format_conlleval(results) + (f"\n\n{format_analysis(results['analysis'])}" if args.train_file else ""))
        logger.info("%s Such runs: {gold:,} gold, {predicted:,} predicted.".format(**facts["malformed_runs"]), MODE)
    if args.baseline:
        print(_format_gap(**facts["baseline"]))


def _read_predictions(path: str, options: ReadOptions, findings: Findings) -> Iterator[Document]:
    """Options that the gold file needs, such as inclusive ends, must not bend the JSONL that `predict` wrote."""
    if Path(path).is_file():
        with Path(path).open("rb") as file:
            options = ReadOptions() if _OUR_PREDICTION.search(file.read(1 << 20)) else options
    return read_documents(path, options, findings)


def _format_gap(difference: float, interval: list[float], p_value: float) -> str:
    low, high = (f"{100 * end:+.2f}" for end in interval)
    return f"\nF1 against the baseline: {100 * difference:+.2f} (95% interval {low} to {high}), p = {p_value:.4f}"
