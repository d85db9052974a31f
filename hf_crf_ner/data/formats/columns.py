"""Column files: a token a line with its tag, and a blank line after each sentence."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, count, groupby, pairwise
from operator import itemgetter, not_
from typing import IO, NamedTuple

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.formats.column_layout import POSITIONED, WORD_NUMBER, Layout, find_layout, split_row
from hf_crf_ner.data.formats.source import Source, brief, check_size
from hf_crf_ner.data.formats.tokens import TagReader
from hf_crf_ner.data.tagged import UNSPACED_SCRIPT, encode_tags, join_tokens, read_tag
from hf_crf_ner.model.entity import Entity, separate_overlaps

_METADATA = re.compile(r"#\s*(sent_id|id|text)\s*= ?(.*)")
_CLAUSES = re.compile(r"\w[，。；！？]\w")
_NOT_IN_A_CELL = re.compile("[\t\n\r\v\f\0\x1c-\x1e\x85\u2028\u2029]")
_MISREAD_AS_A_WORD = re.compile('-DOCSTART-|\ufeff|(?<!\\S)"\\S+"(?!\\S)')
_COMMENT = "\n"  # in place of a tag, which it can never be
_REMEMBERED_LINES = 1 << 15


class Sentence(NamedTuple):
    rows: Sequence[tuple[str, ...]]  # the token, then its tags
    lines: Sequence[int]  # the line number of each row
    metadata: dict[str, str]  # from comments such as "# sent_id = 7"


def recognises(source: Source) -> bool:
    return find_layout(source) is not None


def read(source: Source) -> Iterator[Document]:
    layout = required_layout(source)
    if len(layout.tags) > 1:
        place = f"{source.name}: columns {', '.join(str(column + 1) for column in layout.tags)}"
        source.findings.add("Several columns of tags, the last was read", place, "See --tag_column.", "note")
    reader = TagReader(source)
    for sentence in sentences(source, layout, layout.tags[-1:]):
        yield _document(sentence, reader, source)
    source.refuse_if_misread(reader.tagged_tokens)


def _document(sentence: Sentence, reader: TagReader, source: Source) -> Document:
    rows, lines, metadata = sentence
    tokens, tags = zip(*rows, strict=True)
    if len(tokens) == 1 and _CLAUSES.search(tokens[0]) and tags[0] != "O":
        raise _not_tokenized(source.at(lines[0]), tokens[0])
    document = reader.document(tokens, tags, lambda index: source.at(lines[index]), metadata.get("text"))
    document.id = (metadata.get("sent_id") or metadata.get("id", "")).strip()
    return document


def required_layout(source: Source) -> Layout:
    layout = find_layout(source, insist=True)
    if layout is None:
        raise InputError(f"{source.at(1)}: no columns. Write a token and its tag a line, or pass another --format.")
    for number, line in enumerate(source.head, 1):
        cells = split_row(line, layout.separator)
        if cells[1:3] == ["-X-", "_"] and _CLAUSES.search(cells[0]):
            raise _not_tokenized(source.at(number), cells[0])
    return layout


def _not_tokenized(place: str, token: str) -> InputError:
    return InputError(
        f"{place}: the whole sentence {brief(token)} is one token, so where its entities lie is lost. "
        "CoNLL exports split only at spaces; export the project as JSON and read that."
    )


def sentences(source: Source, layout: Layout, tag_columns: Sequence[int]) -> Iterator[Sentence]:
    """Each sentence's rows, with the tags of the given columns. A missing tag is empty."""
    parser = _RowParser(source, layout, tag_columns)
    first = True
    for line, block in _blocks(source, parser):
        sentence = Sentence(block, range(line, line + len(block)), {})
        if first or (parser.met_comment and _COMMENT in map(itemgetter(1), block)):
            sentence = _without_comments(sentence, source, first)
        if sentence.rows:
            first = False
            yield from _by_sentence_id(sentence) if layout.sentence_ids else [sentence]


