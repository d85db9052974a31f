"""`hf-crf-ner audit`."""

import argparse
import json
from typing import Any

from hf_crf_ner.cli.options import read_options
from hf_crf_ner.cli.quiet import quieten_libraries
from hf_crf_ner.cli.training_options import add_training_arguments, model_options, training_options
from hf_crf_ner.data.findings import Findings
from hf_crf_ner.data.reading import labelled_only, read_documents
from hf_crf_ner.data.terminal import printable
from hf_crf_ner.model.entity import Entity
from hf_crf_ner.training.audit import Suspect, audit

_CONTEXT = 15  # characters to each side


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gold", help="labelled data in any readable format")
    parser.add_argument("--folds", type=int, default=5, help="of the cross-validation")
    parser.add_argument("--top", type=int, default=50, help="how many suspects to list")
    parser.add_argument("--json", action="store_true", help="print them as a JSON array")
    add_training_arguments(parser, default_architecture="embedding-crf", with_splits=False)


def run(args: argparse.Namespace) -> None:
    quieten_libraries()
    findings = Findings(args.strict)
    documents = list(labelled_only(read_documents(args.gold, read_options(args), findings), findings))
    findings.log()
    suspects = audit(documents, args.folds, model_options(args), training_options(args))
    if args.json:
        print(json.dumps(list(map(_record, suspects[: args.top])), ensure_ascii=False, indent=2))
        return
    for rank, suspect in enumerate(suspects[: args.top], 1):
        print(f"{rank}. {printable(suspect.document.where)} (doubt {suspect.doubt:.1f})")
        print(f"   labelled   {_marked(suspect, suspect.gold)}\n   suggested  {_marked(suspect, suspect.suggested)}")
    print(f"The models disagree with the labels in {len(suspects):,} places; the first are the likeliest mistakes.")


def _record(suspect: Suspect) -> dict[str, Any]:
    document = suspect.document
    record = {"id": document.id, "place": document.where, "text": document.text, "doubt": suspect.doubt}
    for side, entities in (("gold", suspect.gold), ("suggested", suspect.suggested)):
        record[side] = [{"start": start, "end": end, "label": label} for start, end, label, _ in entities]
    return record


def _marked(suspect: Suspect, entities: list[Entity]) -> str:
    text, involved = suspect.document.text, suspect.gold + suspect.suggested
    shown, done = "", max(0, min(entity.start for entity in involved) - _CONTEXT)
    for start, end, label, _ in entities:
        shown, done = f"{shown}{text[done:start]}[{text[start:end]} {label}]", end
    return printable(shown + text[done : max(entity.end for entity in involved) + _CONTEXT])
