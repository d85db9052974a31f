"""Several models on one test set: how good each is, whether the differences are real, and what each costs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.files import atomic_file
from hf_crf_ner.data.terminal import format_table
from hf_crf_ner.evaluation.bootstrap import f1_interval, paired_test
from hf_crf_ner.evaluation.metrics import score_documents
from hf_crf_ner.model.entity import Entity
from hf_crf_ner.model.tagger import Tagger

LONG_ENTITY = 8  # characters or more
_WARM_UP_TEXTS = 4
_SECONDS_TIMED = 1.0


@dataclass
class Trial:
    name: str
    predicted: list[list[Entity]]
    characters_per_second: float
    size_megabytes: float | None
    training_seconds: float | None = None
    peak_megabytes: float | None = None


def run_trial(name: str, tagger: Tagger, folder: str, gold: Sequence[Document]) -> Trial:
    texts = [document.text for document in gold]
    for _ in range(2):  # the second loads the compiled kernels
        list(tagger.entities(text[:100] for text in texts[:_WARM_UP_TEXTS]))
    times: list[float] = []
    while sum(times) < _SECONDS_TIMED:
        started = time.perf_counter()
        predicted = list(tagger.entities(texts))
        times.append(time.perf_counter() - started)
    weights = [
        path.stat().st_size for pattern in ("model*.safetensors", "*.onnx*") for path in Path(folder).glob(pattern)
    ]
    speed = sum(map(len, texts)) / sorted(times)[len(times) // 2]
    return Trial(name, predicted, speed, sum(weights) / 1e6 if weights else None)


def _long(entities: Sequence[Entity]) -> list[Entity]:
    return [entity for entity in entities if entity.end - entity.start >= LONG_ENTITY]


def compare_trials(trials: Sequence[Trial], gold: Sequence[Document]) -> list[dict[str, Any]]:
    """A JSON-ready row for each, the best first."""
    scores = [score_documents(gold, trial.predicted)["f1"] for trial in trials]
    ranked = sorted(zip(scores, trials, strict=True), key=lambda pair: -pair[0])
    best, long_gold = ranked[0][1], [Document(d.id, d.text, _long(d.entities), d.unknown) for d in gold]
    rows = []
    for f1, trial in ranked:
        on_long = score_documents(long_gold, [_long(entities) for entities in trial.predicted])
        rows.append(
            {name: value for name, value in vars(trial).items() if name != "predicted"}
            | {
                "f1": f1,
                "f1_interval": f1_interval(gold, trial.predicted),
                "p_value": None if trial is best else paired_test(gold, trial.predicted, best.predicted)["p_value"],
                "long_entity_f1": on_long["f1"] if on_long["support"] else None,
            }
        )
    return rows


def format_comparison(rows: Sequence[dict[str, Any]]) -> str:
    def cells(row: dict[str, Any]) -> list[str]:
        def shown(name: str, form: str, scale: int = 1) -> str:
            return "-" if row[name] is None else format(row[name] * scale, form)

        p_value = row["p_value"]
        verdict = "best" if p_value is None else f"{'yes' if p_value < 0.05 else 'no'} (p {p_value:.3f})"
        interval = "{:.1f} to {:.1f}".format(*(100 * edge for edge in row["f1_interval"]))
        costs = [shown(name, ",.0f") for name in ("training_seconds", "peak_megabytes")]
        costs += [shown("size_megabytes", ",.1f"), shown("characters_per_second", ",.0f")]
        return [row["name"], shown("f1", ".2f", 100), interval, verdict, shown("long_entity_f1", ".2f", 100), *costs]

    header = ["model", "F1", "95% interval", "significantly worse", f"F1, {LONG_ENTITY}+ characters"]
    return format_table([*header, "training s", "peak MB", "size MB", "characters/s"], map(cells, rows))


def plot_comparison(rows: Sequence[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure  # optional

    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for row in rows:
        speed, f1 = row["characters_per_second"], 100 * row["f1"]
        (point,) = axes.plot(speed, f1, "o")
        axes.vlines(speed, *(100 * edge for edge in row["f1_interval"]), color=point.get_color())
        axes.annotate(row["name"], (speed, f1), (7, 3), textcoords="offset points", parse_math=False)
    axes.set(xscale="log", xlabel="characters a second", ylabel="F1, with its 95% interval", xmargin=0.25)
    axes.grid(alpha=0.3)
    with atomic_file(path, "wb") as file:
        figure.savefig(file, format=path.suffix[1:])
