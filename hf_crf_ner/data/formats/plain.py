"""Text with no marks: a raw text a line, or for word segmentation a line of words with spaces between them."""

from collections.abc import Iterator
from itertools import accumulate, pairwise

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.formats.source import Source
from hf_crf_ner.data.formats.tokens import WORD
from hf_crf_ner.model.entity import Entity


def read(source: Source) -> Iterator[Document]:
    """Blank lines are documents too, so that output lines up with input."""
    for number, line in enumerate(source.lines(), 1):
        yield Document(str(number), line, labelled=False, place=source.at(number))


def recognises_words(source: Source) -> bool:
    return source.options.task == "segmentation" and any(len(line.split()) > 1 for line in source.head)


def read_words(source: Source) -> Iterator[Document]:
    for number, line in enumerate(source.lines(), 1):
        if words := line.split():
            entities = [Entity(*edges, WORD) for edges in pairwise(accumulate(map(len, words), initial=0))]
            yield Document("", "".join(words), entities, place=source.at(number))
