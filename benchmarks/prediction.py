"""The models without a transformer, from texts to scored entities. All were trained on Resume."""

import random
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import pipeline

from benchmarks.common import Bench, Rows, medians, results, texts_of
from benchmarks.peers import Crfsuite, Textbook
from hf_crf_ner.evaluation.metrics import score_documents
from hf_crf_ner.export.exporting import export_model
from hf_crf_ner.export.runtime import load
from hf_crf_ner.model.loading import load_model
from hf_crf_ner.training.lexicon import read_lexicon


def run(bench: Bench) -> Rows:
    train, test = bench.read("resume", "train"), texts_of(bench.read("resume", "test"))
    textbook = Textbook(train)
    if (weights := bench.runs / "textbook.pt").exists():  # the training benchmark leaves them
        textbook.load_state_dict(torch.load(weights))
    folders = {name: str(bench.default_model(name)) for name in ("bilstm-crf", "idcnn-crf", "embedding-crf")}
    peers = {"textbook": textbook.tag, "crfsuite": Crfsuite(train, bench.runs / "crfsuite-resume").tag}
    ours = {
        name: pipeline("token-classification", model=folder, trust_remote_code=True) for name, folder in folders.items()
    }
    corpora = {"Resume test": test, "MSRA test": texts_of(bench.read("msra", "test"))[:1000]}
    for corpus, texts in corpora.items():
        taggers, characters = peers | ours, sum(map(len, texts))
        times = dict(zip(taggers, medians(*(partial(tag, texts) for tag in taggers.values())), strict=True))
        for name in ours:
            peer = "crfsuite" if name == "embedding-crf" else "textbook"
            speeds = {"peer characters/s": characters / times[peer], "ours": characters / times[name]}
            yield {"model": name, "texts": corpus, "peer": peer, **speeds, "x": times[peer] / times[name]}

    for corpus in ("resume", "weibo"):
        gold = bench.read(corpus, "test")
        predicted = Crfsuite(bench.read(corpus, "train"), bench.runs / f"crfsuite-{corpus}").tag(texts_of(gold))
        f1 = results(bench.default_model("embedding-crf", corpus))["test_f1"]
        yield {"test F1": corpus, "crfsuite": 100 * score_documents(gold, predicted)["f1"], "embedding-crf": 100 * f1}

    words = random.Random(0).sample(sorted(word for word in read_lexicon("jieba") if len(word) > 1), 100_000)
    model = load_model(folders["idcnn-crf"])
    plain, with_rules = model.pipeline(), model.pipeline(dictionary=dict.fromkeys(words, "ORG"))
    for corpus, texts in corpora.items():
        without, with_them = medians(partial(plain, texts), partial(with_rules, texts), rounds=9)
        yield {"idcnn-crf with 100,000 of jieba's words": corpus, "added time %": 100 * (with_them / without - 1)}

    with TemporaryDirectory() as scratch:
        export_model(model, f"{scratch}/onnx")
        onnx = load(f"{scratch}/onnx")
    in_torch, in_onnx = medians(lambda: [plain(text) for text in test], lambda: [next(onnx([text])) for text in test])
    times = {"torch µs": in_torch / len(test) * 1e6, "ONNX µs": in_onnx / len(test) * 1e6, "x": in_torch / in_onnx}
    yield {"idcnn-crf, one sentence a call": "Resume test", **times, "same spans": same_spans(plain(test), onnx(test))}


def same_spans(*outputs: Any) -> bool:
    spans = [
        [[(row["start"], row["end"], row["entity_group"]) for row in rows] for rows in output] for output in outputs
    ]
    return all(other == spans[0] for other in spans)
