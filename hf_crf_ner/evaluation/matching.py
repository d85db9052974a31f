"""Pairs each prediction with the gold entity it was aiming at, and names the outcome."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from hf_crf_ner.evaluation.metrics import Span

ERROR_KINDS = ("missed", "spurious", "wrong_type", "wrong_boundary")


class Match(NamedTuple):
    kind: str  # "correct", or one of ERROR_KINDS
    gold: Span | None
    predicted: Span | None


def match_spans(wanted: set[Span], found: set[Span]) -> list[Match]:
    """Every span in exactly one match. A prediction with both type and boundary wrong is spurious."""
    matches = [Match("correct", span, span) for span in sorted(wanted & found)]
    missed, spurious = wanted - found, found - wanted
    for kind, shared in _NEAR_MISSES.items():
        for gold, predicted in _overlapping_pairs(missed, spurious, shared):
            matches.append(Match(kind, gold, predicted))
            missed.remove(gold)
            spurious.remove(predicted)
    matches += [Match("missed", span, None) for span in sorted(missed)]
    return matches + [Match("spurious", None, span) for span in sorted(spurious)]


# What the two sides of each near miss have in common
_NEAR_MISSES: dict[str, Callable[[Span], tuple]] = {
    "wrong_type": lambda span: span[:2],
    "wrong_boundary": lambda span: span[2:],
}


def _overlapping_pairs(
    gold: set[Span], predicted: set[Span], shared: Callable[[Span], tuple]
) -> Iterator[tuple[Span, Span]]:
    """One merge of both sides in order, so a long document costs no more than its entities."""
    left, right = (sorted(side, key=lambda span: (shared(span), span), reverse=True) for side in (gold, predicted))
    while left and right:
        one, other = left[-1], right[-1]
        if shared(one) == shared(other) and one[0] < other[1] and other[0] < one[1]:
            yield left.pop(), right.pop()
        else:
            (left if (shared(one), one[1]) < (shared(other), other[1]) else right).pop()
