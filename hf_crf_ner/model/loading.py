"""Opening a model by the name that a user typed."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import PreTrainedConfig

from .modeling_crf_ner import CrfNerModel


def stored_config(name: str | Path) -> dict[str, Any]:
    if Path(name).exists() and not Path(name, "config.json").is_file():
        raise ValueError(f"{name} is not a model: it has no config.json")
    try:
        return PreTrainedConfig.get_config_dict(name)[0]
    except (OSError, ValueError) as error:
        if Path(name).exists():
            raise ValueError(f"{Path(name, 'config.json')} is damaged: {error}") from error
        raise ValueError(
            f"{name} is not a folder, nor a model that the Hub or its cache gave. Check the name."
        ) from error


def load_model(name: str | Path, **options: Any) -> Any:
    """A trained tagger with its `tokenizer`, run by the installed code and never by its own copy."""
    if "format_version" not in stored_config(name):
        raise ValueError(f"{name} is not a tagger trained with hf_crf_ner")
    try:
        model = CrfNerModel.from_pretrained(name, **options)
    except SafetensorError as error:
        raise ValueError(f"the weights of {name} are damaged: {error}") from error
    if model.tokenizer is None:
        raise ValueError(f"the tokenizer of {name} is missing or damaged; save the one that it was trained with there")
    return model