def _by_sentence_id(block: Sentence) -> Iterator[Sentence]:
    """Divide rows that end in their sentence's id, which may be given on its first row only."""
    ids = [row[-1] for row in block.rows]
    for index in range(1, len(ids)):
        ids[index] = ids[index] or ids[index - 1]
    for identifier, group in groupby(range(len(ids)), ids.__getitem__):
        indices = list(group)
        yield Sentence([block.rows[i][:-1] for i in indices], [block.lines[i] for i in indices], {"id": identifier})


def _blocks(source: Source, parser: "_RowParser") -> Iterator[tuple[int, list[tuple[str, ...]]]]:
    """The rows between blank lines, each run with the number of its first line. No Python loop runs over lines."""
    line, unfinished = 1, list[tuple[str, ...]]()
    for lines in chain(source.batches_of_lines(), [[""]]):
        rows, start = list(map(parser.__getitem__, lines)), 0
        for end in compress(count(), map(not_, rows)):
            block = unfinished + rows[start:end] if unfinished else rows[start:end]
            if block:
                yield line, block
            line, start, unfinished = line + len(block) + 1, end + 1, []
        unfinished += rows[start:]
        check_size(len(unfinished), source.at(line))


def _without_comments(sentence: Sentence, source: Source, first: bool) -> Sentence:
    rows: list[tuple[str, ...]] = []
    lines, metadata = [], {}
    for row, line in zip(sentence.rows, sentence.lines, strict=True):
        if row[1] is _COMMENT:
            if match := _METADATA.fullmatch(row[0]):
                metadata[match[1]] = match[2]
        elif first and not rows and _is_heading(row, source):
            place = f"{source.at(line)}: {brief(row[0])}"
            source.findings.add("Title or header above the tokens, skipped", place, "Nothing needs doing.", "note")
        else:
            rows.append(row)
            lines.append(line)
    return Sentence(rows, lines, metadata)


def _is_heading(row: tuple[str, ...], source: Source) -> bool:
    token, tag = row[:2]
    if tag.lower() in ("tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags", "gold", "pos", "标签", "标注"):
        return True
    return len(token) > 1 and not read_tag(tag) and (not tag or (source.options.task == "entities" and " " in token))


class _RowParser(dict[str, tuple[str, ...]]):
    """Maps a line to its token and tags; to nothing if it ends a sentence; or to itself and `_COMMENT`.

    A corpus repeats a few thousand distinct lines, so each is parsed once.
    """

    def __init__(self, source: Source, layout: Layout, tag_columns: Sequence[int]) -> None:
        self.layout, self.tag_columns = layout, tag_columns
        self.plain_tags = source.options.task != "entities"
        self.tag_names = {str(number): name for number, name in enumerate(source.options.tag_names or ())}
        self.met_comment = False

    def __missing__(self, line: str) -> tuple[str, ...]:
        if len(self) > _REMEMBERED_LINES or len(line) > _REMEMBERED_LINES:
            self.clear()
        row = self[line] = self._parse(line)
        self.met_comment = self.met_comment or _COMMENT in row
        return row

    def _parse(self, line: str) -> tuple[str, ...]:
        layout = self.layout
        if not line.replace(layout.separator, "").strip() or line.lstrip("\ufeff").startswith("-DOCSTART-"):
            return ()
        if line.startswith("```") and layout.separator not in line:  # pasted from Markdown
            return ()
        cells = split_row(line, layout.separator)
        if not any(cells):
            return ()
        while len(cells) > layout.width and not cells[-1]:
            cells.pop()
        if len(cells) > layout.width and layout.separator == " " and not line.startswith("#"):
            cells = self._rejoined(cells)
        whole = len(cells) == layout.width
        cells += [""] * (layout.width - len(cells))
        token, tags = cells[layout.token] or " ", [cells[column] for column in self.tag_columns]
        if self.tag_names:
            tags = [self.tag_names.get(tag, tag) for tag in tags]
        tagged = whole and (self.plain_tags or read_tag(tags[0]))
        if line.startswith("#") and not tagged and line.rstrip(layout.separator) != "#":
            return line.rstrip("\t"), _COMMENT
        if layout.token and not layout.sentence_ids and (number := WORD_NUMBER.fullmatch(cells[0])) and number[1]:
            return line, _COMMENT
        if layout.positioned and (match := POSITIONED.fullmatch(token)):
            token = match[1]
        return token.removeprefix("\ufeff") or token, *tags, *cells[: layout.sentence_ids]

    def _rejoined(self, cells: list[str]) -> list[str]:
        """Where spaces separate the columns, extra cells are a token with spaces in it: `New York B-LOC`."""
        start, end = self.layout.token, self.layout.token + len(cells) - self.layout.width + 1
        if read_tag(cells[self.tag_columns[-1]]) and not read_tag(cells[-1]):
            return cells[: self.layout.width]  # a remark after the tag
        return [*cells[:start], " ".join(cells[start:end]), *cells[end:]]


