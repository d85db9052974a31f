"""Saving and pushing a model with its code and card, so that it loads where hf_crf_ner is not installed."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from huggingface_hub import HfApi
from transformers import PreTrainedModel

from .model_card import GENERATED, model_card
from .pipeline_crf_ner import CrfNerPipeline


def _reference(cls: type) -> str:
    return f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}"


class PublishableModel(PreTrainedModel):
    _auto_class = "AutoModel"  # makes transformers copy this folder's code
    tokenizer: Any = None  # the one that it was built, trained or loaded with, which is saved with it

    def save_pretrained(self, save_directory: Any, is_main_process: bool = True, **options: Any) -> None:
        config = self.config
        config.auto_map = {"AutoConfig": _reference(type(config))}
        config.auto_map |= dict.fromkeys(("AutoModel", "AutoModelForTokenClassification"), _reference(type(self)))
        # Aliases are not resolved: with one name alone, the other would silently get the stock pipeline.
        entry = {"impl": _reference(CrfNerPipeline), "pt": ["AutoModelForTokenClassification"]}
        config.custom_pipelines = {"token-classification": entry, "ner": entry}
        if config.encoder_config is not None:
            config.encoder_config._name_or_path = ""  # may be a local path
        push = options.pop("push_to_hub", False)
        super().save_pretrained(save_directory, is_main_process=is_main_process, **options)
        if not is_main_process:
            return
        if self.tokenizer is not None:
            self.tokenizer.save_pretrained(save_directory)
        card = Path(save_directory, "README.md")
        if not card.exists() or GENERATED.encode() in card.read_bytes():
            model_card(config, self.head.scheme.types).save(card)
        if push:
            hub_options = {name: options[name] for name in ("token", "private") if name in options}
            self.push_to_hub(options.get("repo_id", Path(save_directory).name), **hub_options)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        token: Any = None,
        tags: list[str] | None = None,
        max_shard_size: int | str = "50GB",
        **commit_options: Any,
    ) -> Any:
        """Upload the weights, code, tokenizer and card, and nothing else. A card that someone wrote stays."""
        api = HfApi(token=token)
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        with TemporaryDirectory() as folder:
            self.save_pretrained(folder, max_shard_size=max_shard_size)
            card = Path(folder, "README.md")
            model_card(self.config, self.head.scheme.types, repo_id, tags).save(card)
            if api.file_exists(repo_id, card.name):
                present = Path(api.hf_hub_download(repo_id, card.name)).read_bytes()
                if GENERATED.encode() not in present and present.rpartition(b"---")[2].strip():
                    card.unlink()
            if revision := commit_options.get("revision"):
                api.create_branch(repo_id, branch=revision, exist_ok=True)
            return api.upload_folder(repo_id=repo_id, folder_path=folder, **commit_options)
