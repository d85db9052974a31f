"""What a tokenizer makes of a corpus: characters that it does not know, and entities that it cannot hold."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from tokenizers import BertWordPieceTokenizer, Tokenizer

from hf_crf_ner.data.checks import describe_entity
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.tagged import encode_tags
from hf_crf_ner.model.alignment import align
from hf_crf_ner.model.encoding import TextEncoder, Tokens
from hf_crf_ner.model.entity import Entity, separate_overlaps

BATCH_DOCUMENTS = 1000
COMMONEST_UNKNOWN = 10
PREVIEWS = 3
PREVIEW_TOKENS = 16
_BY_CHARACTER = "`--tokenization character`, the default for Chinese with a BERT vocabulary,"


def load_tokenizer(name: str) -> Tokenizer:
    """From a folder or a Hub id: its `tokenizer.json`, or else a BERT `vocab.txt`."""

    def find(file: str) -> str | None:
        if Path(name).is_dir():
            return str(Path(name, file)) if Path(name, file).is_file() else None
        try:
            return hf_hub_download(name, file)
        except EntryNotFoundError:
            return None

    try:
        if path := name if Path(name).is_file() else find("tokenizer.json"):
            return Tokenizer.from_file(path)
        if vocabulary := find("vocab.txt"):
            settings = find("tokenizer_config.json")
            lower_case = json.loads(Path(settings).read_bytes()).get("do_lower_case", True) if settings else True
            return Tokenizer.from_str(BertWordPieceTokenizer(vocabulary, lowercase=lower_case).to_str())
    except Exception as error:  # `tokenizers` raises nothing more exact
        raise InputError(f"--tokenizer {name} did not load ({error}). Give a model's folder or Hub id.") from error
    raise InputError(f"--tokenizer {name}: found no tokenizer.json or vocab.txt. Give a model's folder or Hub id.")


def check_tokens(documents: Sequence[Document], tokenizer: Tokenizer, findings: Findings) -> dict[str, Any]:
    """Add findings, and return the counts with a preview of tokens beside tags."""
    encoder = TextEncoder(tokenizer)
    unknown = Counter[str]()
    token_count = misaligned = 0
    previewed: list[tuple[Document, Entity]] = []
    for first in range(0, len(documents), BATCH_DOCUMENTS):
        batch = documents[first : first + BATCH_DOCUMENTS]
        tokens = encoder([document.text for document in batch])
        text, is_unknown = "".join(document.text for document in batch), tokens.ids == encoder.unknown_id
        token_count += len(tokens.ids)
        unknown.update(text[start:end] for start, end in np.c_[tokens.starts, tokens.ends][is_unknown].tolist())
        for document, entity, fits, has_unknown in _entities(batch, tokens, is_unknown):
            if fits and not has_unknown:
                continue
            place = f"{document.where}: {describe_entity(document, entity)}"
            if not fits:
                misaligned += 1
                findings.add("Entity with an edge inside a token", place, f"{_BY_CHARACTER} keeps it.")
            if has_unknown:
                advice = f"The model cannot see its spelling. {_BY_CHARACTER} knows more characters."
                findings.add("Entity with an unknown token", place, advice, "note")
            if len(previewed) < PREVIEWS - 1:
                previewed.append((document, entity))

    ordinary = [(document, document.entities[0]) for document in documents if document.entities]
    characters = sum(len(document.text) for document in documents)
    return {
        "tokens": token_count,
        "unknown_character_rate": sum(len(word) * count for word, count in unknown.items()) / max(characters, 1),
        "commonest_unknown": dict(unknown.most_common(COMMONEST_UNKNOWN)),
        "misaligned_entities": misaligned,
        "previews": [_preview(*pair, tokenizer, encoder) for pair in ordinary[: PREVIEWS - len(previewed)] + previewed],
    }


def _entities(
    documents: Sequence[Document], tokens: Tokens, is_unknown: np.ndarray
) -> Iterator[tuple[Document, Entity, bool, bool]]:
    """Each entity, whether tokens give its span back exactly, and whether one of them is unknown."""
    offsets = zip(documents, tokens.text_offsets.tolist(), strict=False)
    placed = [(document, entity, offset) for document, offset in offsets for entity in document.entities]
    spans = np.array([(at + entity.start, at + entity.end) for _, entity, at in placed], np.int64).reshape(-1, 2)
    first, last, exact = align(tokens, spans[:, 0], spans[:, 1])
    unknown_before = np.r_[0, is_unknown.cumsum()]
    holds_unknown = unknown_before[last + 1] > unknown_before[first]
    for (document, entity, _), fits, has_unknown in zip(placed, exact.tolist(), holds_unknown.tolist(), strict=True):
        yield document, entity, fits, has_unknown


def _preview(document: Document, focus: Entity, tokenizer: Tokenizer, encoder: TextEncoder) -> dict[str, Any]:
    """The tokens from just before `focus`. An entity that tokens cannot hold has no tags."""
    tokens, entities = encoder([document.text]), separate_overlaps(document.entities)[0]
    starts, ends = np.array([entity[:2] for entity in entities]).T
    aligned = zip(entities, *(part.tolist() for part in align(tokens, starts, ends)), strict=True)
    held = [Entity(first, last + 1, entity.label) for entity, first, last, exact in aligned if exact]
    start = max(int((tokens.ends <= focus.start).sum()) - 3, 0)
    shown = slice(start, start + PREVIEW_TOKENS)
    return {
        "place": document.where,
        "text": [document.text[low:high] for low, high in np.c_[tokens.starts, tokens.ends][shown].tolist()],
        "tokens": [tokenizer.id_to_token(token) for token in tokens.ids[shown].tolist()],
        "tags": encode_tags(held, len(tokens.ids))[shown],
    }
