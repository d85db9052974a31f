"""`hf-crf-ner predict`."""

import argparse
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hf_crf_ner.cli.options import add_read_arguments, add_write_arguments, read_options
from hf_crf_ner.cli.tagging import RANK, add_model_arguments, refuse_to_replace_input, tag_documents
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.reading import labelled_only, read_documents
from hf_crf_ner.data.writing import OUTPUT_FORMATS, output_format, write_conlleval, write_documents
from hf_crf_ner.evaluation.highlight import highlight_terminal, write_highlights


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("input", help="any readable format, or a .txt with a text a line")
    parser.add_argument("-o", "--output", help="default: standard output")
    parser.add_argument("--highlight", action="store_true", help="show the entities in their texts, for reading")
    parser.add_argument("--least_certain_first", action="store_true", help="order the texts for labelling (in memory)")
    add_read_arguments(parser)
    add_write_arguments(parser, (*OUTPUT_FORMATS, "conlleval", "html"))


def run(args: argparse.Namespace) -> None:
    is_html = args.output and Path(args.output).suffix.lower() in (".html", ".htm")
    form = args.output_format or ("html" if is_html else output_format(args.output))
    refuse_to_replace_input(args)
    if form == "html" and not args.output:
        raise InputError("give -o, the page to write")
    if args.highlight and args.output and form != "html":
        raise InputError("--highlight prints to the terminal; for a file, use -o with a name that ends in .html")
    findings = Findings(args.strict)
    options = replace(read_options(args), ignore_labels=form != "conlleval")
    documents: Iterable[Document] = read_documents(args.input, options, findings)
    if form == "conlleval":
        documents = labelled_only(documents, findings, require_entities=False)
    results: Iterable[tuple[Document, Document, float]] = tag_documents(documents, args)
    if args.least_certain_first:
        results = sorted(results, key=lambda result: result[2])
    predicted = (result[1] for result in results)

    if RANK > 0:
        deque(results, maxlen=0)  # the first process writes for all
        return
    if form == "conlleval":
        write_conlleval((result[:2] for result in results), args.output, findings, args.scheme)
    elif form == "html":
        write_highlights(predicted, args.output)
    elif args.highlight:
        for document in predicted:
            print(highlight_terminal(document))
    else:
        write_documents(predicted, args.output, form, findings, args.scheme, predicted=True)
    findings.log()
