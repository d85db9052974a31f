"""Token ids to vectors without a transformer: tables of tokens, bigrams and lexicon matches."""

from itertools import islice

import torch
from torch import Tensor, nn

from .configuration_crf_ner import CrfNerConfig
from .ngram_index import NgramIndex, ngram_keys, shifted


class Table(nn.Embedding):
    pretrained_scale = 0.3  # the standard deviation that pretrained vectors are brought to

    def __init__(self, rows: int, size: int, scale: float) -> None:
        self.scale = scale
        super().__init__(rows, size)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.scale)


class Lexicon(nn.Module):
    """At each token, a sum over the listed words that cover it: a vector for each length, category and position."""

    def __init__(self, config: CrfNerConfig, size: int, scale: float) -> None:
        super().__init__()
        self.longest, self.categories = config.lexicon_longest, config.lexicon_categories + 1
        self.index = NgramIndex(config.lexicon_count)
        self.table = Table(self.longest * (self.longest + 1) // 2 * self.categories, size, scale)

    def forward(self, ids: Tensor) -> Tensor:
        categories = self.index(torch.stack(list(ngram_keys(ids, self.longest)), -1))  # by the word's first token
        covering = torch.stack(
            [shifted(categories[..., length], -back) for length in range(self.longest) for back in range(length + 1)],
            -1,
        )
        rows = covering + torch.arange(covering.shape[-1], device=ids.device) * self.categories
        return _bag(self.table, rows, covering > 0)


def _bag(table: Table, rows: Tensor, present: Tensor | None = None) -> Tensor:
    """The sum of the table's `rows`, [batch, length, count], where they are `present`."""
    weights = None if present is None else present.to(table.weight.dtype)
    if torch.jit.is_tracing():  # ONNX has a bag only as a loop
        return (table(rows) if weights is None else table(rows) * weights[..., None]).sum(2)
    weights = None if weights is None else weights.flatten(0, 1)
    summed = nn.functional.embedding_bag(rows.flatten(0, 1), table.weight, mode="sum", per_sample_weights=weights)
    return summed.unflatten(0, rows.shape[:2])


class TableEmbedder(nn.Module):
    """Side by side: a token's vector and that of the bigram it starts. With `ngram_window`, a sum over the window."""

    def __init__(self, config: CrfNerConfig) -> None:
        super().__init__()
        self.config, self.window = config, config.ngram_window
        scale, size = (0.01 if self.window else 0.1), config.embedding_size
        self.tokens = Table(config.vocab_size * (2 * self.window + 1), size, scale)
        self.size, self.bigrams, self.lexicon = size, None, None
        if config.bigram_count:
            self.bigram_index = NgramIndex(config.bigram_count)
            rows = (config.bigram_count + 1) * (2 * self.window or 1)
            self.bigrams = Table(rows, size if self.window else config.bigram_size, scale)
            self.size += 0 if self.window else config.bigram_size
        if config.lexicon_count:
            self.lexicon = Lexicon(config, size if self.window else config.lexicon_size, scale)
            self.size += 0 if self.window else config.lexicon_size

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        ids = input_ids * attention_mask
        unknown = self.config.unk_token_id or 0
        tokens = ids.masked_fill(ids >= self.config.vocab_size, unknown)  # these ids serve the lexicon only
        tokens = self._forget(tokens, self.config.token_dropout, unknown)
        parts = [self._around(self.tokens, tokens, 2 * self.window + 1)]
        if self.bigrams is not None:
            (keys,) = islice(ngram_keys(ids, 2), 1, None)
            bigrams = self._forget(self.bigram_index(keys), self.config.bigram_dropout, 0)
            parts.append(self._around(self.bigrams, bigrams, 2 * self.window))
        if self.lexicon is not None:
            parts.append(self.lexicon(ids))
        return sum(parts[1:], parts[0]) if self.window else torch.cat(parts, -1)

    def _forget(self, rows: Tensor, share: float, unknown: int) -> Tensor:
        """Teaches the model what to do with what it has not seen."""
        if not (self.training and share):
            return rows
        return rows.masked_fill(torch.rand(rows.shape, device=rows.device) < share, unknown)

    def _around(self, table: Table, rows: Tensor, count: int) -> Tensor:
        if not self.window:
            return table(rows)
        return _bag(table, torch.stack([shifted(rows, at - self.window) * count + at for at in range(count)], -1))
