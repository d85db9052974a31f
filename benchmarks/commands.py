"""The other commands in a new process, start-up included, on a small file and on MSRA's train file."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import Bench, Rows, seconds
from hf_crf_ner.data.writing import write_documents

COMMANDS = (
    "check {data}",
    "split {data} {out}",
    "convert {data} {out}.bmes",
    "score {data} {data}",
    "label {data} --dictionary {words} -o {out}.jsonl",
    "evaluate {model} {data} --html {out}.html",
    "compare {model} {model} --test_file {data} --output_dir {out}-compared",
    "export {model} {out}-exported --data {data}",
    "audit {data} --folds 2 --num_train_epochs 1",
    "distill {model} {data} --architecture embedding-crf --num_train_epochs 1 --output_dir {out}-student",
)


def run(bench: Bench) -> Rows:
    documents, model = bench.read("msra", "train"), bench.default_model("embedding-crf")
    with TemporaryDirectory() as scratch:
        words, files = (
            Path(scratch, "words.tsv"),
            {size: Path(scratch, f"{size}.jsonl") for size in (100, len(documents))},
        )
        phrases = {d.text[entity.start : entity.end]: entity.label for d in documents for entity in d.entities}
        words.write_text("".join(f"{word}\t{label}\n" for word, label in phrases.items() if word.isalpha()), "utf-8")
        for size, path in files.items():
            write_documents(documents[:size], path)
        for command in filter(bench.wants, COMMANDS):
            row: dict[str, object] = {"command": command.split()[0]}
            for size, data in files.items():
                names = {"data": data, "out": Path(scratch, f"out-{size}"), "words": words, "model": model}
                line = [sys.executable, "-m", "hf_crf_ner", *(word.format(**names) for word in command.split())]
                row[f"{size:,} sentences s"] = seconds(partial(subprocess.run, line, capture_output=True, check=True))
            yield row
