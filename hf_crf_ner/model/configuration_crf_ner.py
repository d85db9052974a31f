"""One configuration for every architecture; the named ones differ only in their defaults."""

from dataclasses import field
from typing import Any, ClassVar

import transformers
from transformers.utils.versions import require_version

require_version("transformers>=5.10", "Upgrade it to load this model.")  # an older one fails obscurely, or misreads it

FORMAT_VERSION = 1
HEADS = ("crf", "softmax", "span")
CONTEXT_LAYERS = ("bilstm", "idcnn", "cnn", "attention")
DROPOUTS = ("token_dropout", "bigram_dropout", "embedding_dropout", "context_dropout", "dropout")
_SIZES = ("embedding_size", "lexicon_size", "word_size", "context_size", "kernel_size")


def _list(*values: Any) -> Any:
    return field(default_factory=lambda: list(values))


class CrfNerConfig(transformers.PreTrainedConfig):
    """An embedder, context layers and a head. Subclasses have no `__init__`: transformers generates one."""

    _auto_class = "AutoConfig"
    sub_configs: ClassVar = {"encoder_config": transformers.AutoConfig}
    keys_to_ignore_at_inference: ClassVar = ["emissions"]

    format_version: int = FORMAT_VERSION

    # The embedder: this transformer or, without one, tables.
    encoder_config: Any = None
    vocab_size: int = 0
    embedding_size: int = 100
    bigram_size: int = 50
    bigram_min_count: int = 2  # in the training data, for a bigram to get a vector
    bigram_count: int = 0
    lexicon_size: int = 50
    lexicon_count: int = 0
    lexicon_categories: int = 0
    lexicon_longest: int = 0
    word_size: int = 128  # of the pretrained vectors that `word_count` of the lexicon's words have
    word_count: int = 0
    ngram_window: int = 0  # above 0, sum the n-grams this far to each side, each with a table for its distance
    token_dropout: float = 0.05  # the share of tokens and bigrams read as unknown in training
    bigram_dropout: float = 0.5
    embedding_dropout: float = 0.3  # between the embedder and the context layers

    context_layers: list[str] = _list()
    context_size: int = 128  # of each direction of a BiLSTM, and of the convolutions
    lstm_layers: int = 1
    kernel_size: int = 3
    dilations: list[int] = _list(1, 2, 4, 8)
    repeats: int = 1
    attention_heads: int = 4
    context_dropout: float = 0.1
    dropout: float = 0.3  # before the head

    head: str = "crf"
    score_temperature: float = 1.0

    max_seq_length: int = 512  # of a window, special tokens included
    pad_token_id: int | None = 0
    unk_token_id: int | None = 1
    special_token_ids: list[int] = _list()  # tokens that are no part of the chain
    training_summary: dict[str, Any] | None = None  # for the model card: figures, never text

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"this model has format {self.format_version} and this hf_crf_ner reads up to {FORMAT_VERSION}; "
                "upgrade hf_crf_ner"
            )
        if isinstance(self.encoder_config, dict):
            self.encoder_config = transformers.AutoConfig.for_model(**self.encoder_config)
        self.vocab_size = getattr(self.encoder_config, "vocab_size", self.vocab_size)
        self.check()
        super().__post_init__(**kwargs)

    @property
    def cpu_batch_tokens(self) -> int:
        """The less a token costs, the more of them it takes to outweigh a call; too many overflow the cache."""
        return 1024 if self.encoder_config else 4096 if self.context_layers else 8192

    def check(self) -> None:
        if self.head not in HEADS:
            raise ValueError(f"expected a head among {', '.join(HEADS)}, got {self.head!r}")
        if not set(self.context_layers) <= set(CONTEXT_LAYERS):
            raise ValueError(f"expected context_layers among {', '.join(CONTEXT_LAYERS)}, got {self.context_layers}")
        if self.kernel_size % 2 == 0:
            raise ValueError(f"expected an odd kernel_size, got {self.kernel_size}")
        for name in (*_SIZES, "lstm_layers", "repeats", "attention_heads"):
            if getattr(self, name) < 1:
                raise ValueError(f"expected {name} of at least 1, got {getattr(self, name)}")
        if min(self.dilations, default=0) < 1:
            raise ValueError(f"expected dilations of at least 1, got {self.dilations}")
        for name in DROPOUTS:
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"expected {name} from 0 to below 1, got {getattr(self, name)}")


class BertCrfConfig(CrfNerConfig):
    model_type = "bert-crf"
    embedding_dropout: float = 0.1
    dropout: float = 0.1


class BertBilstmCrfConfig(CrfNerConfig):
    model_type = "bert-bilstm-crf"
    context_layers: list[str] = _list("bilstm")
    embedding_dropout: float = 0.1
    dropout: float = 0.1


class BilstmCrfConfig(CrfNerConfig):
    model_type = "bilstm-crf"
    context_layers: list[str] = _list("bilstm")


class IdcnnCrfConfig(CrfNerConfig):
    model_type = "idcnn-crf"
    context_layers: list[str] = _list("idcnn")


class EmbeddingCrfConfig(CrfNerConfig):
    model_type = "embedding-crf"
    ngram_window: int = 2
    embedding_size: int = 32
    bigram_dropout: float = 0.1
