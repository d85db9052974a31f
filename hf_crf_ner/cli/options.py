"""The options for reading and writing data, which several commands share."""

import argparse
from dataclasses import fields

from hf_crf_ner.data.reading import CHOICES, ReadOptions
from hf_crf_ner.data.tagged import SCHEMES
from hf_crf_ner.data.writing import OUTPUT_FORMATS


def add_read_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "reading data", "Formats, fields and columns are recognised by default."
    ).add_argument
    add("--format", choices=CHOICES["format"], type=str.lower, help="the format of the input")
    add("--encoding", help="such as gb18030 (default: utf-8)")
    add("--strict", action="store_true", help="stop at a broken record or a lost label, instead of counting it")
    add("--task", choices=CHOICES["task"], help="what the labels mark (default: entities)")
    add(
        "--text_field",
        "--text_column_name",
        metavar="NAME",
        help="the field or spreadsheet column of the text, or of the tokens",
    )
    add("--entities_field", "--label_column_name", metavar="NAME", help="the field of the spans, or of the tags")
    for part, owner in (("id", "record"), ("start", "span"), ("end", "span"), ("label", "span")):
        add(f"--{part}_field", metavar="NAME", help=f"the field of a {owner}'s {part}")
    add("--span_end", choices=CHOICES["span_end"], help="inclusive if a span's end is its last character")
    add("--offset_unit", choices=CHOICES["offset_unit"], help="what offsets count; -lf counts CRLF as one")
    for part in ("token", "tag"):
        add(f"--{part}_column", type=int, metavar="N", help=f"the column of the {part}s; the first is 1, the last -1")
    add("--tag_names", nargs="+", metavar="TAG", help="the names of tags that are stored as 0, 1, 2 ...")
    add("--tags_file", metavar="FILE", help="a line of tags for each line of the input")
    add("--type_columns", nargs="+", metavar="NAME", help="the spreadsheet columns that hold entities")
    add("--inner_names", action="store_true", help="also read names inside the People's Daily's [bracket groups]")


def read_options(args: argparse.Namespace) -> ReadOptions:
    given = {field.name: value for field in fields(ReadOptions) if (value := getattr(args, field.name, None))}
    return ReadOptions(**{name: tuple(value) if isinstance(value, list) else value for name, value in given.items()})  # type: ignore[arg-type]


def add_write_arguments(parser: argparse.ArgumentParser, formats: tuple[str, ...] = OUTPUT_FORMATS) -> None:
    add = parser.add_argument_group("writing data").add_argument
    add("--output_format", choices=formats, type=str.lower, help="default: by the extension of the output, or jsonl")
    add("--scheme", choices=SCHEMES, type=str.upper, help="the tags of column output (default: BIO)")
