"""python -m benchmarks [NAME ...]: runs each benchmark and prints its rows as a Markdown table."""

import argparse
import os
from importlib import import_module
from itertools import groupby
from pathlib import Path

SPEED = ["crf", "training", "bert_training", "prediction", "bert_prediction", "scale", "reading", "commands"]
ON_REQUEST = ["gpu", "labelling", "distillation", "accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", help=f"by default {', '.join(SPEED)}; also {', '.join(ON_REQUEST)}")
    parser.add_argument("--corpora", default=os.environ.get("NER_CORPORA"), help="a folder with one for each corpus")
    parser.add_argument("--runs", default="out/benchmarks", help="trained models are kept here and used again")
    parser.add_argument("--threads", type=int, default=1, help="for the product and its peers alike")
    parser.add_argument(
        "--only", nargs="+", default=[], help="in `accuracy`, `distillation` and `gpu`, rows that hold these"
    )
    args = parser.parse_args()
    if unknown := set(args.names) - {*SPEED, *ON_REQUEST}:
        parser.error(f"there is no benchmark {min(unknown)}")
    if not args.corpora:
        parser.error("give --corpora or set NER_CORPORA")
    os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "RAYON_NUM_THREADS"], str(args.threads)))  # before the imports

    from benchmarks.common import Bench
    from hf_crf_ner.cli.quiet import quieten_libraries

    quieten_libraries()
    bench = Bench(Path(args.corpora), Path(args.runs), args.only)
    for name in args.names or SPEED:
        print(f"\n## {name}")
        for header, rows in groupby(import_module(f"benchmarks.{name}").run(bench), key=list):
            print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
            for row in rows:
                print(f"| {' | '.join(map(_shown, row.values()))} |", flush=True)


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
    return str(value)


if __name__ == "__main__":
    main()
