"""From a sentence's tokens and tags to a document, for every format that has tags."""

import re
from collections.abc import Callable, Iterable, Sequence

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.formats.source import Reading, brief
from hf_crf_ner.data.tagged import decode_tags, join_tokens, read_tag
from hf_crf_ner.model.entity import Entity

WORD = "WORD"  # the label of every span in word segmentation
UNTYPED = "ENTITY"  # the label of entities tagged with a bare B and I
_MAX_DOUBTS = 10_000


class TagReader:
    """Reads the sentences of one input, and learns its scheme on the way so as to tell what is malformed."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.tagged_tokens = 0
        self._known: set[str] = set()
        self._marks_starts = self._marks_ends = False
        self._doubts: list[str] = []  # entities that start with I, which is right in IOB1 and IO

    def document(
        self, tokens: Sequence[str], tags: Sequence[str], place_of: Callable[[int], str], text: str | None = None
    ) -> Document:
        """`place_of` gives the place of a token, by its index."""
        text, starts = join_tokens(tokens, text)
        entities = self._token_spans(tokens, tags, place_of)
        if not isinstance(starts, range):  # with a character a token, they already count characters
            entities = in_characters(entities, tokens, starts)
        return Document("", text, entities, place=place_of(0))

    def _token_spans(self, tokens: Sequence[str], tags: Sequence[str], place_of: Callable[[int], str]) -> list[Entity]:
        task = self.reading.options.task
        if task != "entities" and not _mark_words(tokens, tags):
            self.tagged_tokens += len(tags)
            return [Entity(at, at + 1, tag if task == "pos" else WORD) for at, tag in enumerate(tags) if tag]

        if not self._known.issuperset(tags):
            tags = [self._readable(tag, place_of, index) for index, tag in enumerate(tags)]
        spans, malformed = decode_tags(tags, self._marks_ends)
        self.tagged_tokens += len(tags) - tags.count("O")
        if not self._marks_starts:
            ends = {(span.end, span.label) for span in spans}  # IOB1 has a B only straight after an entity of its type
            self._marks_starts = any((span.start, span.label) not in ends for span in set(spans) - set(malformed))
        if malformed or self._doubts:
            self._report([f"{place_of(span.start)}: {' '.join(tags[span.start : span.end][:4])}" for span in malformed])
        if task == "segmentation":
            return [span._replace(label=WORD) for span in spans]
        return [span if span.label else span._replace(label=UNTYPED) for span in spans]

    def _readable(self, tag: str, place_of: Callable[[int], str], index: int) -> str:
        if meaning := read_tag(tag):
            self._known.add(tag)
            self._marks_ends = self._marks_ends or meaning.role in "ES"
            return tag
        if tag:
            self.reading.unreadable(
                "tag of no known scheme",
                "read as O",
                place_of(index),
                brief(tag),
                "Write tags like B-PER, I-PER and O, or see --tag_column, --entities_field, --tag_names and --task.",
            )
        else:
            self.reading.findings.add("Token with no tag, read as O", place_of(index), "Give it a tag.")
        return "O"

    def _report(self, places: list[str]) -> None:
        if not self._marks_starts:
            self._doubts += places[: _MAX_DOUBTS - len(self._doubts)]
            return
        for place in self._doubts + places:
            self.reading.findings.add(
                "Illegal tag transition, read as the edge of an entity",
                place,
                "An entity lacks its first or last tag, or a sentence break cuts it. Correct the tags.",
            )
        self._doubts.clear()


def in_characters(spans: Iterable[Entity], tokens: Sequence[str], starts: Sequence[int]) -> list[Entity]:
    """Spans that count tokens, as entities of the text in which the tokens have these `starts`."""
    return [Entity(starts[start], starts[end - 1] + len(tokens[end - 1]), label) for start, end, label, _ in spans]


def _mark_words(tokens: Sequence[str], tags: Sequence[str]) -> bool:
    """Whether tags such as B and E-n group characters into words. Parts of speech also have names like `m` and `b`."""
    return all(len(token) == 1 for token in tokens) and all(tag[:1].isupper() and read_tag(tag) for tag in tags)


def tokens_for(sentence: str, count: int) -> list[str]:
    """A sentence's words, or its characters if that is what gives `count` tokens."""
    words = re.findall("[^ \t\x02]+", sentence)
    if len(words) == count:
        return words
    spaced_out = not sentence[1::2].strip(" \x02")  # as in "风 机", where a space may also be a token
    characters = list(sentence[::2] if spaced_out else sentence)
    return characters if len(characters) == count else words
