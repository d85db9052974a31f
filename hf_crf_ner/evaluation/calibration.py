"""Whether a score of 0.9 means right nine times in ten."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hf_crf_ner.evaluation.metrics import share


def reliability_bins(scores: ArrayLike, correct: ArrayLike, bins: int = 10) -> list[dict[str, Any]]:
    """For each equal step of the score that holds a prediction: their count, mean score and share correct."""
    values, outcomes = np.asarray(scores, dtype=float), np.asarray(correct, dtype=float)
    if values.shape != outcomes.shape:
        raise ValueError(f"expected an outcome for each of {values.size} scores, got {outcomes.size}")
    steps = np.clip((values * bins).astype(int), 0, bins - 1)
    return [
        {
            "low": step / bins,
            "high": (step + 1) / bins,
            "count": int(inside.sum()),
            "confidence": float(values[inside].mean()),
            "accuracy": float(outcomes[inside].mean()),
        }
        for step in range(bins)
        if (inside := steps == step).any()
    ]


def expected_calibration_error(scores: Sequence[float], correct: Sequence[bool], bins: int = 10) -> float:
    """The gap between mean score and share correct, averaged over bins by their counts."""
    rows = reliability_bins(scores, correct, bins)
    return share(sum(row["count"] * abs(row["confidence"] - row["accuracy"]) for row in rows), len(scores))
