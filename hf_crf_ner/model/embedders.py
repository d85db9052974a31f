"""Token ids to vectors without a transformer: tables of tokens, bigrams and lexicon matches."""

import torch
from torch import Tensor, nn

from .configuration_crf_ner import CrfNerConfig
from .ngram_index import NgramIndex, neighbours, ngram_keys, shifted

# A lexicon entry is 1 + the row of its word vector * WORD_STRIDE + its category * FREQUENCY_BANDS + its band.
FREQUENCY_BANDS = 8
WORD_STRIDE = 2048
WORD_VECTOR_STEP = 0.025  # word vectors never train, so they are stored as int8 multiples of this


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


def _sum_into(rows: Tensor, vectors: Tensor, count: int) -> Tensor:
    return vectors.new_zeros(count, vectors.shape[1]).scatter_add(0, rows[:, None].expand_as(vectors), vectors)


class Lexicon(nn.Module):
    """At each token, a sum over the listed words that cover it, of a vector for the word's category and one for its
    frequency, which depend on the word's length and the token's place in it. A word's pretrained vector joins them
    through a projection for each of three roles: the token begins the word, is inside it, or ends it.
    """

    word_vectors: Tensor

    def __init__(self, config: CrfNerConfig, size: int, scale: float) -> None:
        super().__init__()
        self.longest, self.kinds = config.lexicon_longest, config.lexicon_categories + FREQUENCY_BANDS
        self.places = [(last, back) for last in range(self.longest) for back in range(last + 1)]
        self.index = NgramIndex(config.lexicon_count)
        self.table, self.projection = Table(len(self.places) * self.kinds, size, scale), None
        if config.word_count:  # row 0 is for the words that have none
            self.word_vectors = nn.Buffer(torch.zeros(config.word_count + 1, config.word_size, dtype=torch.int8))
            self.projection = nn.Linear(3 * config.word_size, size, bias=False)

    def forward(self, ids: Tensor) -> Tensor:
        entries = self.index(torch.stack(list(ngram_keys(ids, self.longest)))).unbind()  # by length and first token
        covering = torch.stack([shifted(entries[last], -back) for last, back in self.places]).flatten(1)
        places, tokens = covering.nonzero().unbind(1)  # few of them match
        entry, first_row, count = covering[places, tokens] - 1, places * self.kinds, covering.shape[1]
        band, category = entry % FREQUENCY_BANDS, FREQUENCY_BANDS + entry % WORD_STRIDE // FREQUENCY_BANDS
        sums = _sum_into(tokens, self.table(first_row + band) + self.table(first_row + category), count)
        if self.projection is not None:
            roles = ids.new_tensor([(back > 0) + (back == last) for last, back in self.places])
            vectors = self.word_vectors.index_select(0, entry // WORD_STRIDE).to(sums.dtype) * WORD_VECTOR_STEP
            sums = sums + self.projection(_sum_into(3 * tokens + roles[places], vectors, 3 * count).view(count, -1))
        return sums.reshape(*ids.shape, -1)


class TableEmbedder(nn.Module):
    """Side by side: a token's vector and that of the bigram it starts. With `ngram_window`, a sum over the window."""

    def __init__(self, config: CrfNerConfig) -> None:
        super().__init__()
        self.config, self.window = config, config.ngram_window
        scale, size = (0.01 if self.window else 0.5), config.embedding_size
        self.tokens = Table(config.vocab_size * (2 * self.window + 1), size, scale)
        self.size, self.bigrams, self.lexicon, self.adds_parts = size, None, None, bool(self.window)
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
        return sum(parts[1:], parts[0]) if self.adds_parts else torch.cat(parts, -1)

    def _look_up(self, table: Table, rows: Tensor, distances: int, dropout: float, unknown: int) -> Tensor:
        if self.window:
            rows = torch.stack(neighbours(rows, self.window)[:distances], -1)
        if self.training and dropout:  # teaches the model what to do with what it has not seen
            rows = rows.masked_fill(torch.rand(rows.shape, device=rows.device) < dropout, unknown)
        return (
            table.total(rows * distances + torch.arange(distances, device=rows.device)) if self.window else table(rows)
        )
