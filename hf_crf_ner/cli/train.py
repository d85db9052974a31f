"""`hf-crf-ner train`, which is also `scripts/run_ner.py`."""

import argparse

from hf_crf_ner.cli.quiet import quieten_libraries
from hf_crf_ner.cli.training_options import (
    add_training_arguments,
    load_splits,
    model_options,
    training_options,
    with_config_file,
)
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.training.job import check_output_dir, finish_training, start_training


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", nargs="?", help="a YAML or JSON file of options; the command line wins over it")
    add_training_arguments(parser)


def run(args: argparse.Namespace) -> None:
    quieten_libraries()
    args = with_config_file(args, args.config)
    if not (args.dataset_name or args.train_file):
        raise InputError("give the labelled data with --train_file or --dataset_name")
    check_output_dir(training_options(args))
    findings = Findings(args.strict)
    splits = load_splits(args, findings)
    trainer = start_training(splits, model_options(args), training_options(args), findings)
    results = finish_training(trainer, splits.get("test"))
    if trainer.is_world_process_zero():
        names = {"eval_f1": "validation", "test_f1": "test"}
        scores = [f"{name} F1 {results[key]:.4f}" for key, name in names.items() if key in results]
        print("; ".join([f"Saved the model in {trainer.args.output_dir}", *scores]))
