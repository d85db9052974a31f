"""A product that is taken once at export, and not for each token."""

from typing import Any

import torch
from torch import nn

from hf_crf_ner.model.context import Idcnn
from hf_crf_ner.model.embedders import TableEmbedder


@torch.no_grad()
def fold_projection(model: Any) -> None:
    """Project the rows of the tables that an IDCNN reads, unless that would widen them. Changes `model` for good."""
    embedder, first = model.embedder, next(iter(model.context), None)
    if not (isinstance(embedder, TableEmbedder) and isinstance(first, Idcnn)):
        return
    if embedder.adds_parts or first.size > embedder.size:
        return
    lexicon = embedder.lexicon
    tables = [table for table in (embedder.tokens, embedder.bigrams, lexicon and lexicon.table) if table]
    shares = first.projection.weight.split([table.embedding_dim for table in tables], 1)
    for table, share in zip(tables, shares, strict=True):
        table.weight = nn.Parameter(table.weight @ share.T)
    if lexicon and lexicon.projection:
        lexicon.projection.weight = nn.Parameter(shares[-1] @ lexicon.projection.weight)
    embedder.tokens.weight += first.projection.bias
    embedder.adds_parts, first.projection = True, nn.Identity()  # type: ignore[assignment]
