"""Records of any shape to documents: the rows of JSON, Parquet and Hub datasets."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from hf_crf_ner.data.document import Document, regions_outside
from hf_crf_ner.data.findings import InputError
from hf_crf_ner.data.formats import label_studio
from hf_crf_ner.data.formats.source import Reading, ReadOptions, brief, check_size
from hf_crf_ner.data.formats.spans import Span, locate_spans
from hf_crf_ner.data.formats.tokens import TagReader, tokens_for
from hf_crf_ner.data.tagged import UNSPACED_SCRIPT, join_tokens, read_tag
from hf_crf_ner.model.entity import Entity

TEXT_FIELDS = ("text", "sentence", "content", "originaltext", "text_a", "data", "文本", "原文", "句子", "内容", "正文")
TOKEN_FIELDS = ("tokens", "words", "chars")
ID_FIELDS = ("id", "text_id", "doc_id", "编号", "序号")
ENTITY_FIELDS = ("entities", "spans", "ner_tags", "label", "labels", "entity_list", "annotations", "ner", "tags")
_POS_FIELDS = ("pos_tags", "upos", "pos")
_START_FIELDS = ("start", "start_offset", "start_pos", "start_idx", "start_index", "begin")
_EXCLUSIVE_END_FIELDS = ("end", "end_offset", "end_pos")
_END_FIELDS = (*_EXCLUSIVE_END_FIELDS, "end_idx", "end_index")
_LABEL_FIELDS = ("label", "labels", "type", "entity_group", "entity_type", "label_type", "tag")
_STORED_TEXT_FIELDS = ("text", "word", "entity", "mention")
_NOT_LABELS = ("comments", "meta", "metadata", "relations", "unknown")
_SURROGATE = re.compile("[\ud800-\udfff]")
_TAG_GAP = re.compile("[ \x02]+")


class _Broken(Exception):
    """A record or span that cannot be read. Its arguments are the cause and the fix."""


def read(records: Iterable[tuple[str, Any]], reading: Reading) -> Iterator[Document]:
    """Read records, each given with its place."""
    reader = _RecordReader(reading)
    readable = 0
    for place, record in records:
        for number, flat in enumerate(label_studio.flatten(record, reading.options.text_field, TEXT_FIELDS), 1):
            try:
                document = reader.document(flat, place)
            except _Broken as fault:
                reading.unreadable("unreadable record", "left out", place, *fault.args)
                continue
            if number > 1 and document.id:  # a second annotation of one text
                document.id += f"#{number}"
            readable += 1
            yield document
    reading.refuse_if_misread(max(readable, reader.tags.tagged_tokens))


def pick(fields: Mapping[str, Any], chosen: str | None, usual: Sequence[str]) -> tuple[str, Any]:
    """The name and value of the chosen field, or else of the first usual one that has a value."""
    for name in [chosen.lower()] if chosen else usual:
        if fields.get(name) is not None:
            return name, fields[name]
    return "", None


def labels_field(fields: Mapping[str, Any], options: ReadOptions) -> tuple[str, Any]:
    """The name and value of the field that holds spans or tags."""
    usual = (*_POS_FIELDS, *ENTITY_FIELDS) if options.task == "pos" else ENTITY_FIELDS
    return pick(fields, options.entities_field, usual)


def _by_lower_name(record: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(name).strip().lower(): value for name, value in record.items()}


class _RecordReader:
    def __init__(self, reading: Reading) -> None:
        self.reading, self.options = reading, reading.options
        self.tags = TagReader(reading)

    def document(self, record: Any, place: str) -> Document:
        if isinstance(record, str):
            record = {self.options.text_field or "text": record}
        if not isinstance(record, Mapping):
            raise _Broken(f"{brief(record)} is not an object", 'Write records like {"text": ..., "entities": [...]}.')
        fields = _by_lower_name(record)
        identifier = pick(fields, self.options.id_field, ID_FIELDS)[1]
        if isinstance(identifier, float) and identifier.is_integer():
            identifier = int(identifier)
        if identifier is not None:
            place = f"{place} (id {identifier})"
        text, tokens = self._text(fields, place)
        document = Document("" if identifier is None else str(identifier), text, labelled=False, place=place)
        if not self.options.ignore_labels:
            self._label(document, fields, tokens)
        return document

    def _text(self, fields: Mapping[str, Any], place: str) -> tuple[str, list[str] | None]:
        text = pick(fields, self.options.text_field, TEXT_FIELDS)[1]
        tokens = text if isinstance(text, list) else pick(fields, None, TOKEN_FIELDS)[1]
        if not (isinstance(tokens, list) and all(isinstance(token, str) for token in tokens)):
            tokens = None
        if not isinstance(text, str):
            if tokens is None:
                raise _Broken(
                    f"no text in the fields {brief(list(fields))}", "Fill it in, or name it with --text_field."
                )
            text = join_tokens(tokens)[0]
        check_size(len(text), place)
        if _SURROGATE.search(text):
            self.reading.findings.add("Half of an emoji, replaced by U+FFFD", place, "Restore the character.", "note")
            text, tokens = _SURROGATE.sub("\ufffd", text), tokens and [_SURROGATE.sub("\ufffd", t) for t in tokens]
        return text, tokens

    def _label(self, document: Document, fields: Mapping[str, Any], tokens: list[str] | None) -> None:
        name, value = self._find_labels(fields)
        if value is None:
            if fields.get("annotation_id"):  # JSON-MIN has no field for an annotation that was submitted empty
                document.labelled = True
                advice = "Label Studio exports a task like this when it was submitted with nothing marked."
                self.reading.findings.add("Task with no labels, read as no entity", document.place, advice, "note")
            return
        if isinstance(value, str) and value.strip() and all(map(read_tag, _TAG_GAP.split(value.strip()))):
            value = _TAG_GAP.split(value.strip())
        if isinstance(value, list) and value and all(isinstance(tag, str | int) for tag in value):
            self._label_by_tags(document, value, tokens, name)
        else:
            document.entities = self._entities(document, fields, name, value)
            document.labelled = True
        document.unknown = _unknown_regions(fields.get("unknown"), document)

    def _find_labels(self, fields: Mapping[str, Any]) -> tuple[str, Any]:
        name, value = labels_field(fields, self.options)
        if isinstance(value, list | Mapping) and (value or self.options.entities_field):
            return name, value
        # Labels under another name must not pass for a text without any.
        others = [
            other
            for other, held in fields.items()
            if other not in (name, *_NOT_LABELS, *TOKEN_FIELDS) and _may_hold_labels(held, span_like=value is not None)
        ]
        if others and self.options.entities_field:
            raise _Broken(f"no field {self.options.entities_field!r}", f"Did you mean --entities_field {others[0]}?")
        return (others[0], fields[others[0]]) if others else (name, value)

    def _label_by_tags(self, document: Document, tags: list[Any], tokens: list[str] | None, field: str) -> None:
        if set(tags) == {-1}:  # how Hub datasets hide the labels of a test split
            return
        if tokens is None:
            tokens = tokens_for(document.text, len(tags))
        if len(tags) != len(tokens):
            raise _Broken(
                f"{field!r} has {len(tags)} tags for {len(tokens)} tokens",
                "Give each token a tag, or name the field that holds the labels with --entities_field.",
            )
        names = [self._tag_name(tag) for tag in tags]
        spaced_out = len(document.text) == 2 * len(tokens) - 1 and UNSPACED_SCRIPT.search(document.text)  # "风 机"
        tagged = self.tags.document(tokens, names, lambda _: document.place, None if spaced_out else document.text)
        document.text, document.entities, document.labelled = tagged.text, tagged.entities, True

    def _tag_name(self, tag: str | int) -> str:
        if isinstance(tag, str):
            return tag.strip()
        if not 0 <= tag < len(self.options.tag_names or ()):
            raise _Broken(f"tag number {tag} has no name", "List the names in order: --tag_names O B-PER I-PER ...")
        return (self.options.tag_names or ())[tag]

    def _entities(self, document: Document, fields: Mapping[str, Any], name: str, value: Any) -> list[Entity]:
        items, span_end = _span_items(value), None
        if items is None:
            raise _Broken(f"{name!r} holds {brief(value)}, not spans or tags", "Name the labels with --entities_field.")
        spans: list[Span] = []
        for item in items:
            try:
                found, span_end = self._spans(item)
            except _Broken as fault:
                self.reading.unreadable("unreadable span", "left out", document.place, *fault.args)
                continue
            spans += found
        if isinstance(value, Mapping) and span_end is None:
            span_end = "inclusive"  # CLUENER
        # doccano hands our "offset_unit" back with its export, by when it says nothing of the spans added there.
        ours = name == "entities" and all(isinstance(item, Mapping) and "start" in item for item in items)
        in_characters = ours or (fields.get("offset_unit") == "characters" and "comments" not in fields)
        unit = "characters" if in_characters else None
        return [e for e in locate_spans(document.text, spans, document.place, self.reading, unit, span_end) if e]

    def _spans(self, item: Any) -> tuple[list[Span], str | None]:
        """The spans of one item, which may have several labels, and what its shape says about their ends."""
        if isinstance(item, list | tuple) and len(item) in (3, 4):
            item = dict(zip(("start", "end", "label", "text"), item, strict=False))
        fields = _by_lower_name(item) if isinstance(item, Mapping) else {}
        start = _whole_number(pick(fields, self.options.start_field, _START_FIELDS)[1])
        end_field, end = pick(fields, self.options.end_field, _END_FIELDS)
        label_field, labels = pick(fields, self.options.label_field, (*_LABEL_FIELDS, "entity"))
        labels = labels if isinstance(labels, list) else [labels]
        labels = [str(label).strip() for label in labels if isinstance(label, str | int)]
        if start is None or (end := _whole_number(end)) is None or not (labels and all(labels)):
            advice = "A span needs a start, an end and a label: see --start_field, --end_field and --label_field."
            raise _Broken(brief(item), advice)
        stored = pick(fields, None, [name for name in _STORED_TEXT_FIELDS if name != label_field])[1]
        stored = stored if isinstance(stored, str) and stored else None
        score = float(fields["score"]) if isinstance(fields.get("score"), float | int) else None
        span_end = "exclusive" if end_field in _EXCLUSIVE_END_FIELDS else None
        return [Span(start, end, label, stored, score) for label in labels], span_end


def _span_items(value: Any) -> list[Any] | None:
    """One item a span, from a list, from lists side by side, or from CLUENER's {type: {text: [[start, end]]}}."""
    if not isinstance(value, Mapping):
        return value if isinstance(value, list) else None
    try:
        if all(isinstance(column, list) for column in value.values()):
            return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
        return [
            {"start": start, "end_idx": end, "label": label, "text": text}
            for label, mentions in value.items()
            for text, places in (mentions or {}).items()
            for start, end in places or ()
        ]
    except (AttributeError, TypeError, ValueError):
        return None


