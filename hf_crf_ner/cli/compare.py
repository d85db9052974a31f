"""`hf-crf-ner compare`."""

import argparse
import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hf_crf_ner.cli.quiet import quieten_libraries
from hf_crf_ner.cli.tagging import open_tagger
from hf_crf_ner.cli.training_options import (
    add_training_arguments,
    load_splits,
    model_options,
    training_options,
    with_config_file,
)
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings, InputError, logger
from hf_crf_ner.model.loading import stored_config
from hf_crf_ner.model.modeling_crf_ner import ARCHITECTURES
from hf_crf_ner.training.comparison import Trial, compare_trials, format_comparison, plot_comparison, run_trial
from hf_crf_ner.training.job import Splits, check_output_dir, finish_training, start_training, with_validation

Recipe = tuple[dict[str, Any], dict[str, Any]]  # model options and training options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", help="architectures and config files to train, and trained models")
    parser.add_argument("--json", action="store_true", help="print the rows as a JSON array")
    add_training_arguments(parser)


def run(args: argparse.Namespace) -> None:
    quieten_libraries()
    recipes = {name: _recipe(name, args) for name in args.models}  # every fault shows before any training
    folders = [recipe[1]["output_dir"] for recipe in recipes.values() if recipe]
    if len(set(folders)) < len(folders):
        raise InputError("two of the models to train have the same name; rename a config file")
    findings = Findings(args.strict)
    splits = load_splits(args, findings)
    findings.log()
    if folders:
        splits = with_validation(splits, training_options(args))
    if not (gold := splits.get("test") or splits.get("validation")):
        raise InputError("give the data to compare on with --test_file or --dataset_name")
    logger.info("Comparing on the %s data.", "test" if splits.get("test") else "validation")

    # A new process for each, so that its peak memory is its own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        trials = [pool.submit(_try, name, recipe, splits, gold).result() for name, recipe in recipes.items()]
    rows = compare_trials(trials, gold)
    print(json.dumps(rows, ensure_ascii=False, indent=2) if args.json else format_comparison(rows))
    if "output_dir" in args and find_spec("matplotlib"):
        plot_comparison(rows, path := Path(args.output_dir, "comparison.svg"))
        logger.info("F1 against speed is drawn in %s.", path)
    else:
        logger.info("With matplotlib installed and an --output_dir, F1 is also drawn against speed.")


def _recipe(name: str, args: argparse.Namespace) -> Recipe | None:
    """None for a model that is trained already."""
    if name not in ARCHITECTURES and not Path(name).is_file():
        if not Path(name, "model.onnx").exists():
            stored_config(name)
        return None
    own = with_config_file(args, None if name in ARCHITECTURES else name)
    model, training = model_options(own), training_options(own)
    if name in ARCHITECTURES:
        model["architecture"] = name
    # Options that all share apply to those that have the part.
    lacks = (
        ("vectors", "lexicon")
        if model.get("architecture", "bert").startswith("bert")
        else ("backbone", "backbone_layers")
    )
    model = {key: value for key, value in model.items() if key not in lacks or key not in model_options(args)}
    if "output_dir" in args:
        training["output_dir"] = str(Path(args.output_dir, Path(name).stem))
    check_output_dir(training)
    return model, training


def _try(name: str, recipe: Recipe | None, splits: Splits, gold: list[Document]) -> Trial:
    quieten_libraries()
    folder, seconds = name, None
    if recipe:
        folder = recipe[1]["output_dir"]
        seconds = finish_training(start_training(splits, *recipe, Findings()), None)["train_runtime"]
    trial = run_trial(name, open_tagger(folder), folder, gold)
    trial.training_seconds = seconds
    if sys.platform != "win32":
        import resource

        trial.peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
            1e6 if sys.platform == "darwin" else 1e3
        )
    return trial
