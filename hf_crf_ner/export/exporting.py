"""A trained model to a folder that runs without torch."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.files import atomic_folder
from hf_crf_ner.data.findings import InputError
from hf_crf_ner.data.rows import as_documents
from hf_crf_ner.evaluation.metrics import score_documents
from hf_crf_ner.export.folder import check_target, write_package, write_settings
from hf_crf_ner.export.graph import folder_bytes, quantize_graph, write_graph
from hf_crf_ner.export.runtime import load
from hf_crf_ner.model.loading import load_model
from hf_crf_ner.model.tagger import Tagger

_TIMED_SECONDS = 0.5  # a shorter pass is repeated


class Measurement(NamedTuple):
    """None stands for what was not measured."""

    megabytes: float
    error: float | None  # of the emissions against torch's, as a share of their size
    f1: float | None = None
    characters_per_second: float | None = None


def export_model(
    model: Any,
    folder: str | Path,
    *,
    tokenizer: Any = None,
    int8: bool = False,
    data: Iterable[Any] | None = None,
    overwrite: bool = False,
) -> dict[str, Measurement]:
    """Export a model, given as an object, a folder or a Hub id. The folder appears only if it agrees with torch.

    Returns figures for "torch", "float32" and, if asked for, "int8". F1 needs the labelled documents of `data`.
    Speed is measured on them or, for int8 without them, on random texts.
    """
    check_target(Path(folder), overwrite)
    gold = None if data is None else as_documents(data)
    if gold is not None and not any(document.entities for document in gold):
        raise InputError("the data has no entity, so it gives no F1. Give labelled data, or none.")
    with atomic_folder(folder) as new:
        model = load_model(model) if isinstance(model, str | Path) else deepcopy(model)
        model, tokenizer = model.float().cpu().eval(), tokenizer or model.tokenizer
        if tokenizer is None:
            raise InputError("this model object has no tokenizer; pass tokenizer=")
        texts = [document.text for document in gold] if gold else _random_texts(tokenizer) if int8 else []

        write_settings(model, tokenizer, new)
        write_package(new)
        graphs = {}
        for name, write in [("float32", write_graph), *[("int8", quantize_graph)] * int8]:
            error = write(model, tokenizer, new)
            graphs[name] = Measurement(folder_bytes(new) / 1e6, error, *_measure(load(new), texts, gold))
        megabytes = sum(tensor.nbytes for tensor in model.state_dict().values()) / 1e6
        in_torch = Measurement(megabytes, None, *_measure(model.tagger(tokenizer), texts, gold))
        check_target(Path(folder), overwrite)  # again, since minutes may have passed
    return {"torch": in_torch} | graphs


def _random_texts(tokenizer: Any) -> list[str]:
    ids = np.random.default_rng(0).integers(len(tokenizer), size=(32, 40))
    return tokenizer.batch_decode(ids.tolist(), skip_special_tokens=True)


def _measure(tagger: Tagger, texts: Sequence[str], gold: Sequence[Document] | None) -> tuple[float | None, ...]:
    """F1, and the characters a second of the quickest pass."""
    if not texts:
        return None, None
    for _ in range(2):  # the second call loads the compiled kernels
        list(tagger.entities([max(texts, key=len)[:40]]))
    seconds: list[float] = []
    while sum(seconds) < _TIMED_SECONDS and len(seconds) < 5:
        start = perf_counter()
        predicted = list(tagger.entities(texts))
        seconds.append(perf_counter() - start)
    return score_documents(gold, predicted)["f1"] if gold else None, sum(map(len, texts)) / min(seconds)