def _may_hold_labels(value: Any, span_like: bool) -> bool:
    """With `span_like` only spans count. Otherwise so do tags, and any nested structure."""
    if isinstance(value, Mapping):
        return not span_like and any(isinstance(inner, list | Mapping) and inner for inner in value.values())
    if not (isinstance(value, list) and value):
        return False
    if span_like:
        first = value[0].values() if isinstance(value[0], Mapping) else value[0] if isinstance(value[0], list) else ()
        return sum(isinstance(part, int) for part in first) >= 2
    return isinstance(value[0], list | Mapping) or all(isinstance(tag, str) and read_tag(tag) for tag in value)


def _whole_number(value: Any) -> int | None:
    """Data frames turn 3 into 3.0, and some tools into "3"."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 20:
        return int(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if type(value) is int else None


def _unknown_regions(value: Any, document: Document) -> list[tuple[int, int]]:
    length = len(document.text)
    if value == "outside":
        return regions_outside(document.entities, length)
    try:
        regions = sorted((start, end) for start, end in value or ())
        if all(type(start) is type(end) is int and 0 <= start < end <= length for start, end in regions):
            return regions
    except (TypeError, ValueError):
        pass
    raise InputError(
        f'{document.place}: "unknown" is {brief(value)}. Give "outside", or [start, end] pairs inside the text.'
    )
