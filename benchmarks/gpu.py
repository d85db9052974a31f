"""On a CUDA GPU: the CRF layer, a step of BERT with and without it, and the pipeline."""

import os
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any
from unittest.mock import patch

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer, pipeline

from benchmarks import crf
from benchmarks.common import BERT, Bench, Rows, medians, texts_of
from benchmarks.peers import BertWithPytorchCrf
from hf_crf_ner import build_model

STEPS_TIMED = 5  # together, so that the host may run ahead of the GPU as it does in training


def run(bench: Bench) -> Rows:
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs a CUDA GPU")
    os.environ["HF_CRF_NER_TRITON"] = "1"
    if bench.wants("layer"):
        for shape in crf.SHAPES:
            yield crf.measure(*shape, "cuda", "no triton", lambda: patch.dict(os.environ, HF_CRF_NER_TRITON="0"))
    model = build_model("bert-crf", bench.read("resume", "train"))[0].cuda()
    softmax = AutoModelForTokenClassification.from_pretrained(BERT, id2label=model.config.id2label).cuda()
    if bench.wants("pipeline"):
        yield from _pipelines(model, softmax, texts_of(bench.read("resume", "train"))[:1000])
    if bench.wants("step"):
        yield from _steps(model, softmax)


def _pipelines(model: Any, softmax: Any, texts: list[str]) -> Rows:
    stock = pipeline("token-classification", model=softmax, tokenizer=AutoTokenizer.from_pretrained(BERT), device=0)
    for head in (softmax.classifier, model.head.projection):
        head.bias.data[0] = 10  # untrained heads would find an entity at every character
    contenders = {
        "stock pipeline, softmax": partial(stock, texts),
        "stock pipeline, softmax, batch_size=32": partial(stock, texts, batch_size=32),
        "our pipeline, bert-crf": partial(model.pipeline(), texts),
    }
    times = medians(*contenders.values(), rounds=2, warm_up=1)
    for name, time in zip(contenders, times, strict=True):
        yield {"way": name, "characters/s": sum(map(len, texts)) / time, "x stock": times[0] / time}


def _steps(model: Any, softmax: Any) -> Rows:
    """Each model gets the labels as its trainer gives them."""
    peer = BertWithPytorchCrf(BERT, len(model.crf.tags)).cuda()
    for (batch, length), is_bf16 in product([(16, 64), (32, 128), (32, 512)], (False, True)):
        ids = torch.randint(1000, 8000, (batch, length), device="cuda")
        mask = (torch.arange(length) < torch.linspace(0.9 * length, length, batch)[:, None]).long().cuda()
        labels = torch.zeros_like(ids)
        supervision = model.head.supervision(labels, mask.bool())[0]
        steps = partial(_training_steps, is_bf16, input_ids=ids, attention_mask=mask)
        plain, ours, theirs = medians(
            steps(softmax, labels=labels),
            steps(model, supervision=supervision, num_items_in_batch=batch * length),
            steps(peer, labels=labels),
            rounds=3 if length > 128 else 9,
            warm_up=1,
        )
        yield {
            "step": f"{batch} x {length}, {'bf16' if is_bf16 else 'float32'}",
            "softmax ms": 1e3 * plain / STEPS_TIMED,
            "added by our CRF %": 100 * (ours / plain - 1),
            "added by pytorch-crf %": 100 * (theirs / plain - 1),
        }


def _training_steps(is_bf16: bool, model: Any, **inputs: Any) -> Callable[[], None]:
    optimizer = torch.optim.AdamW(model.train().parameters(), 1e-5, fused=True)

    def steps() -> None:
        for _ in range(STEPS_TIMED):
            with torch.autocast("cuda", torch.bfloat16, is_bf16):
                loss = model(**inputs)["loss"]
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    return steps
