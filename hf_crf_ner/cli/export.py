"""`hf-crf-ner export`."""

import argparse
from typing import Any

from hf_crf_ner.cli.options import add_read_arguments, read_options
from hf_crf_ner.data.findings import Findings
from hf_crf_ner.data.reading import labelled_only, read_documents
from hf_crf_ner.data.terminal import format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a trained model's folder or Hub id")
    parser.add_argument("out_dir", help="the folder to write, which then serves as a model for predict and evaluate")
    parser.add_argument("--int8", action="store_true", help="smaller weights, at some cost in F1; not always faster")
    parser.add_argument("--data", metavar="GOLD", help="labelled data to measure F1 and speed on")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export")
    add_read_arguments(parser)


def run(args: argparse.Namespace) -> None:
    gold = None
    if args.data:
        findings = Findings(args.strict)
        gold = list(labelled_only(read_documents(args.data, read_options(args), findings), findings))
        findings.log()

    from hf_crf_ner.cli.quiet import quieten_libraries  # late, since torch takes seconds to import
    from hf_crf_ner.export.exporting import export_model

    quieten_libraries()
    results = export_model(args.model, args.out_dir, int8=args.int8, data=gold, overwrite=args.overwrite)
    header = ["", "MB", "difference from torch", "F1", "characters/s"]
    print(format_table(header, [[name, *_cells(*result)] for name, result in results.items()]))
    if args.int8:
        print(_int8_verdict(results["float32"], results["int8"]))
    print(f"Wrote the {'int8' if args.int8 else 'float32'} model to {args.out_dir}")


def _cells(megabytes: float, error: float | None, f1: float | None, speed: float | None) -> list[str]:
    figures = (megabytes, ",.1f"), (error, ".1e"), (f1 and 100 * f1, ".2f"), (speed, ",.0f")
    return ["-" if value is None else format(value, form) for value, form in figures]


def _int8_verdict(full: Any, small: Any) -> str:
    speed = (
        f"On this machine int8 runs at {small.characters_per_second / full.characters_per_second:.2f}x float32's speed"
    )
    if small.f1 is None:
        return f"{speed}. Its change in F1 was not measured: give --data."
    return f"{speed}, and changes F1 by {100 * (small.f1 - full.f1):+.2f}."
