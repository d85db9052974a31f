"""Files of `word ... gold predicted` rows, and the report that conlleval prints for them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings
from hf_crf_ner.data.formats.columns import Sentence
from hf_crf_ner.data.formats.source import Source
from hf_crf_ner.data.formats.tokens import TagReader
from hf_crf_ner.data.reading import ReadOptions, read_tag_pairs
from hf_crf_ner.data.tagged import decode_tags, read_tag
from hf_crf_ner.data.terminal import display_width, printable
from hf_crf_ner.evaluation.metrics import share

MODE = (
    "An entity is correct when its start, end and type all match. Malformed tag runs are read as conlleval reads "
    "them: a tag that cannot continue an entity starts one, so `I I` is the same entity as `B I`."
)


class TagFile(NamedTuple):
    gold: list[Document]
    predicted: list[Document]
    facts: dict[str, Any]  # "tokens", their tags' "accuracy", and the "malformed_runs" of each side


def read_tag_file(path: str | Path, options: ReadOptions, findings: Findings) -> TagFile:
    sentences = list(read_tag_pairs(path, options, findings))
    rows = [row for sentence in sentences for row in sentence.rows]
    gold, predicted = (_documents(sentences, column, Source(Path(path), options, findings)) for column in (1, 2))
    facts = {
        "tokens": len(rows),
        "accuracy": share(sum(same_tag(row[1], row[2]) for row in rows), len(rows)),
        "malformed_runs": {"gold": _malformed_runs(sentences, 1), "predicted": _malformed_runs(sentences, 2)},
    }
    return TagFile(gold, predicted, facts)


def same_tag(one: str, other: str) -> bool:
    """However each is spelled: `M-PER` is `I_PER`."""
    return (read_tag(one) or one) == (read_tag(other) or other)


def format_conlleval(results: dict[str, Any]) -> str:
    """`results` are the scores of `score_documents`, updated with a `TagFile`'s facts."""

    def percentages(scores: dict[str, Any]) -> str:
        precision, recall, f1 = (f"{100 * scores[name]:6.2f}" for name in ("precision", "recall", "f1"))
        return f"precision: {precision}%; recall: {recall}%; FB1: {f1}"

    lines = [
        "processed {tokens} tokens with {support} phrases; found: {predicted} phrases; correct: {correct}.".format(
            **results
        ),
        f"accuracy: {100 * results['accuracy']:6.2f}%; {percentages(results)}",
    ]
    for label, scores in results["types"].items():
        name = printable(label)
        lines.append(f"{' ' * (17 - display_width(name))}{name}: {percentages(scores)}  {scores['predicted']}")
    return "\n".join(lines)


def _documents(sentences: Sequence[Sentence], column: int, source: Source) -> list[Document]:
    reader = TagReader(source)

    def document(number: int, sentence: Sentence) -> Document:
        columns = list(zip(*sentence.rows, strict=True))
        found = reader.document(columns[0], columns[column], lambda index: source.at(sentence.lines[index]))
        found.id = str(number)
        return found

    documents = [document(number, sentence) for number, sentence in enumerate(sentences, 1)]
    source.refuse_if_misread(reader.tagged_tokens)
    return documents


def _malformed_runs(sentences: Sequence[Sentence], column: int) -> int:
    runs = [[row[column] if read_tag(row[column]) else "O" for row in sentence.rows] for sentence in sentences]
    marks_ends = any(tag.role in "ES" for name in set().union(*runs) if (tag := read_tag(name)))
    return sum(len(decode_tags(tags, marks_ends).malformed) for tags in runs)
