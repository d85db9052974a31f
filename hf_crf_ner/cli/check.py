"""`hf-crf-ner check DATA...`."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hf_crf_ner.cli.options import add_read_arguments, read_options
from hf_crf_ner.data.checks import check_corpus
from hf_crf_ner.data.corpus import load_corpus
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import SHOWN_PLACES, Finding, Findings, InputError
from hf_crf_ner.data.reading import labelled_only, read_documents
from hf_crf_ner.data.split_files import SPLITS, split_named
from hf_crf_ner.data.statistics import describe_split
from hf_crf_ner.data.terminal import format_table, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="+", help="a file, folder, built-in corpus or Hub id; or the train, validation and test files"
    )
    parser.add_argument("--data_dir", help="the local files of a built-in corpus")
    parser.add_argument("--tokenizer", metavar="MODEL", help="also check the tokenizer of this folder or Hub id")
    parser.add_argument("--json", action="store_true", help="print the report as one JSON object")
    add_read_arguments(parser)


def run(args: argparse.Namespace) -> None:
    findings = Findings()  # with --strict too, the whole report comes before the error
    splits = _load(args, findings)
    check_corpus(splits, findings)
    results: dict[str, Any] = {"splits": {name: describe_split(documents) for name, documents in splits.items()}}
    if args.tokenizer:
        from hf_crf_ner.data.token_checks import check_tokens, load_tokenizer  # slow to import

        pooled = [document for documents in splits.values() for document in documents]
        results["tokenizer"] = check_tokens(pooled, load_tokenizer(args.tokenizer), findings)
    ranked = sorted(findings, key=lambda finding: finding.severity != "serious")
    serious = sum(finding.severity == "serious" for finding in ranked)
    if args.json:
        print(json.dumps(results | {"findings": list(map(asdict, ranked))}, ensure_ascii=False, indent=2))
    else:
        tokenizer = _format_tokenizer(**results["tokenizer"]) if args.tokenizer else ()
        summary = f"Findings: {serious} serious, {len(ranked) - serious} to note."
        print(*_format_splits(results["splits"]), *tokenizer, *map(_format_finding, ranked), summary, sep="\n\n")
    if args.strict and serious:
        raise InputError("the report has serious findings, and --strict makes them an error.")


def _load(args: argparse.Namespace, findings: Findings) -> dict[str, list[Document]]:
    options = read_options(args)
    if len(args.data) == 1:
        return load_corpus(args.data[0], args.data_dir, options, findings)
    if len(args.data) > len(SPLITS) or args.data_dir:
        raise InputError("give one corpus, or at most three files: train, validation and test.")
    named = [name for path in args.data if (name := split_named(Path(path).name))]
    paths = dict(zip(named if len(set(named)) == len(args.data) else SPLITS, args.data, strict=False))
    return {
        name: list(labelled_only(read_documents(paths[name], options, findings), findings, require_entities=False))
        for name in SPLITS
        if name in paths
    }


def _format_splits(splits: dict[str, Any]) -> Iterator[str]:
    counts = ("documents", "without_entities", "characters", "entities")
    yield format_table(
        ["split", *(count.replace("_", " ") for count in counts), "length min/median/max"],
        [[name, *(f"{row[count]:,}" for count in counts), _lengths(row)] for name, row in splits.items()],
    )
    rows = [
        [label, name, f"{row['entities']:,}", f"{row['distinct']:,}", _lengths(row)]
        for label in sorted({label for split in splits.values() for label in split["types"]})
        for name, split in splits.items()
        if (row := split["types"].get(label))
    ]
    yield format_table(["type", "split", "entities", "distinct", "length min/median/max"], rows, left=2)


def _lengths(row: dict[str, Any]) -> str:
    return "{min:,}/{median:,}/{max:,}".format(**row["length"])


def _format_tokenizer(
    tokens: int,
    unknown_character_rate: float,
    commonest_unknown: dict[str, int],
    misaligned_entities: int,
    previews: list[dict[str, Any]],
) -> Iterator[str]:
    commonest = ", ".join(f"{word!r} ({count:,})" for word, count in commonest_unknown.items())
    yield (
        f"The tokenizer as it is saved: {tokens:,} tokens; entities with an edge inside one: {misaligned_entities:,}.\n"
        f"Unknown characters: {unknown_character_rate:.2%}{commonest and f', most often {commonest}'}."
    )
    for preview in previews:
        rows = zip(preview["text"], preview["tokens"], preview["tags"], strict=True)
        yield f"{printable(preview['place'])}\n{format_table(['text', 'token', 'tag'], rows, left=3)}"


def _format_finding(finding: Finding) -> str:
    more = [f"and {finding.count - SHOWN_PLACES:,} more"] if finding.count > SHOWN_PLACES else []
    lines = [f"[{finding.severity}] {finding.problem}: {finding.count:,}", *finding.places[:SHOWN_PLACES], *more]
    return "\n    ".join(map(printable, lines)) + f"\n  {finding.advice}"
