"""The options of the commands that train, from the command line and from a YAML or JSON file."""

import argparse
import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml
from transformers import HfArgumentParser

from hf_crf_ner.cli.options import add_read_arguments, read_options
from hf_crf_ner.data.corpus import load_corpus
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.reading import labelled_only, read_documents
from hf_crf_ner.model.configuration_crf_ner import CONTEXT_LAYERS, HEADS
from hf_crf_ner.model.modeling_crf_ner import ARCHITECTURES
from hf_crf_ner.training.arguments import NerTrainingArguments
from hf_crf_ner.training.job import Splits
from hf_crf_ner.training.tokenization import TOKENIZATIONS

_MODEL_OPTIONS: dict[str, dict[str, Any]] = {
    "model_name_or_path": {"metavar": "NAME", "help": "a backbone, or a trained tagger to go on from"},
    "head": {"choices": HEADS, "help": "default: crf, or span if many entities overlap"},
    "context_layers": {"nargs": "*", "choices": CONTEXT_LAYERS, "help": "in order; default: the architecture's"},
    "tokenization": {"choices": TOKENIZATIONS, "help": "default: character for Chinese"},
    "max_seq_length": {"type": int, "help": "tokens in a window; longer texts are cut into several"},
    "backbone_layers": {"type": int, "help": "keep only the backbone's first layers"},
    "vectors": {"metavar": "NAME", "help": "a word2vec, GloVe or fastText text file, or a transformer's table"},
    "lexicon": {"metavar": "FILE", "help": "a word list to take match features from, or jieba"},
    "word_vectors": {"metavar": "NAME", "help": "for the lexicon's words: a text file, or a transformer to read them"},
    "word_size": {"type": int, "help": "word vectors are reduced to this"},
    "lexicon_size": {"type": int, "help": "of the vector that sums up the lexicon's matches"},
    "bigram_min_count": {"type": int, "help": "rarer bigrams get no vector"},
    "embedding_size": {"type": int, "help": "of a token's vector"},
    "bigram_size": {"type": int, "help": "of a bigram's vector; 0 for no bigrams"},
    "context_size": {"type": int, "help": "of each BiLSTM direction, and of the IDCNN"},
    "lstm_layers": {"type": int, "help": "the depth of a BiLSTM"},
    "kernel_size": {"type": int, "help": "of the convolutions"},
    "dilations": {"type": int, "nargs": "+", "help": "one for each convolution in the IDCNN's block"},
    "repeats": {"type": int, "help": "of the IDCNN's block"},
    "attention_heads": {"type": int, "help": "of an attention layer"},
    "dropout": {"type": float, "help": "before the head"},
    "embedding_dropout": {"type": float, "help": "between the embedder and the context layers"},
    "context_dropout": {"type": float, "help": "inside the context layers"},
    "token_dropout": {"type": float, "help": "the share of tokens read as unknown in training"},
    "bigram_dropout": {"type": float, "help": "the same for bigrams"},
}
_SPLITS = ("train", "validation", "test")


def _add_split_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("data").add_argument
    add("--dataset_name", metavar="NAME", help="a built-in corpus, a folder, a builder script or a Hub dataset")
    add("--data_dir", metavar="DIR", help="where that corpus's files are, instead of downloading them")
    for split in _SPLITS:
        add(f"--{split}_file", metavar="FILE", help=f"the {split} data")
    add("--max_train_samples", type=int, metavar="N", help="use only the first N training documents")


def add_training_arguments(
    parser: argparse.ArgumentParser, default_architecture: str = "bert-crf", with_splits: bool = True
) -> None:
    """Model and training options are absent from the result unless given, so that a recipe can fill them in."""
    parser.set_defaults(parser=parser)
    positionals = [action.dest.upper() for action in parser._actions if not action.option_strings]
    parser.usage = f"%(prog)s {' '.join(positionals)} [options]"  # in full it would fill the screen
    if with_splits:
        _add_split_arguments(parser)
    add_read_arguments(parser)
    add = parser.add_argument_group("model").add_argument
    add(
        "--architecture",
        default=argparse.SUPPRESS,
        choices=list(ARCHITECTURES),
        help=f"default: {default_architecture}",
    )
    for name, settings in _MODEL_OPTIONS.items():
        add(f"--{name}", default=argparse.SUPPRESS, **settings)

    group = parser.add_argument_group("training", "Each architecture has defaults of its own.")
    for action in HfArgumentParser(NerTrainingArguments, add_help=False)._actions:
        action.default = argparse.SUPPRESS
        if action.dest == "resume_from_checkpoint":
            action.nargs, action.const, action.help = "?", True, "A checkpoint or, alone, the last in --output_dir."
        group._add_action(action)


def with_config_file(args: argparse.Namespace, path: str | None) -> argparse.Namespace:
    """The options in the file, checked as the command line is, under those given there."""
    if path is None:
        return args
    try:
        values = yaml.safe_load(Path(path).read_text(encoding="utf-8-sig").expandtabs(2))
    except (yaml.YAMLError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not YAML or JSON in UTF-8: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} should map options to values, such as `learning_rate: 5e-5`")
    actions = {flag: action for action in args.parser._actions for flag in action.option_strings}
    words = []
    for name, value in values.items():
        if f"--{name}" not in actions:
            raise InputError(f"{path}: there is no option {name!r}. See `{args.parser.prog} --help`.")
        if value is True:
            words.append(f"--{name}")
        elif isinstance(value, list):
            words += [f"--{name}", *map(str, value)]
        elif value is not None and (value is not False or actions[f"--{name}"].type not in (None, str)):
            words.append(f"--{name}={json.dumps(value) if isinstance(value, dict) else value}")
    for action in args.parser._actions:
        action.required = False  # the command line has given those
    try:
        stored = args.parser.parse_args(words)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    given = {name: value for name, value in vars(args).items() if value != args.parser.get_default(name)}
    return argparse.Namespace(**vars(args) | vars(stored) | given)


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    renamed = {"model_name_or_path": "backbone"}
    return {renamed.get(name, name): getattr(args, name) for name in ("architecture", *_MODEL_OPTIONS) if name in args}


def training_options(args: argparse.Namespace) -> dict[str, Any]:
    return {field.name: getattr(args, field.name) for field in fields(NerTrainingArguments) if field.name in args}


def load_splits(args: argparse.Namespace, findings: Findings) -> Splits:
    """The labelled documents of each split. A file takes the place of the dataset's split."""
    options = read_options(args)
    if args.data_dir and not args.dataset_name:
        raise InputError("--data_dir goes with --dataset_name; a folder of your own is itself a --dataset_name")
    splits = load_corpus(args.dataset_name, args.data_dir, options, findings) if args.dataset_name else {}
    if not any(document.labelled for document in splits.get("test", ())):
        splits.pop("test", None)  # some corpora keep their test labels secret
    for split in _SPLITS:
        if path := getattr(args, f"{split}_file"):
            splits[split] = list(read_documents(path, options, findings))
    splits = {split: list(labelled_only(documents, findings, split == "train")) for split, documents in splits.items()}
    if args.max_train_samples is not None and "train" in splits:
        if args.max_train_samples < 1:
            raise InputError(f"--max_train_samples is {args.max_train_samples}; expected at least 1")
        splits["train"] = splits["train"][: args.max_train_samples]
    return splits
