"""Error analysis: which kinds of mistake a tagger makes, and on which entities."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.terminal import format_table
from hf_crf_ner.evaluation.bootstrap import f1_interval
from hf_crf_ner.evaluation.calibration import expected_calibration_error, reliability_bins
from hf_crf_ner.evaluation.matching import ERROR_KINDS, Match, match_spans
from hf_crf_ner.evaluation.metrics import SCORE_COLUMNS, Predictions, Span, compare, score_counts, score_row

LENGTH_GROUPS = ("1", "2", "3", "4", "5-8", "9-16", "17+")
_LONGEST_IN_GROUP = (1, 2, 3, 4, 8, 16)
COMMONEST_ERRORS = 10

Outcomes = Sequence[tuple[Document, Match]]


def analyse_errors(
    gold: Sequence[Document], predicted: Predictions, train: Iterable[Document] | None = None
) -> dict[str, Any]:
    """A JSON-ready analysis. "by_familiarity" is None without `train`, and "calibration" without entity scores."""
    outcomes = [
        (document, match)
        for document, wanted, found in compare(gold, predicted)
        for match in match_spans(wanted, found)
    ]
    kinds = Counter(match.kind for _, match in outcomes)
    return {
        "f1_interval": list(f1_interval(gold, predicted)),
        "errors": {kind: kinds[kind] for kind in ERROR_KINDS},
        "commonest_errors": _commonest_errors(outcomes),
        "confusion": _confusion([match for _, match in outcomes]),
        "by_length": _score_groups(outcomes, LENGTH_GROUPS, lambda text: bisect_left(_LONGEST_IN_GROUP, len(text))),
        "by_familiarity": None if train is None else _by_familiarity(outcomes, train),
        "calibration": _calibration(gold, predicted),
    }


def format_analysis(analysis: dict[str, Any]) -> str:
    low, high = analysis["f1_interval"]
    counts = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in analysis["errors"].items())
    parts = [f"95% interval of F1: {100 * low:.2f} to {100 * high:.2f}\nerrors: {counts}"]
    parts += [format_table(header, rows, left) for header, rows, left in analysis_tables(analysis)]
    if calibration := analysis["calibration"]:
        parts.append(f"expected calibration error of entity scores: {calibration['expected_error']:.3f}")
    return "\n\n".join(parts)


def analysis_tables(analysis: dict[str, Any]) -> list[tuple[list[str], list[list[str]], int]]:
    """The header, rows and number of text columns of each table that has rows."""
    tables = [
        ([title, *SCORE_COLUMNS], [score_row(name, scores) for name, scores in (analysis[key] or {}).items()], 1)
        for key, title in (("by_length", "characters"), ("by_familiarity", "in train"))
    ]
    commonest = [
        [error["kind"].replace("_", " "), _shown(error["gold"]), _shown(error["predicted"]), f"{error['count']:,}"]
        for error in analysis["commonest_errors"]
    ]
    tables.append((["commonest errors", "gold", "predicted", "count"], commonest, 3))
    return [table for table in tables if table[1]]


def _shown(mention: dict[str, str] | None) -> str:
    return f"{mention['text']} ({mention['label']})" if mention else "-"


def _commonest_errors(outcomes: Outcomes) -> list[dict[str, Any]]:
    def mention(document: Document, span: Span | None) -> tuple[str, str] | None:
        return span and (document.text[span[0] : span[1]], span[2])

    def record(found: tuple[str, str] | None) -> dict[str, str] | None:
        return found and {"text": found[0], "label": found[1]}

    errors = Counter(
        (kind, mention(document, gold), mention(document, predicted))
        for document, (kind, gold, predicted) in outcomes
        if kind != "correct"
    )
    return [
        {"kind": kind, "gold": record(gold), "predicted": record(predicted), "count": count}
        for (kind, gold, predicted), count in errors.most_common(COMMONEST_ERRORS)
    ]


def _confusion(matches: Sequence[Match]) -> dict[str, Any]:
    """`matrix[gold type][predicted type]` counts exact spans. The other outcomes are counted for each type."""
    labels = sorted({span[2] for match in matches for span in match[1:] if span})
    exact = Counter((gold[2], found[2]) for _, gold, found in matches if gold and found and gold[:2] == found[:2])
    by_type = Counter((kind, span[2]) for kind, gold, found in matches if (span := gold or found))
    return {
        "labels": labels,
        "matrix": [[exact[gold, found] for found in labels] for gold in labels],
        **{kind: [by_type[kind, label] for label in labels] for kind in ("wrong_boundary", "missed", "spurious")},
    }


def _score_groups(outcomes: Outcomes, names: Sequence[str], group_of: Callable[[str], int]) -> dict[str, Any]:
    """Scores within each group. Gold and predicted entities fall into a group by their own text."""
    correct, guessed, support = (Counter[int]() for _ in range(3))
    for document, (kind, gold, found) in outcomes:
        for counts, span in ((support, gold), (guessed, found), (correct, gold if kind == "correct" else None)):
            if span:
                counts[group_of(document.text[span[0] : span[1]])] += 1
    return {
        names[group]: score_counts(correct[group], guessed[group], support[group])
        for group in sorted(support | guessed)
    }


def _by_familiarity(outcomes: Outcomes, train: Iterable[Document]) -> dict[str, Any]:
    seen = {document.text[entity.start : entity.end] for document in train for entity in document.entities}
    return _score_groups(outcomes, ("seen", "unseen"), lambda text: int(text not in seen))


def _calibration(gold: Sequence[Document], predicted: Predictions) -> dict[str, Any] | None:
    scores, correct = [], []
    for (_, wanted, found), entities in zip(compare(gold, predicted), predicted, strict=True):
        for entity in entities:
            if entity.score is not None and entity[:3] in found:
                scores.append(entity.score)
                correct.append(entity[:3] in wanted)
    if not scores:
        return None
    return {"expected_error": expected_calibration_error(scores, correct), "bins": reliability_bins(scores, correct)}
