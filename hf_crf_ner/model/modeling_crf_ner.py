"""The one model, and the named architectures over it."""

from dataclasses import dataclass, fields
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification, PreTrainedConfig
from transformers.utils import ModelOutput

from .backbones import load_backbone, longest_window, stored_tokenizer, token_settings, without_pooler
from .configuration_crf_ner import (
    BertBilstmCrfConfig,
    BertCrfConfig,
    BilstmCrfConfig,
    CrfNerConfig,
    EmbeddingCrfConfig,
    IdcnnCrfConfig,
)
from .context import LAYERS, Dropout
from .embedders import TableEmbedder
from .encoding import TextEncoder
from .heads import Head
from .pipeline_crf_ner import CrfNerPipeline
from .publishing import PublishableModel
from .tagger import Tagger

_HUB_OPTIONS = (
    "cache_dir",
    "force_download",
    "local_files_only",
    "token",
    "revision",
    "subfolder",
    "trust_remote_code",
)
_ENCODERS: WeakKeyDictionary[Any, tuple[int, TextEncoder]] = WeakKeyDictionary()


def text_encoder(tokenizer: Any) -> TextEncoder:
    """Made once for a tokenizer, and again if tokens are added to it."""
    if not getattr(tokenizer, "is_fast", False):
        raise ValueError(f"expected the model's fast tokenizer, which gives offsets, got {type(tokenizer).__name__}")
    added = len(tokenizer.backend_tokenizer.get_added_tokens_decoder())
    if _ENCODERS.get(tokenizer, (None,))[0] != added:
        _ENCODERS[tokenizer] = added, TextEncoder(tokenizer.backend_tokenizer)
    return _ENCODERS[tokenizer][1]


@dataclass
class CrfNerOutput(ModelOutput):
    loss: Tensor | None = None
    logits: Tensor | None = None  # [batch, length, labels]
    emissions: Tensor | None = None  # [batch, length, chains * states]


