"""What the benchmarks share: corpora, trained models and timing."""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from hf_crf_ner.cli.main import main
from hf_crf_ner.data.corpus import load_corpus
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings
from hf_crf_ner.training.checkpoints import remove_checkpoints

Rows = Iterator[dict[str, Any]]
BERT = "google-bert/bert-base-chinese"
RECIPES = Path(__file__).parents[1] / "recipes"


@dataclass
class Bench:
    corpora: Path
    runs: Path
    only: list[str]

    def wants(self, name: str) -> bool:
        return all(part in name for part in self.only)

    def read(self, corpus: str, split: str) -> list[Document]:
        split = "validation" if (corpus, split) == ("cluener", "test") else split
        return load_corpus(corpus, self.corpora / corpus, findings=Findings())[split]

    def data_options(self, corpus: str) -> list[object]:
        if corpus == "cluener":  # its test labels are secret, so dev is the test and a part of train selects
            return [
                "--train_file",
                self.corpora / "cluener/train.json",
                "--test_file",
                self.corpora / "cluener/dev.json",
            ]
        return ["--dataset_name", corpus, "--data_dir", self.corpora / corpus]

    def trained(self, name: str, *command: object) -> Path:
        """The folder that a training command leaves, which is run only if it is not there yet."""
        folder = self.runs / name
        if not (folder / "config.json").exists():
            self.runs.mkdir(parents=True, exist_ok=True)
            with (self.runs / f"{name}.log").open("w") as log, redirect_stdout(log), redirect_stderr(log):
                failed = main([*map(str, command), "--output_dir", str(folder), "--overwrite_output_dir"])
            if failed:
                raise SystemExit(f"{name} failed; see {log.name}")
            remove_checkpoints(folder)
        return folder

    def default_model(self, architecture: str, corpus: str = "resume") -> Path:
        return self.trained(
            f"{architecture}-{corpus}", "train", "--architecture", architecture, *self.data_options(corpus)
        )


def results(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "all_results.json").read_bytes())


def texts_of(documents: list[Document]) -> list[str]:
    return [document.text for document in documents]


def seconds(function: Callable[[], object]) -> float:
    started = time.perf_counter()
    function()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def medians(*functions: Callable[[], object], rounds: int = 5, warm_up: int = 2) -> list[float]:
    """Median seconds. The functions take turns, so that a change in the machine's pace reaches them all.

    A quick one is timed several times in a turn, so that its figure is not that of a cold cache.
    """
    for function in functions * warm_up:
        function()
    times: list[list[float]] = [[] for _ in functions]
    for _ in range(rounds):
        for function, own in zip(functions, times, strict=True):
            turn = [seconds(function)]
            while sum(turn) < 0.05:
                turn.append(seconds(function))
            own += turn
    return [statistics.median(own) for own in times]
