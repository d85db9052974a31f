"""Every way to tag, from one sentence to a million characters, on MSRA text that the models never saw."""

import json
import subprocess
import sys
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import Bench, Rows, medians, seconds, texts_of
from hf_crf_ner.export.exporting import export_model
from hf_crf_ner.export.runtime import load
from hf_crf_ner.model.loading import load_model

PREDICT = """
import sys
from hf_crf_ner.cli.main import main
assert not main(["predict", *sys.argv[1:]])
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
"""


def run(bench: Bench) -> Rows:
    sentences = list(islice(cycle(texts_of(bench.read("msra", "train"))), 100_000))
    joined, folder = "".join(sentences), bench.default_model("idcnn-crf")
    inputs = {
        "1 sentence": sentences[1:2],
        "10,000 sentences": sentences[:10_000],
        "100,000 sentences": sentences,
        "a text of 100,000": [joined[:100_000]],
        "a text of 1,000,000": [joined[:1_000_000]],
    }
    with TemporaryDirectory() as scratch:
        export_model(folder, exported := Path(scratch, "onnx"))
        in_torch, in_onnx = load_model(folder).pipeline(), load(exported)
        for name, texts in inputs.items():
            row: dict[str, object] = {"input": name, "characters": f"{sum(map(len, texts)):,}"}
            calls = {"pipeline s": partial(in_torch, texts), "ONNX s": lambda texts=texts: list(in_onnx(texts))}
            row |= {way: medians(call)[0] if name == "1 sentence" else seconds(call) for way, call in calls.items()}
            (path := Path(scratch, "texts.txt")).write_text("\n".join(texts), encoding="utf-8")
            for way, model in (("predict", folder), ("predict ONNX", exported)):
                row |= dict(zip((f"{way} s", f"{way} MB"), _predict(model, path), strict=True))
            yield row


def _predict(model: Path, texts: Path) -> tuple[float, int]:
    """In a new process, start-up included."""
    command, done = [sys.executable, "-c", PREDICT, model, texts, "-o", texts.with_suffix(".jsonl")], []
    took = seconds(lambda: done.append(subprocess.run(command, capture_output=True, check=True)))
    return took, json.loads(done[0].stdout) // 1024
