"""Two files side by side: a sentence a line in one, and its tags on the same line of the other."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import InputError
from hf_crf_ner.data.formats.source import Source
from hf_crf_ner.data.formats.tokens import TagReader, tokens_for
from hf_crf_ner.data.tagged import read_tag

# Parts of a sentence file's name, and what its tag file has in their place.
_NAME_PAIRS = (
    ("sentences", "tags"),
    ("sentences", "labels"),
    ("words", "tags"),
    ("words", "labels"),
    ("text", "labels"),
    ("source", "target"),
    ("src", "tgt"),
    ("seq.in", "seq.out"),
)


def recognises(source: Source) -> bool:
    return _pair(source) is not None


def _pair(source: Source) -> tuple[Source, Source] | None:
    if source.options.tags_file:
        if not Path(source.options.tags_file).is_file():
            raise InputError(f"--tags_file {source.options.tags_file} does not exist. Check the path.")
        return source, source.other(Path(source.options.tags_file))
    for file in source.files(deep=False) if source.path.is_dir() else [source]:
        for sentences, tags in _NAME_PAIRS:
            other = file.beside(re.sub(rf"(?<![a-z]){sentences}(?![a-z])", tags, file.path.name))
            if other.path.name != file.path.name and other.path.is_file() and _holds_tags(other):
                return file, other
    return None


def _holds_tags(source: Source) -> bool:
    """A list of a model's labels, one a line, is not a file of tags."""
    rows = [line.split() for line in source.head]
    tags = [tag for row in rows for tag in row]
    by_scheme = sum(bool(read_tag(tag)) for tag in tags) > 0.9 * len(tags)
    return any(len(row) > 1 for row in rows) and (by_scheme or source.options.task == "pos")


def read(source: Source) -> Iterator[Document]:
    pair = _pair(source)
    if pair is None:
        raise InputError(f"{source.name} has no file of tags beside it. Name that with --tags_file.")
    sentences, tag_lines = pair
    reader, readable = TagReader(source), 0
    numbered = ((item for item in enumerate(file.lines(), 1) if item[1].strip()) for file in pair)
    for sentence, tag_line in zip_longest(*numbered):
        if sentence is None or tag_line is None:
            place = sentences.at(sentence[0]) if sentence else tag_lines.at(tag_line[0])
            raise InputError(f"{place}: the other file has ended. Give each sentence one line of tags.")
        place, tags = sentences.at(sentence[0]), tag_line[1].split()
        tokens = tokens_for(sentence[1], len(tags))
        if len(tokens) == len(tags):
            readable += 1
            yield reader.document(tokens, tags, lambda _: place)  # noqa: B023
        else:
            counts = f"{len(tokens)} tokens, but {len(tags)} tags in {tag_lines.at(tag_line[0])}"
            source.unreadable("sentence out of step with its tags", "left out", place, counts, "Give each token a tag.")
    source.refuse_if_misread(max(readable, reader.tagged_tokens))
