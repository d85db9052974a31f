"""`hf-crf-ner split INPUT OUTPUT_DIR`."""

import argparse
import tempfile
from pathlib import Path

from hf_crf_ner.cli.options import add_read_arguments, add_write_arguments, read_options
from hf_crf_ner.data.corpus import load_corpus
from hf_crf_ner.data.findings import Findings, InputError, logger
from hf_crf_ner.data.split_files import split_named
from hf_crf_ner.data.splitting import split_documents
from hf_crf_ner.data.writing import write_documents

_SUFFIXES = {"columns": "conll", "label_studio": "json", "parquet": "parquet"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="a file, folder, built-in corpus or Hub id; its own splits are pooled")
    parser.add_argument("output_dir", help="the folder for the train, validation and test files")
    parser.add_argument("--validation", type=float, default=0.1, metavar="FRACTION", help="default: 0.1")
    parser.add_argument("--test", type=float, default=0.1, metavar="FRACTION", help="default: 0.1")
    parser.add_argument("--seed", type=int, default=42, help="default: 42")
    parser.add_argument("--data_dir", help="the local files of a built-in corpus")
    add_read_arguments(parser)
    add_write_arguments(parser)


def run(args: argparse.Namespace) -> None:
    fractions = {"train": 1 - (args.validation + args.test), "validation": args.validation, "test": args.test}
    if not (fractions["train"] > 0 and args.validation >= 0 and args.test >= 0):
        raise InputError("--validation and --test are fractions such as 0.1, and must leave something for train.")
    folder = Path(args.output_dir)
    if folder.exists() and (earlier := [path.name for path in sorted(folder.iterdir()) if split_named(path.name)]):
        raise InputError(f"{folder} already holds {', '.join(earlier[:3])}. Give a folder with no split in it.")

    findings = Findings(args.strict)
    corpus = load_corpus(args.input, args.data_dir, read_options(args), findings)
    pooled = (document for documents in corpus.values() for document in documents)
    splits = {name: part for name, part in split_documents(pooled, fractions, args.seed).items() if fractions[name]}
    if not all(splits.values()):
        raise InputError(f"{args.input} has too few different texts for {len(splits)} splits. Label more.")

    format = args.output_format or ("columns" if args.scheme else "jsonl")
    names = {name: f"{name}.{_SUFFIXES.get(format, 'jsonl')}" for name in splits}
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:  # all the files appear, or none
        for name, documents in splits.items():
            write_documents(documents, Path(scratch, names[name]), format, findings, args.scheme)
        for file_name in names.values():
            Path(scratch, file_name).replace(folder / file_name)
    findings.log()
    for name, documents in splits.items():
        entities = sum(len(document.entities) for document in documents)
        logger.info("%s: %s", folder / names[name], f"{len(documents):,} documents, {entities:,} entities")
