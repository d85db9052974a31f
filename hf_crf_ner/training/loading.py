"""Opening a model by the name that a user typed."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import AutoTokenizer, PreTrainedConfig

from hf_crf_ner.data.findings import InputError
from hf_crf_ner.model.modeling_crf_ner import CrfNerModel


def stored_config(name: str | Path) -> dict[str, Any]:
    if Path(name).exists() and not Path(name, "config.json").is_file():
        raise InputError(f"{name} is not a model: it has no config.json")
    try:
        return PreTrainedConfig.get_config_dict(name)[0]
    except (OSError, ValueError) as error:
        if Path(name).exists():
            raise InputError(f"{Path(name, 'config.json')} is damaged: {error}") from error
        raise InputError(
            f"{name} is not a folder, nor a model that the Hub or its cache gave. Check the name."
        ) from error


def load_model(name: str | Path, **options: Any) -> Any:
    """A trained tagger with its `tokenizer`, run by the installed code and never by its own copy."""
    if "format_version" not in stored_config(name):
        raise InputError(f"{name} is not a tagger trained with hf_crf_ner")
    try:
        model = CrfNerModel.from_pretrained(name, **options)
    except SafetensorError as error:
        raise InputError(f"the weights of {name} are damaged: {error}") from error
    model.tokenizer = AutoTokenizer.from_pretrained(name, config=model.config, trust_remote_code=False)
    if len(model.tokenizer) <= len(model.tokenizer.all_special_ids):
        raise InputError(f"{name} has no tokenizer; save the one that it was trained with beside it")
    return model
