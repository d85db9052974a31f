"""Calibration, training on partial labels, and the label audit, all with `bilstm-crf`."""

import random
from dataclasses import replace

from benchmarks.common import Bench, Rows, results, texts_of
from hf_crf_ner.data.document import Document, regions_outside
from hf_crf_ner.data.writing import write_documents
from hf_crf_ner.evaluation.errors import analyse_errors
from hf_crf_ner.model.entity import Entity
from hf_crf_ner.model.loading import load_model
from hf_crf_ner.training.audit import audit

CORRUPTED_SHARE, TOP = 0.05, 200


def run(bench: Bench) -> Rows:
    for corpus in ("resume", "cluener"):
        model, gold = load_model(bench.default_model("bilstm-crf", corpus)), bench.read(corpus, "test")
        row: dict[str, object] = {"calibration error": corpus, "temperature": model.config.score_temperature}
        for name in ("fitted", "at temperature 1"):
            predicted = list(model.tagger(model.tokenizer).entities(texts_of(gold)))
            row[name] = analyse_errors(gold, predicted)["calibration"]["expected_error"]
            model.config.score_temperature = 1.0
        yield row

    train, coin = bench.read("resume", "train"), random.Random(0)
    half = [replace(d, entities=[entity for entity in d.entities if coin.random() < 0.5]) for d in train]
    partial = [replace(d, unknown=regions_outside(d.entities, len(d.text))) for d in half]
    yield {"Resume's train labels": "all", "test F1": 100 * results(bench.default_model("bilstm-crf"))["test_f1"]}
    for name, documents in (("half-unknown", partial), ("half-outside", half)):
        write_documents(documents, path := bench.runs / f"{name}.jsonl")
        folder = bench.trained(
            name, "train", "--architecture", "bilstm-crf", *bench.data_options("resume"), "--train_file", path
        )
        yield {"Resume's train labels": name, "test F1": 100 * results(folder)["test_f1"]}

    corrupted, planted = corrupt(train, random.Random(0))
    for architecture in ("bilstm-crf", "embedding-crf"):
        suspects = audit(corrupted, 5, {"architecture": architecture}, {"disable_tqdm": True})[:TOP]
        hits = sum(
            any(
                start < entity.end and entity.start < end
                for start, end in planted.get(suspect.document.id, ())
                for entity in suspect.gold + suspect.suggested
            )
            for suspect in suspects
        )
        yield {"audit with": architecture, "planted": sum(map(len, planted.values())), f"of the top {TOP}": hits}


def corrupt(
    documents: list[Document], chance: random.Random
) -> tuple[list[Document], dict[str, list[tuple[int, int]]]]:
    """Some entities get another type, lose a character at an edge, or are deleted. Also returns where they were."""
    types = sorted({entity.label for document in documents for entity in document.entities})
    planted: dict[str, list[tuple[int, int]]] = {}

    def damaged(document: Document, entity: Entity) -> list[Entity]:
        if chance.random() >= CORRUPTED_SHARE:
            return [entity]
        planted.setdefault(document.id, []).append(entity[:2])
        retyped = entity._replace(label=chance.choice([label for label in types if label != entity.label]))
        moved = chance.choice([entity._replace(start=entity.start + 1), entity._replace(end=entity.end - 1)])
        return chance.choice([[retyped], [moved] if moved.start < moved.end else [], []])

    return [replace(d, entities=[new for old in d.entities for new in damaged(d, old)]) for d in documents], planted
