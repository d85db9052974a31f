"""A whole training run: from splits of documents to a scored model in `output_dir`."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from hf_crf_ner.data.checks import check_corpus
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.files import atomic_file
from hf_crf_ner.data.findings import Findings, InputError, logger
from hf_crf_ner.data.splitting import split_documents
from hf_crf_ner.training.building import build_model
from hf_crf_ner.training.checkpoints import refuse_to_overwrite
from hf_crf_ner.training.trainer import NerTrainer

HELD_OUT = 0.1
MOST_HELD_OUT = 3000  # documents; more would tell no more

Splits = dict[str, list[Document]]


def check_output_dir(options: Mapping[str, Any]) -> None:
    if not (folder := options.get("output_dir")):
        raise InputError("give --output_dir, the folder for the model")
    if Path(folder).is_file():
        raise InputError(f"{folder} is a file. Give a folder as --output_dir.")
    resumed = options.get("resume_from_checkpoint")
    resumes_here = resumed is True or (resumed and Path(resumed).resolve().is_relative_to(Path(folder).resolve()))
    if Path(folder, "config.json").exists() and not (resumes_here or options.get("overwrite_output_dir")):
        raise refuse_to_overwrite(folder, "a model")


def with_validation(splits: Splits, training_options: Mapping[str, Any]) -> Splits:
    if not splits.get("train"):
        raise InputError("there is no labelled training data")
    if splits.get("validation") or training_options.get("eval_strategy") == "no":
        return splits
    seed = training_options.get("data_seed", 42)  # not --seed, so that runs of several seeds can be compared
    share = min(HELD_OUT, MOST_HELD_OUT / len(splits["train"]))
    parts = split_documents(splits["train"], {"train": 1 - share, "validation": share}, seed)
    logger.info(
        f"No validation data was given, so {len(parts['validation']):,} of the {len(splits['train']):,} training "
        f"documents are held out for it (seed {seed})."
    )
    return splits | parts


def start_training(
    splits: Splits,
    model_options: Mapping[str, Any],
    training_options: Mapping[str, Any],
    findings: Findings,
    make_trainer: Callable[..., NerTrainer] = NerTrainer,
) -> NerTrainer:
    """A trainer that is ready to go, after showing what is seriously wrong with the data."""
    check_output_dir(training_options)
    seed = training_options.get("seed", 42)
    splits = with_validation(splits, training_options)
    checks = Findings(findings.strict)
    check_corpus({name: documents for name, documents in splits.items() if documents}, checks)
    options = {"architecture": None, "seed": seed, **model_options}
    model, tokenizer = build_model(train=splits["train"], **options)
    trainer = make_trainer(model, training_options, splits["train"], splits.get("validation"), tokenizer, findings)
    findings.log()  # whatever was repaired or left out
    for finding in checks:
        if finding.severity == "serious":
            logger.warning("%s", finding)
    if notes := sum(finding.count for finding in checks if finding.severity == "note"):
        logger.info("Minor findings: %d. `hf-crf-ner check` lists them.", notes)
    return trainer


def finish_training(trainer: NerTrainer, test: list[Document] | None) -> dict[str, Any]:
    """Train, score, save and, if asked, push. Returns what goes into `all_results.json`."""
    results = dict(trainer.train().metrics)
    del results["total_flos"]
    characters = sum(len(document.text) for document in trainer.train_documents)
    per_example = characters / len(trainer.train_dataset)
    results["train_characters_per_second"] = round(results["train_samples_per_second"] * per_example)
    if trainer.eval_dataset:
        results |= trainer.evaluate()
    if test:
        results |= trainer.evaluate(test, metric_key_prefix="test")
    if trainer.is_world_process_zero():
        with atomic_file(Path(trainer.args.output_dir, "all_results.json")) as file:
            json.dump(results, file, ensure_ascii=False, indent=2)
    trainer.save_model()  # last, since it also pushes, which may fail
    return results
