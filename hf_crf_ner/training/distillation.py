"""A student learns a teacher's distribution over the labellings of raw text, and the gold of labelled text.

The loss is the student's log Z less its expected score under the teacher. Each epoch takes that expectation over
a new labelling drawn from the teacher, so every head, tokenizer and training technique works as it does on gold.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hf_crf_ner.data.document import Document, types_in
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.splitting import text_key
from hf_crf_ner.model.modeling_crf_ner import text_encoder
from hf_crf_ner.training.examples import Example
from hf_crf_ner.training.hints import learning_hints
from hf_crf_ner.training.job import Splits, start_training, with_validation
from hf_crf_ner.training.teaching import DRAWS, Teaching
from hf_crf_ner.training.trainer import NerTrainer

_INHERITED_SIZE = 256
_HINT_WEIGHT = 1.0
_STUDENT_TRAINING = {
    "recall_margin": 0.0,  # it would move the student off the teacher
    "fgm_epsilon": 0.0,  # it would double a run that is long already
    "load_best_model_at_end": False,  # new draws keep a student improving, and a few gold texts would choose by chance
}


class DistillationTrainer(NerTrainer):
    """The training documents end with those that `teaching` labels."""

    def __init__(self, teaching: Teaching, hint_weight: float | None, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if hint_weight is None:
            is_small = self.model.config.context_layers and not self.model.config.encoder_config
            hint_weight = _HINT_WEIGHT if is_small else 0.0
        self._teaching, self._hint_weight = teaching, hint_weight
        if hint_weight and teaching.hints.size:
            gold_characters = sum(len(document.text) for document in self.train_documents) - len(teaching.hints)
            self.hints = np.pad(teaching.hints, ((gold_characters, 0), (0, 0)))
            teaching.hints = self.hints[gold_characters:]  # a view, so that they are not held twice

    def example_versions(self) -> list[Callable[[], list[Example]]]:
        used = DRAWS if self.args.max_steps > 0 else min(DRAWS, math.ceil(self.args.num_train_epochs))
        return super().example_versions() + [partial(self._examples_of, draw) for draw in range(1, used)]

    def _examples_of(self, draw: int) -> list[Example]:
        drawn = list(self._teaching.labelling(draw))
        gold, raw = self.train_documents[: -len(drawn)], self.train_documents[-len(drawn) :]
        return self.make_examples(gold + _labelled(raw, drawn), Findings())

    def train(self, *args: Any, **options: Any) -> Any:
        with (
            nullcontext() if self.hints is None else learning_hints(self.model, self.hints.shape[1], self._hint_weight)
        ):
            return super().train(*args, **options)


def _labelled(documents: Sequence[Document], entities: Any) -> list[Document]:
    pairs = zip(documents, entities, strict=True)
    return [replace(document, entities=found, unknown=[], labelled=True) for document, found in pairs]


def _unseen(raw: Sequence[Document], splits: Splits, findings: Findings) -> list[Document]:
    homes = {text_key(document): name for name, documents in splits.items() for document in documents}
    for document in raw:
        if homes.get(text_key(document), "train") != "train":
            findings.add("Raw text that is also evaluated on, left out", document.where, "It would leak.", "note")
    return [document for document in raw if document.text.strip() and text_key(document) not in homes]


def _can_inherit_vectors(teacher: Any, student: Mapping[str, Any]) -> bool:
    """A transformer's character vectors tell a small student about the characters that its texts lack."""
    has_them = teacher.config.encoder_config and teacher.name_or_path and text_encoder(teacher.tokenizer).by_character
    has_own = student.keys() & {"vectors", "backbone", "tokenization"}
    return bool(has_them and student["architecture"] in ("idcnn-crf", "bilstm-crf") and not has_own)


def start_distillation(
    teacher: Any,
    raw: Sequence[Document],
    splits: Splits,
    model_options: Mapping[str, Any],
    training_options: Mapping[str, Any],
    cache: Path,
    findings: Findings,
    hint_weight: float | None = None,
) -> NerTrainer:
    """With no labelled data at all, the student is validated against the teacher's tags on held-out raw text."""
    if not 0 <= (hint_weight or 0) < math.inf:
        raise InputError(f"--hint_weight is {hint_weight}; expected zero or more")
    if hint_weight and not teacher.config.encoder_config:
        raise InputError("--hint_weight needs a teacher with a transformer")
    if splits.get("train"):
        splits = with_validation(splits, training_options)
    if not (raw := _unseen(raw, splits, findings)):
        raise InputError("the raw file has no text that the labelled data lacks")
    if not splits.get("validation"):
        parts = with_validation({"train": list(raw)}, {})
        raw, held = parts["train"], parts["validation"]
        tags = teacher.tagger(teacher.tokenizer).entities(document.text for document in held)
        splits = splits | {"validation": _labelled(held, tags)}

    teaching = Teaching(teacher, [document.text for document in raw], cache)
    gold = splits.get("train", [])
    types = {*teacher.head.scheme.types, *types_in(gold)}
    options = {"architecture": "idcnn-crf", "types": sorted(types), **model_options}
    training = {**_STUDENT_TRAINING, **training_options}
    if _can_inherit_vectors(teacher, options):
        options = {"vectors": teacher.name_or_path, "embedding_size": _INHERITED_SIZE} | options
        training = {"freeze_embedder": True} | training
    splits = splits | {"train": gold + _labelled(raw, teaching.labelling(0))}
    return start_training(splits, options, training, findings, partial(DistillationTrainer, teaching, hint_weight))
