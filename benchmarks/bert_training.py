"""`bert-crf` against BERT with pytorch-crf in the stock Trainer, over the first steps of an epoch of Resume."""

from tempfile import TemporaryDirectory
from typing import Any

from transformers import DataCollatorForTokenClassification, PrinterCallback, Trainer, TrainingArguments

from benchmarks.common import BERT, Bench, Rows
from benchmarks.peers import BATCH_SIZE, BertWithPytorchCrf, tag_set, to_tags
from hf_crf_ner import NerTrainer, build_model
from hf_crf_ner.data.findings import Findings


def run(bench: Bench) -> Rows:
    train = bench.read("resume", "train")
    _, tokenizer = build_model("bert-crf", train, BERT)
    tags = tag_set(train)
    rows = [{**tokenizer(d.text), "labels": [-100, *map(tags.index, to_tags(d)), -100]} for d in train]
    with TemporaryDirectory() as folder:
        options = {"output_dir": folder, "save_strategy": "no", "disable_tqdm": True}
        args = TrainingArguments(
            **options, max_steps=4, per_device_train_batch_size=BATCH_SIZE, dataloader_pin_memory=False
        )
        peer = _speed(
            Trainer(BertWithPytorchCrf(BERT, len(tags)), args, DataCollatorForTokenClassification(tokenizer), rows)
        )
        for name, changes in (("float32", {"bf16": False}), ("defaults", {})):
            model = build_model("bert-crf", train, BERT)[0]
            ours = _speed(NerTrainer(model, options | {"max_steps": 16} | changes, train, findings=Findings()))
            yield {"characters/s with": name, "stock Trainer": peer, "ours": ours, "x": ours / peer}


def _speed(trainer: Trainer) -> float:
    characters = []

    def count(_model: Any, _args: Any, inputs: dict[str, Any]) -> None:
        characters.append(int((inputs["attention_mask"].sum(1) - 2).sum()))

    trainer.remove_callback(PrinterCallback)
    trainer.model.register_forward_pre_hook(count, with_kwargs=True)
    runtime = trainer.train().metrics["train_runtime"]
    return sum(characters) / runtime
