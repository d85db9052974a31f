"""Token ids to vectors without a transformer: tables of tokens, bigrams and lexicon matches."""

import torch
from torch import Tensor, nn

from .configuration_crf_ner import CrfNerConfig
from .ngram_index import NgramIndex, ngram_keys, shifted

FREQUENCY_BANDS = 8  # a lexicon entry is 1 + category * FREQUENCY_BANDS + band


class Table(nn.Embedding):
    def __init__(self, rows: int, size: int, scale: float) -> None:
        self.scale = scale
        super().__init__(rows, size)

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.scale)

    def total(self, rows: Tensor) -> Tensor:
        """The sum of the vectors for `rows`, along their last axis."""
        if torch.jit.is_tracing():  # ONNX has a bag only as a loop
            return self(rows).sum(-2)
        weight = self.weight if torch.is_grad_enabled() else self.weight.detach()  # or it prepares for a backward pass
        return nn.functional.embedding_bag(rows.flatten(0, -2), weight, mode="sum").unflatten(0, rows.shape[:-1])


class Lexicon(nn.Module):
    """At each token, a sum over the listed words that cover it, of a vector for the word's category and one for its
    frequency. Both depend on the word's length and the token's place in it.
    """

    def __init__(self, config: CrfNerConfig, size: int, scale: float) -> None:
        super().__init__()
        self.longest, self.kinds = config.lexicon_longest, config.lexicon_categories + FREQUENCY_BANDS
        self.index = NgramIndex(config.lexicon_count)
        self.table = Table(self.longest * (self.longest + 1) // 2 * self.kinds, size, scale)

    def forward(self, ids: Tensor) -> Tensor:
        entries = self.index(torch.stack(list(ngram_keys(ids, self.longest)))).unbind()  # by length and first token
        covering = [shifted(entries[length], -back) for length in range(self.longest) for back in range(length + 1)]
        entry = torch.stack(covering).flatten(1)
        places, tokens = entry.nonzero().unbind(1)  # few of them match
        entry, first_row = entry[places, tokens] - 1, places * self.kinds
        rows = first_row + entry % FREQUENCY_BANDS, first_row + FREQUENCY_BANDS + entry // FREQUENCY_BANDS
        vectors = self.table(rows[0]) + self.table(rows[1])
        sums = vectors.new_zeros(ids.shape[0] * ids.shape[1], self.table.embedding_dim)
        return sums.scatter_add(0, tokens[:, None].expand_as(vectors), vectors).reshape(*ids.shape, -1)


class TableEmbedder(nn.Module):
    """Side by side: a token's vector and that of the bigram it starts. With `ngram_window`, a sum over the window."""

    def __init__(self, config: CrfNerConfig) -> None:
        super().__init__()
        self.config, self.window = config, config.ngram_window
        scale, size = (0.01 if self.window else 0.5), config.embedding_size
        self.tokens = Table(config.vocab_size * (2 * self.window + 1), size, scale)
        self.size, self.bigrams, self.lexicon = size, None, None
        if config.bigram_count:
            self.bigram_index = NgramIndex(config.bigram_count)
            rows = (config.bigram_count + 1) * (2 * self.window or 1)
            self.bigrams = Table(rows, size if self.window else config.bigram_size, scale)
            self.size += 0 if self.window else config.bigram_size
        if config.lexicon_count:
            self.lexicon = Lexicon(config, size if self.window else config.lexicon_size, scale / 15)
            self.size += 0 if self.window else config.lexicon_size

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        config, ids, unknown = self.config, input_ids * attention_mask, self.config.unk_token_id or 0
        tokens = ids.masked_fill(ids >= config.vocab_size, unknown)  # the ids past it serve the lexicon only
        parts = [self._look_up(self.tokens, tokens, 2 * self.window + 1, config.token_dropout, unknown)]
        if self.bigrams is not None:
            _, keys = ngram_keys(ids, 2)
            parts.append(
                self._look_up(self.bigrams, self.bigram_index(keys), 2 * self.window, config.bigram_dropout, 0)
            )
        if self.lexicon is not None:
            parts.append(self.lexicon(ids))
        return sum(parts[1:], parts[0]) if self.window else torch.cat(parts, -1)

    def _look_up(self, table: Table, rows: Tensor, distances: int, dropout: float, unknown: int) -> Tensor:
        if self.window:
            padded, width = nn.functional.pad(rows, (self.window, self.window)), 2 * self.window
            rows = torch.stack([padded[:, at : at - width or None] for at in range(distances)], -1)
        if self.training and dropout:  # teaches the model what to do with what it has not seen
            rows = rows.masked_fill(torch.rand(rows.shape, device=rows.device) < dropout, unknown)
        return (
            table.total(rows * distances + torch.arange(distances, device=rows.device)) if self.window else table(rows)
        )
