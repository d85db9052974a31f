"""CRF taggers for Hugging Face. Names load on first use, so commands that need no model never import torch."""

from importlib import import_module
from typing import Any

_HOMES = {
    "BertBilstmCrf": "model.modeling_crf_ner",
    "BertCrf": "model.modeling_crf_ner",
    "BilstmCrf": "model.modeling_crf_ner",
    "EmbeddingCrf": "model.modeling_crf_ner",
    "IdcnnCrf": "model.modeling_crf_ner",
    "CRF": "model.crf",
    "NerTrainer": "training.trainer",
    "build_model": "training.building",
    "load_ner_dataset": "data.dataset",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
