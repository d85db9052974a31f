"""`word/tag` lines: MSRA's `text/ns text/o`, and the 1998 People's Daily with its `[中央/n 电台/n]nt` groups."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.formats.source import Source, brief
from hf_crf_ner.data.formats.tokens import TagReader, in_characters
from hf_crf_ner.data.tagged import UNSPACED_SCRIPT, join_tokens, read_tag
from hf_crf_ner.model.entity import Entity

NAME_TAGS = ("nr", "ns", "nt")  # among parts of speech: a person, a place, an organisation
_TAG = re.compile(r"([A-Za-z][^\s/\]]*|[.,:])(?:\]/?([A-Za-z]+))?")
_LINE_ID = re.compile(r"\d{8}-\d\d-\d{3}-\d{3}")
_COMMON_TAGS = frozenset(("o", "O", "n", "v", "w", "u", *NAME_TAGS))
_SURNAME = re.compile(
    ".|欧阳|司马|诸葛|上官|司徒|东方|令狐|南宫|皇甫|夏侯|尉迟|慕容|公孙|长孙|宇文|端木|申屠|钟离|呼延|淳于"
)


class _Word(NamedTuple):
    text: str
    tag: str  # empty if it has none
    opens_group: bool = False
    closes_group: str | None = None  # the group's tag


def _words(line: str) -> list[_Word]:
    words = []
    for item in re.findall(r"[^ \t]+", line):
        text, _, tail = item.rpartition("/")
        if text and (match := _TAG.fullmatch(tail.strip())):
            opens = text.startswith("[") and len(text) > 1 and match[1].lower() != "o"
            words.append(_Word(text[opens:], match[1], opens, match[2]))
        elif item.strip():
            words.append(_Word(item, ""))
    return words


def _head_words(source: Source) -> list[_Word]:
    return [word for line in source.head for word in _words(line)]


def recognises(source: Source) -> bool:
    words = _head_words(source)
    tags = [word.tag for word in words if word.tag]
    familiar = source.options.task != "entities" or any(tag in _COMMON_TAGS or read_tag(tag[:3]) for tag in tags)
    return len(tags) >= max(2, 0.6 * len(words)) and familiar


def read(source: Source) -> Iterator[Document]:
    head = _head_words(source)
    tags = {word.tag for word in head}
    by_scheme = any(len(tag) > 2 and tag[:2] in ("B-", "I-", "S-", "B_", "I_") for tag in tags)
    marks_outside = not tags.isdisjoint(("o", "O")) and tags.isdisjoint(("n", "v", "w"))
    unspaced = any(UNSPACED_SCRIPT.search(word.text) for word in head)
    reader, readable = TagReader(source), 0
    for number, line in enumerate(source.lines(), 1):
        place, words = source.at(number), _words(line)
        identifier = words.pop(0).text if words and _LINE_ID.fullmatch(words[0].text) else ""
        if not any(word.tag for word in words):
            if words:
                yield Document(identifier, line, labelled=False, place=place)
            continue
        readable += len(words)
        if not marks_outside:  # MSRA's stretches of text may hold spaces, and only their last word has the tag
            for word in (word for word in words if not word.tag):
                source.unreadable("word with no tag", "read as O", place, brief(word.text), "Write word/tag.")
        words = _rejoined(words) if marks_outside else words
        tokens = [word.text for word in words]
        text = "".join(tokens) if unspaced else " ".join(tokens)
        if by_scheme or source.options.task != "entities":
            document = reader.document(tokens, [word.tag for word in words], lambda _: place, text)  # noqa: B023
        else:
            spans = _marked(words) if marks_outside else _names(words, place, source)
            document = Document("", text, in_characters(spans, tokens, join_tokens(tokens, text)[1]), place=place)
        document.id = identifier
        yield document
    source.refuse_if_misread(readable)


def _rejoined(words: Sequence[_Word]) -> list[_Word]:
    joined, waiting = [], []
    for word in words:
        waiting.append("[" * word.opens_group + word.text)
        if word.tag:
            joined.append(_Word(" ".join(waiting), word.tag))
            waiting = []
    return joined + [_Word(" ".join(waiting), "")] * bool(waiting)


def _marked(words: Sequence[_Word]) -> list[Entity]:
    return [Entity(at, at + 1, word.tag) for at, word in enumerate(words) if word.tag not in ("o", "O", "")]


def _names(words: Sequence[_Word], place: str, source: Source) -> list[Entity]:
    """The people, places and organisations among parts of speech, counted in words."""
    names, opened = [], []
    tags = [word.tag for word in words]
    for index, word in enumerate(words):
        if word.opens_group:
            opened.append(index)
        if word.closes_group and opened:
            start = opened.pop()
            if word.closes_group in NAME_TAGS:
                names.append(Entity(start, index + 1, word.closes_group))
                if not source.options.inner_names:
                    tags[start : index + 1] = [""] * (index + 1 - start)
            else:
                problem = "Bracket group that is no person, place or organisation, not an entity"
                source.findings.add(problem, f"{place}: {word.closes_group}", "Only nr, ns and nt are read.", "note")
        elif word.closes_group:
            source.findings.add("Unmatched bracket, ignored", place, "Write a group as [word/tag word/tag]tag.")
    if opened:
        source.findings.add("Unmatched bracket, ignored", place, "Write a group as [word/tag word/tag]tag.")
    for tag, run in groupby(range(len(words)), tags.__getitem__):
        if tag == "nr":
            names += _people(words, list(run))
        elif tag in NAME_TAGS:
            names += [Entity(index, index + 1, tag) for index in run]
    return names


def _people(words: Sequence[_Word], run: Sequence[int]) -> Iterator[Entity]:
    """A surname and a given name are two words, and a list of people often has nothing between them."""
    start, stop = run[0], run[-1] + 1
    if [len(words[index].text) for index in run] == [1, 1, 2]:  # a married woman's two surnames, as in 陈方安生
        yield Entity(start, stop, "nr")
        return
    while start < stop:
        surname = _SURNAME.fullmatch(words[start].text)
        length = 2 if surname and start + 1 < stop and len(words[start + 1].text) <= 2 else 1
        yield Entity(start, start + length, "nr")
        start += length
