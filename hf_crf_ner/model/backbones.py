"""Pretrained transformers as embedders."""

from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer, PreTrainedConfig, PreTrainedModel
from transformers.utils import logging

LONGEST_WINDOW = 512


def without_pooler(backbone: PreTrainedModel) -> PreTrainedModel:
    """A tagger never uses it, and distributed training objects to unused weights."""
    if hasattr(backbone, "pooler"):
        backbone.pooler = None
    return backbone


def load_backbone(name: str, config: PreTrainedConfig, layers: int | None, **options: Any) -> PreTrainedModel:
    """The first `layers` layers of a pretrained encoder, with every weight present."""
    if layers is not None:
        if not 1 <= layers <= config.num_hidden_layers:
            raise ValueError(f"expected backbone_layers from 1 to {config.num_hidden_layers}, got {layers}")
        config.num_hidden_layers = layers
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:layers]
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # its report lists the pretraining heads that nobody wants
    try:
        options = {"dtype": torch.float32} | options
        backbone, report = AutoModel.from_pretrained(name, config=config, output_loading_info=True, **options)
    finally:
        logging.set_verbosity(verbosity)
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise ValueError(f"{name} lacks {len(missing)} of the encoder's weights, such as {missing[0]}")
    return without_pooler(backbone)


def longest_window(backbone: PreTrainedModel) -> int:
    """In tokens. RoBERTa and its kin spend their first positions on padding."""
    positions = getattr(getattr(backbone, "embeddings", None), "position_embeddings", None)
    padding = getattr(positions, "padding_idx", None)
    limit = getattr(backbone.config, "max_position_embeddings", LONGEST_WINDOW)
    return min(LONGEST_WINDOW, limit if padding is None else limit - padding - 1)


def token_settings(tokenizer: Any) -> dict[str, Any]:
    """What a model's config records about its tokenizer."""
    around = {getattr(tokenizer, f"{name}_token_id") for name in ("cls", "sep", "bos", "eos", "pad")}
    return {
        "special_token_ids": sorted(around - {None, tokenizer.unk_token_id}),
        "pad_token_id": tokenizer.pad_token_id or 0,
        "unk_token_id": tokenizer.unk_token_id,
    }


def stored_tokenizer(name: Any, **options: Any) -> Any:
    """The tokenizer saved beside a model, or None. Where there is none, transformers may make up an empty one."""
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
    except (OSError, ValueError):
        return None
    return tokenizer if len(tokenizer) > len(tokenizer.all_special_ids) else None
