"""How much of an F1, or of a gap between two, is the luck of the test set.

Documents with equal counts are interchangeable, so a resample draws only how many of each kind it holds.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hf_crf_ner.data.document import Document
from hf_crf_ner.evaluation.metrics import Predictions, compare

SAMPLES = 2000


def f1_interval(
    gold: Sequence[Document], predicted: Predictions, confidence: float = 0.95, samples: int = SAMPLES, seed: int = 0
) -> tuple[float, float]:
    """The percentile bootstrap interval of F1, resampling documents."""
    kinds, copies = _kinds_of_document(gold, predicted)
    return _interval(_f1(_resample(copies, samples, np.random.default_rng(seed)) @ kinds), confidence)


def paired_test(
    gold: Sequence[Document],
    predicted: Predictions,
    baseline: Predictions,
    confidence: float = 0.95,
    samples: int = SAMPLES,
    seed: int = 0,
) -> dict[str, Any]:
    """F1 of `predicted` less F1 of `baseline`, its paired bootstrap interval, and a two-sided p-value.

    The p-value is the chance of so large a gap when each document's two answers are swapped at random.
    """
    random = np.random.default_rng(seed)
    kinds, copies = _kinds_of_document(gold, predicted, baseline)
    difference = float(_gap(copies @ kinds))
    swapped = random.binomial(copies, 0.5, size=(samples, len(copies)))
    by_chance = _gap((copies - swapped) @ kinds + swapped @ kinds[:, [2, 3, 0, 1]])
    as_large = int((np.abs(by_chance) >= abs(difference) - 1e-12).sum())
    return {
        "difference": difference,
        "interval": list(_interval(_gap(_resample(copies, samples, random) @ kinds), confidence)),
        "p_value": (as_large + 1) / (samples + 1),
    }


def _kinds_of_document(gold: Sequence[Document], *systems: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """Distinct rows of F1's numerator and denominator, [kinds, 2 * systems], and the documents of each, [kinds]."""
    terms = [
        [(2 * len(wanted & found), len(wanted) + len(found)) for _, wanted, found in compare(gold, system)] or [(0, 0)]
        for system in systems
    ]
    return np.unique(np.hstack(terms), axis=0, return_counts=True)


def _resample(copies: np.ndarray, samples: int, random: np.random.Generator) -> np.ndarray:
    return random.multinomial(copies.sum(), copies / copies.sum(), size=samples)  # [samples, kinds]


def _f1(totals: np.ndarray) -> np.ndarray:
    return totals[..., 0] / np.maximum(totals[..., 1], 1)


def _gap(totals: np.ndarray) -> np.ndarray:
    return _f1(totals[..., :2]) - _f1(totals[..., 2:])


def _interval(values: np.ndarray, confidence: float) -> tuple[float, float]:
    low, high = np.quantile(values, [(1 - confidence) / 2, (1 + confidence) / 2])
    return float(low), float(high)
