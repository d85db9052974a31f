"""`hf-crf-ner label`."""

import argparse

from hf_crf_ner.cli.options import add_read_arguments, read_options
from hf_crf_ner.cli.tagging import add_rule_arguments, refuse_to_replace_input, rule_options
from hf_crf_ner.data.dictionary_labels import label_documents
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.reading import read_documents
from hf_crf_ner.data.writing import write_documents


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="raw text, such as a .txt with a text a line")
    parser.add_argument("-o", "--output", help="partly labelled documents to train on (default: standard output)")
    add_rule_arguments(parser)
    add_read_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if not (rules := rule_options(args)):
        raise InputError("give --dictionary, --patterns or both")
    refuse_to_replace_input(args)
    findings = Findings(args.strict)
    documents = read_documents(args.input, read_options(args), findings)
    labelled = label_documents(documents, rules.get("dictionary", {}), rules.get("patterns", {}))
    write_documents(labelled, args.output, findings=findings)
    findings.log()
