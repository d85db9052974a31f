"""A model and its tokenizer, made to fit the training data."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch

from hf_crf_ner.data.document import Document, types_in
from hf_crf_ner.data.findings import InputError, logger
from hf_crf_ner.data.rows import as_documents
from hf_crf_ner.model.configuration_crf_ner import CrfNerConfig
from hf_crf_ner.model.entity import separate_overlaps
from hf_crf_ner.model.loading import stored_config
from hf_crf_ner.model.modeling_crf_ner import ARCHITECTURES
from hf_crf_ner.training.continuing import continue_from
from hf_crf_ner.training.tables import build_table_model
from hf_crf_ner.training.tokenization import TOKENIZATIONS, backbone_tokenizer

DEFAULT_BACKBONE = "google-bert/bert-base-chinese"
MAX_TYPES = 500
NESTED_SHARE = 0.01  # of the entities: if one chain would lose more, each type gets its own


def choose_head(documents: Sequence[Document]) -> str:
    total = sum(len(document.entities) for document in documents)
    lost, lost_anyway = (
        sum(len(separate_overlaps(document.entities, by_label=by_label)[1]) for document in documents)
        for by_label in (False, True)
    )
    if lost <= NESTED_SHARE * total or lost == lost_anyway:
        return "crf"
    logger.info(f"Using the span head: one chain of tags would lose {lost:,} of {total:,} entities to overlaps.")
    return "span"


def build_model(
    architecture: str | None,
    train: Iterable[Any],
    backbone: str | Path | None = None,
    *,
    types: Sequence[str] | None = None,
    tokenization: str = "auto",
    backbone_layers: int | None = None,
    vectors: str | None = None,
    lexicon: str | None = None,
    word_vectors: str | None = None,
    seed: int = 42,
    **settings: Any,
) -> tuple[Any, Any]:
    """A new model for `types` (by default those in `train`), and its tokenizer. `settings` are config fields.

    If `backbone` is a trained tagger, training continues from it, with any new types added.
    """
    if architecture is not None and architecture not in ARCHITECTURES:
        raise InputError(f"expected an architecture among {', '.join(ARCHITECTURES)}, got {architecture!r}")
    if tokenization not in TOKENIZATIONS:
        raise InputError(f"expected a tokenization among {', '.join(TOKENIZATIONS)}, got {tokenization!r}")
    if unknown := settings.keys() - {field.name for field in fields(CrfNerConfig)}:
        raise InputError(f"build_model has no option {min(unknown)!r}")
    documents = as_documents(train)
    types = list(types or ()) or sorted(types_in(documents))
    if not types:
        raise InputError("the training data has no entity. Is it the labelled export?")
    if len(types) > MAX_TYPES:
        raise InputError(f"the data has {len(types):,} entity types, over {MAX_TYPES}. Is the label field right?")

    texts, has_transformer = [document.text for document in documents], (architecture or "bert").startswith("bert")
    name = str(backbone or (DEFAULT_BACKBONE if has_transformer else ""))
    sources = {"vectors": vectors, "lexicon": lexicon, "word_vectors": word_vectors}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        if name and "format_version" in stored_config(name):
            if backbone_layers or any(sources.values()) or tokenization != "auto":
                raise InputError(f"{name} is a trained tagger, whose embedder and tokenizer cannot be changed")
            model, tokenizer = continue_from(name, architecture, texts, types, settings)
        else:
            model_class = ARCHITECTURES[architecture or "bert-crf"]
            settings = _with_labels(settings, types) | {"head": settings.get("head") or choose_head(documents)}
            if has_transformer and not any(sources.values()):
                model, tokenizer = _build_on_backbone(model_class, texts, tokenization, settings, name, backbone_layers)
            elif has_transformer:
                raise InputError("--vectors, --lexicon and --word_vectors are for the models without a transformer")
            elif name or backbone_layers:
                raise InputError(f"{architecture} has no transformer. Use bert-crf, or --vectors for its table.")
            else:
                model, tokenizer = build_table_model(model_class, texts, tokenization, settings, **sources)
    tokenizer.model_max_length = model.config.max_seq_length
    model.tokenizer = tokenizer
    return model, tokenizer


def _with_labels(settings: dict[str, Any], types: Sequence[str]) -> dict[str, Any]:
    labels = settings.get("id2label") or dict(enumerate(["O", *(f"{role}-{name}" for name in types for role in "BI")]))
    return settings | {"id2label": labels, "label2id": {label: index for index, label in labels.items()}}


def _build_on_backbone(
    model_class: Any, texts: Sequence[str], tokenization: str, settings: dict[str, Any], name: str, layers: int | None
) -> tuple[Any, Any]:
    summary = {} if Path(name).exists() else {"backbone": name}  # a local path stays out of the model card
    model = model_class.from_pretrained(name, backbone_layers=layers, **settings | {"training_summary": summary})
    if not getattr(model.backbone_tokenizer, "is_fast", False):
        raise InputError(f"{name} has no fast tokenizer; save one beside the model")
    return model, backbone_tokenizer(model.backbone_tokenizer, tokenization, texts)
