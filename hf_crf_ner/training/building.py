"""A model and its tokenizer, made to fit the training data."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer

from hf_crf_ner.data.document import Document, as_documents
from hf_crf_ner.data.findings import InputError, logger
from hf_crf_ner.model.backbones import token_settings
from hf_crf_ner.model.configuration_crf_ner import CrfNerConfig
from hf_crf_ner.model.entity import separate_overlaps
from hf_crf_ner.model.modeling_crf_ner import ARCHITECTURES
from hf_crf_ner.training.continuing import continue_from
from hf_crf_ner.training.loading import stored_config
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
    types = list(types or ()) or sorted({entity.label for document in documents for entity in document.entities})
    if not types:
        raise InputError(
            "the training data has no entity. Is it the labelled export, and in the format it was read as?"
        )
    if len(types) > MAX_TYPES:
        raise InputError(
            f"the data has {len(types):,} entity types and the limit is {MAX_TYPES}. Is the label field right?"
        )

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        if backbone and "format_version" in stored_config(backbone):
            if backbone_layers or vectors or lexicon or tokenization != "auto":
                raise InputError(f"{backbone} is a trained tagger, whose embedder and tokenizer cannot be changed")
            model, tokenizer = continue_from(backbone, architecture, types, settings)
        else:
            architecture = architecture or "bert-crf"
            labels = settings.get("id2label") or dict(enumerate(["O", *(f"{r}-{t}" for t in types for r in "BI")]))
            settings |= {"id2label": labels, "label2id": {label: index for index, label in labels.items()}}
            settings["head"] = settings.get("head") or choose_head(documents)
            texts, model_class = [document.text for document in documents], ARCHITECTURES[architecture]
            if not architecture.startswith("bert"):
                if backbone or backbone_layers:
                    raise InputError(f"{architecture} has no transformer. Use bert-crf, or --vectors for its table.")
                model, tokenizer = build_table_model(model_class, texts, tokenization, settings, vectors, lexicon)
            elif vectors or lexicon:
                raise InputError("--vectors and --lexicon are for the models without a transformer")
            else:
                name = str(backbone or DEFAULT_BACKBONE)
                tokenizer = backbone_tokenizer(AutoTokenizer.from_pretrained(name), tokenization, texts)
                settings |= token_settings(tokenizer)
                settings["training_summary"] = {} if Path(name).exists() else {"backbone": name}
                model = model_class.from_pretrained(name, backbone_layers=backbone_layers, **settings)
    tokenizer.model_max_length = model.config.max_seq_length
    model.tokenizer = tokenizer
    return model, tokenizer
