"""Runs an exported folder, on onnxruntime, tokenizers, numpy and numba. The folder carries a copy of this file."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tokenizers import Tokenizer

from hf_crf_ner.model.encoding import TextEncoder
from hf_crf_ner.model.kernels import Transitions
from hf_crf_ner.model.scheme import Scheme
from hf_crf_ner.model.tagger import Tagger
from hf_crf_ner.model.windows import Emit

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import; without it, usage is reported over the network
try:
    import onnxruntime
except ImportError as error:
    raise ValueError("onnxruntime is missing: pip install onnxruntime, and onnx to export as well") from error

FORMAT_VERSION = 1
GRAPH, SETTINGS, TOKENIZER, TRANSITIONS = "model.onnx", "tagger.json", "tokenizer.json", "transitions.npz"
INPUTS, OUTPUT = ("input_ids", "attention_mask"), "emissions"
_BATCH_TOKENS = {True: 512, False: 2048}  # with and without a transformer: a batch should fit the cache

Part = TypeVar("Part")


def load(folder: str | Path, threads: int | None = None, **tagger_options: Any) -> Tagger:
    """A thread-safe function from texts to the pipeline's rows, with the pipeline's options.

    The network runs on at most `threads` threads: by default OMP_NUM_THREADS, or else one for each core.
    """
    if threads is not None and threads < 1:
        raise ValueError(f"expected threads of at least 1, got {threads}")
    settings = _read(folder, SETTINGS, lambda path: json.loads(path.read_bytes()))
    if settings["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"{folder} has export format {settings['format_version']} and this code reads up to {FORMAT_VERSION}; "
            "upgrade hf_crf_ner"
        )
    transitions = _read(folder, TRANSITIONS, _read_transitions)
    return Tagger(
        _read(folder, GRAPH, lambda path: open_graph(path, threads)),
        lambda: transitions,
        _read(folder, TOKENIZER, lambda path: TextEncoder(Tokenizer.from_file(str(path)))),
        Scheme(settings["labels"], nested=settings["head"] == "span"),
        settings["pad_token_id"],
        settings["max_seq_length"],
        settings["score_temperature"],
        _BATCH_TOKENS[settings["architecture"].startswith("bert")],
        **tagger_options,
    )


def open_graph(path: Path, threads: int | None = None) -> Emit:
    options = onnxruntime.SessionOptions()
    from_environment = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = threads or (int(from_environment) if from_environment.isdecimal() else 0)
    options.log_severity_level = 4  # its errors are raised as well
    # Threads stay awake from one node to the next, and leave the cores to decoding as soon as a run ends.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.enable_mem_pattern = False  # it plans for one shape, and texts have many
    slower = ["SkipLayerNormFusion"]  # than the two nodes that it joins
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"], disabled_optimizers=slower)
    return lambda *inputs: session.run([OUTPUT], dict(zip(INPUTS, inputs, strict=True)))[0]


def _read_transitions(path: Path) -> Transitions:
    with path.open("rb") as file:
        return Transitions(**np.load(file))


def _read(folder: str | Path, name: str, reader: Callable[[Path], Part]) -> Part:
    path = Path(folder, name)
    if not path.is_file():
        raise ValueError(f"{folder} has no {name}; expected the whole folder that `hf-crf-ner export` writes")
    try:
        return reader(path)
    except Exception as error:  # tokenizers and onnxruntime raise nothing narrower
        raise ValueError(f"{path} cannot be read; copy or export it again. {error}") from error
