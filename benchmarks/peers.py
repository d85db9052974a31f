"""What people use today, written as its tutorials write it."""

import random
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pycrfsuite
import torch
import torchcrf
from torch import Tensor, nn
from transformers import AutoModel

from hf_crf_ner.data.document import Document
from hf_crf_ner.model.entity import Entity

BATCH_SIZE = 32


def to_tags(document: Document) -> list[str]:
    tags = ["O"] * len(document.text)
    for start, end, label, _ in document.entities:
        roles = "S" if end - start == 1 else "B" + "I" * (end - start - 2) + "E"
        tags[start:end] = [f"{role}-{label}" for role in roles]
    return tags


def to_entities(tags: Sequence[str]) -> list[Entity]:
    entities, start = [], None
    for index, tag in enumerate(tags):
        if tag[0] in "BS":
            start = index
        if start is not None and tag[2:] != tags[start][2:]:
            start = None
        if start is not None and tag[0] in "ES":
            entities.append(Entity(start, index + 1, tag[2:]))
            start = None
    return entities


def tag_set(documents: Sequence[Document]) -> list[str]:
    return sorted({tag for document in documents for tag in to_tags(document)})


def _padded(rows: list[list[int]]) -> Tensor:
    return nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True)


class Textbook(nn.Module):
    """Embedding 100, a BiLSTM of 128 a direction over padded random batches, and pytorch-crf."""

    def __init__(self, documents: Sequence[Document]) -> None:
        super().__init__()
        characters = sorted({character for document in documents for character in document.text})
        self.ids, self.tags = {character: index for index, character in enumerate(characters, 2)}, tag_set(documents)
        self.embedding, self.dropout = nn.Embedding(len(self.ids) + 2, 100), nn.Dropout(0.5)
        self.lstm = nn.LSTM(100, 128, batch_first=True, bidirectional=True)
        self.linear, self.crf = nn.Linear(256, len(self.tags)), torchcrf.CRF(len(self.tags), batch_first=True)

    def forward(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        ids = _padded([[self.ids.get(character, 1) for character in text] for text in texts])
        return self.linear(self.dropout(self.lstm(self.embedding(ids))[0])), ids > 0

    def epochs(self, documents: Sequence[Document]) -> Iterator[float]:
        """Trains without end, and yields the seconds of each epoch."""
        rows = [(document.text, [self.tags.index(tag) for tag in to_tags(document)]) for document in documents]
        optimizer, shuffler = torch.optim.Adam(self.parameters(), 3e-3), random.Random(0)
        while True:
            started = time.perf_counter()
            self.train()
            shuffler.shuffle(rows)
            for low in range(0, len(rows), BATCH_SIZE):
                texts, tags = zip(*rows[low : low + BATCH_SIZE], strict=True)
                emissions, mask = self(texts)
                optimizer.zero_grad()
                (-self.crf(emissions, _padded(list(tags)), mask, reduction="mean")).backward()
                nn.utils.clip_grad_norm_(self.parameters(), 5)
                optimizer.step()
            yield time.perf_counter() - started

    @torch.inference_mode()
    def tag(self, texts: Sequence[str]) -> list[list[Entity]]:
        self.eval()
        batches = (self.crf.decode(*self(texts[low : low + BATCH_SIZE])) for low in range(0, len(texts), BATCH_SIZE))
        return [to_entities([self.tags[tag] for tag in path]) for paths in batches for path in paths]


class BertWithPytorchCrf(nn.Module):
    def __init__(self, name: str, tags: int) -> None:
        super().__init__()
        self.bert, self.dropout = AutoModel.from_pretrained(name, add_pooling_layer=False), nn.Dropout(0.1)
        self.linear, self.crf = nn.Linear(self.bert.config.hidden_size, tags), torchcrf.CRF(tags, batch_first=True)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor) -> dict[str, Tensor]:
        emissions = self.linear(self.dropout(self.bert(input_ids, attention_mask)[0]))
        return {"loss": -self.crf(emissions, labels.clamp(min=0), attention_mask.bool(), reduction="mean")}


class Crfsuite:
    """Characters and bigrams in a window of five."""

    def __init__(self, documents: Sequence[Document], path: Path) -> None:
        if not path.exists():
            trainer = pycrfsuite.Trainer(params={"c1": 0.1, "c2": 0.1, "max_iterations": 100}, verbose=False)
            for document in documents:
                trainer.append(self._features(document.text), to_tags(document))
            trainer.train(str(path))
        self._tagger = pycrfsuite.Tagger()
        self._tagger.open(str(path))

    @staticmethod
    def _features(text: str) -> list[list[Any]]:
        wide = f"^^{text}$$"
        return [
            ["1" + a, "2" + b, "3" + c, "4" + d, "5" + e, "6" + a + b, "7" + b + c, "8" + c + d, "9" + d + e]
            for a, b, c, d, e in zip(wide, wide[1:], wide[2:], wide[3:], wide[4:], strict=False)
        ]

    def tag(self, texts: Sequence[str]) -> list[list[Entity]]:
        return [to_entities(self._tagger.tag(self._features(text))) for text in texts]
