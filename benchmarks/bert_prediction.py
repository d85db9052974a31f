"""`bert-crf` from texts to entities, beside the stock pipeline on a softmax BERT and the backbone alone."""

from functools import partial
from tempfile import TemporaryDirectory

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer, pipeline

from benchmarks.common import BERT, Bench, Rows, medians, texts_of
from benchmarks.distillation import teacher
from benchmarks.prediction import same_spans
from hf_crf_ner.export.exporting import export_model
from hf_crf_ner.export.runtime import load
from hf_crf_ner.model.loading import load_model

TEXTS = 120
BARE_BATCH = 8  # of texts sorted by length


def run(bench: Bench) -> Rows:
    everything, model = texts_of(bench.read("resume", "test")), load_model(teacher(bench, "resume"))
    texts, ours = everything[:TEXTS], model.pipeline()
    softmax = AutoModelForTokenClassification.from_pretrained(BERT, id2label=model.config.id2label)
    stock = pipeline("token-classification", model=softmax, tokenizer=AutoTokenizer.from_pretrained(BERT))
    by_length = sorted(texts, key=len)
    encode = partial(model.tokenizer, padding=True, return_tensors="pt")
    batches = [encode(by_length[low : low + BARE_BATCH]) for low in range(0, TEXTS, BARE_BATCH)]
    with TemporaryDirectory() as scratch:
        export_model(model, f"{scratch}/fp32")
        export_model(model, f"{scratch}/int8", int8=True)
        onnx, int8 = load(f"{scratch}/fp32"), load(f"{scratch}/int8")

    contenders = {
        "stock pipeline, softmax": lambda: stock(texts),
        "bare backbone, batched": torch.inference_mode()(lambda: [model.embedder(**batch) for batch in batches]),
        "our pipeline": lambda: ours(texts),
        "ONNX": lambda: list(onnx(texts)),
        "ONNX int8": lambda: list(int8(texts)),
    }
    times = medians(*contenders.values(), rounds=3, warm_up=0)
    for name, time in zip(contenders, times, strict=True):
        yield {"way": name, "characters/s": sum(map(len, texts)) / time, "x stock": times[0] / time}
    yield {"fp32 ONNX gives torch's spans on all of Resume test": same_spans(ours(everything), onnx(everything))}