class CrfNerModel(PublishableModel):
    """An embedder, context layers and a head, as the config says."""

    embedder: Any
    backbone_tokenizer: Any = None  # not saved: a stock script has its own, and may have changed it
    is_trained = False
    config_class: Any = CrfNerConfig
    base_model_prefix = "embedder"
    accepts_loss_kwargs = True
    _keys_to_ignore_on_load_unexpected: Any = ("hint_predictor",)  # in a student's checkpoints
    supports_gradient_checkpointing = True
    _supports_sdpa = _supports_flash_attn = True

    def __init__(self, config: CrfNerConfig, backbone: nn.Module | None = None) -> None:
        config.check()  # options given to from_pretrained are set after the config is made
        super().__init__(config)
        if config.encoder_config is None:
            self.embedder = TableEmbedder(config)
            size = self.embedder.size
        else:
            self.embedder = backbone or without_pooler(AutoModel.from_config(config.encoder_config))
            size = config.encoder_config.hidden_size
            config.max_seq_length = min(config.max_seq_length, longest_window(self.embedder))
        self.context = nn.ModuleList()
        for name in config.context_layers:
            self.context.append(layer := LAYERS[name](config, size))
            size = layer.size
        self.embedding_dropout = Dropout(config.embedding_dropout if config.context_layers else 0)
        self.dropout = Dropout(config.dropout)
        self.head = Head(config, size)
        self.post_init()

    def _init_weights(self, module: Any) -> None:
        if hasattr(module, "reset_parameters"):  # transformers keeps `nn.init` from touching loaded weights
            module.reset_parameters()

    @property
    def crf(self) -> nn.Module:
        return self.head.crf

    @property
    def batch_tokens(self) -> int:
        """Of a batch in prediction."""
        return self.config.cpu_batch_tokens if self.device.type == "cpu" else 16384

    def get_input_embeddings(self) -> nn.Module:
        return self.embedder.get_input_embeddings() if self.config.encoder_config else self.embedder.tokens

    def resize_token_embeddings(self, *args: Any, **options: Any) -> nn.Module:
        if self.config.encoder_config is None:
            raise ValueError("a model without a transformer keeps the vocabulary that it was built with")
        self.config.encoder_config, self.tokenizer = self.embedder.config, None  # the caller has the new one
        return self.embedder.resize_token_embeddings(*args, **options)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **options: Any) -> Any:
        """Load a trained tagger, or start one on a plain backbone (give `id2label`; `backbone_layers` cuts it)."""
        name, config = pretrained_model_name_or_path, options.get("config")
        hub_options = {key: options[key] for key in _HUB_OPTIONS if key in options}
        if isinstance(config, PreTrainedConfig):
            stored: dict[str, Any] = {"format_version": 0} if hasattr(config, "format_version") else {}
        else:
            stored = PreTrainedConfig.get_config_dict(config or name, **hub_options)[0]
        if "format_version" not in stored:
            return cls._from_backbone(str(name), hub_options, options)
        if stored.get("model_type", cls.config_class.model_type) != cls.config_class.model_type:
            if stored["model_type"] not in ARCHITECTURES:
                raise ValueError(f"{name} is a {stored['model_type']} model, which is new to this hf_crf_ner; upgrade")
            return ARCHITECTURES[stored["model_type"]].from_pretrained(name, *args, **options)
        wants_report = options.pop("output_loading_info", False)
        model, report = super().from_pretrained(name, *args, output_loading_info=True, **options)
        if report["missing_keys"]:
            raise ValueError(f"{name} is damaged or was changed: it has no {min(report['missing_keys'])}")
        model.is_trained = True
        model.tokenizer = stored_tokenizer(name, config=model.config, **hub_options | {"trust_remote_code": False})
        return (model, report) if wants_report else model

    @classmethod
    def _from_backbone(cls, name: str, hub_options: dict[str, Any], options: dict[str, Any]) -> Any:
        encoder_config = options.pop("config", None) or AutoConfig.from_pretrained(name, **hub_options)
        tokenizer = stored_tokenizer(name, **hub_options)
        settings = {"id2label": encoder_config.id2label} | (token_settings(tokenizer) if tokenizer else {})
        own = {field.name for field in fields(CrfNerConfig)} - {"dtype"}
        settings |= {key: options.pop(key) for key in own & options.keys()}
        options.pop("num_labels", None)
        settings["id2label"] = {int(index): label for index, label in settings["id2label"].items()}
        settings["label2id"] = {label: index for index, label in settings["id2label"].items()}
        backbone = load_backbone(name, encoder_config, options.pop("backbone_layers", None), **options)
        attention = backbone.config._attn_implementation
        config = cls.config_class(encoder_config=backbone.config, attn_implementation=attention, **settings)
        model = cls(config, backbone).to(backbone.device, backbone.dtype).eval()
        model.backbone_tokenizer = tokenizer
        return model

    def emissions(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """[batch, length, chains * states], for right-padded rows."""
        hidden = self.embedder(input_ids=input_ids, attention_mask=attention_mask)
        hidden = self.embedding_dropout(hidden if isinstance(hidden, Tensor) else hidden[0])
        for layer in self.context:
            hidden = layer(hidden, attention_mask)
        return self.head(self.dropout(hidden))

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        supervision: Tensor | None = None,
        costs: Tensor | None = None,
        num_items_in_batch: Tensor | float | None = None,
        **_unused: Any,
    ) -> CrfNerOutput:
        """`labels` index `id2label`; `supervision` is instead a log-weight for each state, shaped like the emissions.

        The loss is the negative log-likelihood for each labelled token, or divided by `num_items_in_batch`.
        """
        mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask.long()
        # Whatever makes the host wait for a GPU comes first, while the GPU has nothing to finish.
        trained = chain = self.chain_mask(input_ids, mask)
        if labels is not None and supervision is None:
            supervision, trained = self.head.supervision(labels, chain)
        if (mask[:, 1:] > mask[:, :-1]).any():  # left padding or holes: close them up, and put the results back
            order = (1 - mask).argsort(dim=1, stable=True)
            emissions = self.emissions(input_ids.gather(1, order), mask.gather(1, order))
            emissions = emissions.take_along_dim(order.argsort(1)[..., None], 1)
        else:
            emissions = self.emissions(input_ids, mask)

        loss = None
        if supervision is not None:
            if num_items_in_batch is None:
                num_items_in_batch = (chain if labels is None else labels >= 0).sum()
            count = torch.as_tensor(num_items_in_batch).sum().clamp(min=1)
            loss = self.head.loss(emissions, supervision, trained, costs) / count
        return CrfNerOutput(loss=loss, logits=self.head.logits(emissions, chain), emissions=emissions)

    def chain_mask(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """The tokens that are tagged: those attended to, less the special ones."""
        return attention_mask.bool() & ~torch.isin(input_ids, input_ids.new_tensor(self.config.special_token_ids))

    def tagger(self, tokenizer: Any, **options: Any) -> Tagger:
        """A function from texts to the pipeline's rows. Saved pipelines call this, so its form must not change."""
        config = self.config
        settings = config.pad_token_id or 0, config.max_seq_length, config.score_temperature, self.batch_tokens
        return Tagger(
            self._emit, self.head.transitions, text_encoder(tokenizer), self.head.scheme, *settings, **options
        )

    def pipeline(self, tokenizer: Any = None, **options: Any) -> CrfNerPipeline:
        """Our pipeline for this object; `transformers.pipeline` gives a model object the stock one."""
        tokenizer = tokenizer or self.tokenizer or self.backbone_tokenizer
        options = {"device": self.device, "task": "token-classification"} | options
        return CrfNerPipeline(model=self, tokenizer=tokenizer, **options)

    @torch.inference_mode()
    def _emit(self, input_ids: np.ndarray, attention_mask: np.ndarray) -> np.ndarray:
        if self.training:
            self.eval()
        device = self.head.projection.weight.device
        inputs = (torch.as_tensor(array, device=device) for array in (input_ids, attention_mask))
        return self.emissions(*inputs).cpu().numpy()


class BertCrf(CrfNerModel):
    config_class = BertCrfConfig


class BertBilstmCrf(CrfNerModel):
    config_class = BertBilstmCrfConfig


class BilstmCrf(CrfNerModel):
    config_class = BilstmCrfConfig


class IdcnnCrf(CrfNerModel):
    config_class = IdcnnCrfConfig


class EmbeddingCrf(CrfNerModel):
    config_class = EmbeddingCrfConfig


ARCHITECTURES: dict[str, Any] = {
    model.config_class.model_type: model for model in (BertCrf, BertBilstmCrf, BilstmCrf, IdcnnCrf, EmbeddingCrf)
}

if __package__ == "hf_crf_ner.model":  # the installed code, not a saved model's copy of it
    for _name, _model in ARCHITECTURES.items():
        AutoConfig.register(_name, _model.config_class)
        AutoModel.register(_model.config_class, _model)
        AutoModelForTokenClassification.register(_model.config_class, _model)
