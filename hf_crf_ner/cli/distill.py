"""`hf-crf-ner distill`."""

import argparse
from dataclasses import replace
from pathlib import Path

from hf_crf_ner.cli.options import read_options
from hf_crf_ner.cli.quiet import quieten_libraries
from hf_crf_ner.cli.tagging import process_state
from hf_crf_ner.cli.training_options import (
    add_training_arguments,
    load_splits,
    model_options,
    training_options,
    with_config_file,
)
from hf_crf_ner.data.findings import Findings, logger
from hf_crf_ner.data.reading import read_documents
from hf_crf_ner.model.loading import load_model
from hf_crf_ner.training.comparison import compare_trials, format_comparison, run_trial
from hf_crf_ner.training.distillation import start_distillation
from hf_crf_ner.training.job import check_output_dir, finish_training


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("teacher", help="a trained model's folder or Hub id")
    parser.add_argument("raw", help="the texts for the teacher to label, in any readable format")
    parser.add_argument("--config", metavar="FILE", help="a YAML or JSON file of the student's options")
    parser.add_argument("--teacher_cache", metavar="DIR", help="default: teacher_cache in --output_dir")
    parser.add_argument(
        "--hint_weight",
        type=float,
        help="of the loss on a transformer teacher's hidden states; default: 1 for a small student",
    )
    add_training_arguments(parser, default_architecture="idcnn-crf")


def run(args: argparse.Namespace) -> None:
    quieten_libraries()
    args = with_config_file(args, args.config)
    check_output_dir(options := training_options(args))
    findings = Findings(args.strict)
    splits, raw = (
        load_splits(args, findings),
        list(read_documents(args.raw, replace(read_options(args), ignore_labels=True), findings)),
    )
    teacher = load_model(args.teacher).to(process_state().device)
    cache = Path(args.teacher_cache or Path(args.output_dir, "teacher_cache"))
    trainer = start_distillation(teacher, raw, splits, model_options(args), options, cache, findings, args.hint_weight)
    finish_training(trainer, splits.get("test"))
    if not (trainer.is_world_process_zero() and (gold := splits.get("test") or trainer.eval_dataset)):
        return
    if not splits.keys() & {"validation", "test"} and (not splits or options.get("eval_strategy") == "no"):
        logger.info("No labelled data is held out, so F1 below is agreement with the teacher.")
    models = {"teacher": (teacher, args.teacher), "student": (trainer.model, args.output_dir)}
    trials = [run_trial(name, model.tagger(model.tokenizer), folder, gold) for name, (model, folder) in models.items()]
    print(format_comparison(compare_trials(trials, gold)))
