"""`pipeline("token-classification")` for our models.

An installed hf_crf_ner may be newer than the copy of this file in a saved model, so this relies on one thing only:
`model.tagger(tokenizer, **options)` turns texts into rows.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from transformers import Pipeline

_NOT_NEEDED = ("batch_size", "num_workers", "stride")  # texts are batched by length, and never cut short


class CrfNerPipeline(Pipeline):
    """Takes a text, a list of texts, or any other iterable of texts, which it tags as it goes."""

    _load_processor = _load_image_processor = _load_feature_extractor = False
    _load_tokenizer = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._tagger = self.model.tagger(self.tokenizer, **self._forward_params)

    def __call__(self, inputs: Any, **options: Any) -> Any:
        options = self._sanitize_parameters(**options)[1]
        tagger = self.model.tagger(self.tokenizer, **self._forward_params | options) if options else self._tagger
        if isinstance(inputs, str):
            return next(tagger([inputs]))
        rows: Iterator[Any] = tagger(inputs)
        return list(rows) if isinstance(inputs, Sequence) or hasattr(inputs, "tolist") else rows

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        from_factory = ("dtype", "trust_remote_code")
        return {}, {name: value for name, value in options.items() if name not in _NOT_NEEDED + from_factory}, {}

    def preprocess(self, text: str) -> str:
        return text

    def _forward(self, text: str, **options: Any) -> Any:
        return self(text, **options)

    def postprocess(self, rows: Any) -> Any:
        return rows
