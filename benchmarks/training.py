"""`bilstm-crf` against the textbook loop, on Resume."""

import statistics
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import TrainerCallback

from benchmarks.common import Bench, Rows, results, texts_of
from benchmarks.peers import Textbook
from hf_crf_ner import NerTrainer, build_model
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings
from hf_crf_ner.evaluation.metrics import score_documents

GOAL = 0.935
MOST_EPOCHS = 25
VARIANTS = {"defaults": "", "float32": " --bf16 false", "float32, one pass a step": " --bf16 false --fgm_epsilon 0"}


def run(bench: Bench) -> Rows:
    train, test = bench.read("resume", "train"), bench.read("resume", "test")
    torch.manual_seed(0)
    textbook, epochs, best = Textbook(train), [], 0.0
    for epoch_seconds in islice(textbook.epochs(train), MOST_EPOCHS):
        epochs.append(epoch_seconds)
        if (best := max(best, score_documents(test, textbook.tag(texts_of(test)))["f1"])) >= GOAL:
            break
    bench.runs.mkdir(parents=True, exist_ok=True)
    torch.save(textbook.state_dict(), bench.runs / "textbook.pt")

    ours = _seconds_to_goal(train, test)
    reached = f"reached in epoch {len(epochs)}" if best >= GOAL else f"not reached: {best:.4f}, so a lower bound"
    yield {
        "work": f"seconds to test F1 93.5 (textbook: {reached})",
        "textbook": sum(epochs),
        "ours": ours,
        "x": sum(epochs) / ours,
    }

    same_sizes = "--architecture bilstm-crf --bigram_size 0 --num_train_epochs 3 --eval_strategy no --save_strategy no"
    peer = sum(len(document.text) for document in train) / statistics.median(epochs)
    for work, options in VARIANTS.items():
        with TemporaryDirectory(dir=bench.runs) as scratch:
            command = ["train", *(same_sizes + options).split(), *bench.data_options("resume")]
            speed = results(bench.trained(f"{Path(scratch).name}/model", *command))["train_characters_per_second"]
        yield {"work": f"characters/s at the same sizes, {work}", "textbook": peer, "ours": speed, "x": speed / peer}


def _seconds_to_goal(train: list[Document], test: list[Document]) -> float:
    """With the defaults, building the model included. For both sides, the time spent scoring is left out."""
    reached, started = [float("inf")], time.perf_counter()

    class Watch(TrainerCallback):
        scoring = 0.0

        def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            now = time.perf_counter()
            if trainer.predict(test).metrics["test_f1"] >= GOAL:
                reached.append(now - started - self.scoring)
                control.should_training_stop = True
            self.scoring += time.perf_counter() - now

    with TemporaryDirectory() as folder:
        options = {"output_dir": folder, "save_strategy": "no", "disable_tqdm": True}
        trainer = NerTrainer(
            build_model("bilstm-crf", train)[0], options, train, findings=Findings(), callbacks=[Watch]
        )
        trainer.train()
    return min(reached)
