"""`hf-crf-ner evaluate`."""

import argparse

from hf_crf_ner.cli.options import add_read_arguments, read_options
from hf_crf_ner.cli.report import add_report_arguments, report
from hf_crf_ner.cli.tagging import RANK, add_model_arguments, tag_documents
from hf_crf_ner.data.findings import Findings
from hf_crf_ner.data.reading import labelled_only, read_documents


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("gold", help="labelled data in any readable format")
    add_report_arguments(parser)
    add_read_arguments(parser)


def run(args: argparse.Namespace) -> None:
    findings = Findings(args.strict)
    gold = list(
        labelled_only(read_documents(args.gold, read_options(args), findings), findings, require_entities=False)
    )
    predicted = [document.entities for _, document, _ in tag_documents(gold, args)]
    if RANK == 0:
        findings.log()
        report(gold, predicted, args)