def write(labellings: Iterable[Sequence[Document]], file: IO[str], findings: Findings, scheme: str) -> None:
    """Write a column of tags for each labelling of a text. Tokens are characters, or words if spaces divide them."""
    for labelling in labellings:
        document = labelling[0]
        text, replaced = _NOT_IN_A_CELL.subn(" ", document.text)
        if replaced:
            problem = "Line break or tab in a text, written as a space"
            findings.add(problem, document.where, "JSONL keeps it. The offsets are the same.", "note")
        if not text:
            findings.add("Empty text, left out", document.where, "Columns cannot hold one; JSONL can.", "note")
            continue
        chains = [_one_chain(each, findings) for each in labelling]
        pieces = _pieces(text, chains)
        tokens = [text[start:end] for start, end in pieces]
        if len(labelling) == 1 and join_tokens(tokens)[0] != text:
            file.write(f"# text = {text}\n")
        elif text.startswith("\ufeff"):
            file.write("\n")  # or it would pass for a byte order mark
        first = {start: index for index, (start, _) in enumerate(pieces)}
        last = {end: index for index, (_, end) in enumerate(pieces)}
        columns = [
            encode_tags([Entity(first[e.start], last[e.end] + 1, e.label) for e in chain], len(tokens), scheme)
            for chain in chains
        ]
        if len(labelling) > 1:  # conlleval splits rows at any white space
            tokens = [token if token.strip() else "␣" for token in tokens]
        separator = "\t" if len(labelling) == 1 or any(" " in e.label for chain in chains for e in chain) else " "
        file.write("\n".join(map(separator.join, zip(tokens, *columns, strict=True))) + "\n\n")


def _one_chain(document: Document, findings: Findings) -> list[Entity]:
    entities = document.entities
    dropped: list[Entity] = []
    if any(before.end > after.start for before, after in pairwise(entities)):
        entities, dropped = separate_overlaps(entities)
    for start, end, label, _ in dropped:
        place = f"{document.where}: {label} {brief(document.text[start:end])}"
        findings.add("Entity that overlaps a longer one, left out", place, "Columns hold one tag a token; JSONL all.")
    return [entity._replace(label=_NOT_IN_A_CELL.sub(" ", entity.label)) for entity in entities]


def _pieces(text: str, chains: Sequence[Sequence[Entity]]) -> list[tuple[int, int]]:
    """Where each token starts and ends. No token straddles the edge of an entity."""
    edges = {edge for chain in chains for entity in chain for edge in entity[:2]}
    blank_edge = any(text[e.start].isspace() or text[e.end - 1].isspace() for chain in chains for e in chain)
    if UNSPACED_SCRIPT.search(text) or " " not in text.strip() or blank_edge or _MISREAD_AS_A_WORD.search(text):
        return list(pairwise(range(len(text) + 1)))
    edges.update(edge for word in re.finditer(r"\S+", text) for edge in word.span())
    return [(start, end) for start, end in pairwise(sorted(edges)) if not text[start].isspace()]
