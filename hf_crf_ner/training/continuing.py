"""Training on from a trained tagger, whose types keep their weights by name when new ones join them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import InputError, logger
from hf_crf_ner.model.configuration_crf_ner import DROPOUTS
from hf_crf_ner.model.entity import first_come, separate_overlaps
from hf_crf_ner.model.heads import Head
from hf_crf_ner.model.kernels import Transitions
from hf_crf_ner.model.loading import load_model
from hf_crf_ner.model.modeling_crf_ner import text_encoder
from hf_crf_ner.model.tags import parse_tags
from hf_crf_ner.training.tokenization import NewVocabulary

_CHANGEABLE = {*DROPOUTS, "max_seq_length"}
_HANDICAP = 3.0  # of a new state against O: the model predicts as before, yet soon learns the new type


def continue_from(
    name: str | Path, architecture: str | None, texts: Sequence[str], types: list[str], settings: dict[str, Any]
) -> tuple[Any, Any]:
    model = load_model(name, **{key: settings[key] for key in _CHANGEABLE & settings.keys()})
    config, asked = model.config, {"model_type": architecture} | settings
    for key, value in asked.items():
        if key not in _CHANGEABLE and value is not None and getattr(config, key) != value:
            raise InputError(f"{name} was trained with {key} {getattr(config, key)}, which cannot become {value}")
    config.training_summary = {k: v for k, v in (config.training_summary or {}).items() if k != "scores"}
    config.score_temperature = 1.0
    if new_types := [label for label in types if label not in model.head.scheme.types]:
        _add_types(model, new_types)
    if config.encoder_config is None:
        _add_tokens(model, texts)
    return model, model.tokenizer


def with_own_labels(documents: list[Document], model: Any, types: set[str]) -> list[Document]:
    """The model labels the `types` that it knows and the new data lacks, so that it does not unlearn them."""
    logger.info("The training data has no %s, so the model's own are kept as labels.", ", ".join(sorted(types)))
    found, completed = model.tagger(model.tokenizer).entities(document.text for document in documents), []
    for document, entities in zip(tqdm(documents, "Labelling", delay=2, leave=False), found, strict=True):
        own = [entity for entity in entities if entity.label in types]
        if model.head.scheme.chains == 1:  # the user's labels go first
            both = separate_overlaps(document.entities)[0] + own
            fits = first_come([entity.start for entity in both], [entity.end for entity in both])
            own = [entity for entity, fit in zip(both, fits, strict=True) if fit and entity.label in types]
        completed.append(replace(document, entities=sorted(document.entities + own, key=lambda entity: entity[:3])))
    return completed


@torch.no_grad()
def _add_tokens(model: Any, texts: Sequence[str]) -> None:
    """Each new token starts as the unknown token that it was until now."""
    config, table = model.config, model.embedder.tokens
    vocabulary = NewVocabulary(text_encoder(model.tokenizer).by_character)
    vocabulary.ids = model.tokenizer.get_vocab()
    vocabulary.add_texts(texts)
    by_token = table.weight.unflatten(0, (config.vocab_size, -1))
    added = by_token[config.unk_token_id].repeat(len(vocabulary.ids) - config.vocab_size, 1)
    table.weight = torch.nn.Parameter(torch.cat([table.weight, added]))
    config.vocab_size, table.num_embeddings, model.tokenizer = (
        len(vocabulary.ids),
        len(table.weight),
        vocabulary.tokenizer(),
    )


@torch.no_grad()
def _add_types(model: Any, types: list[str]) -> None:
    old, config = model.head, model.config
    roles = [role for role in "BIES" if role in {tag.role for tag in parse_tags(old.scheme.labels)}]
    added = types if roles == ["S"] else [f"{role}-{label}" for label in types for role in roles]
    config.id2label = dict(enumerate(old.scheme.labels + added))
    config.label2id = {label: index for index, label in config.id2label.items()}
    model.head = new = Head(config, old.projection.in_features)

    # New types come last, so the old rows and states keep their places.
    rows, states = old.projection.out_features, len(old.scheme.states)
    new.projection.weight[:rows], new.projection.bias[:rows] = old.projection.weight, old.projection.bias
    like = [*range(states), *[0] * (len(new.scheme.states) - states)]  # a new state moves as O does
    new.crf.transitions[:] = old.crf.transitions[like][:, like]
    new.crf.start_transitions[:] = old.crf.start_transitions[like]
    new.crf.end_transitions[:] = old.crf.end_transitions[like]
    if len(like) == states:  # a chain for each type
        new.projection.weight[rows:] = 0
        new.projection.bias[rows:] = torch.from_numpy(np.tile(_outside_first(new.transitions()), len(types)))
    else:
        new.projection.weight[rows:] = old.projection.weight[0] * new.scheme.has_outside
        new.projection.bias[rows:] = old.projection.bias[0] * new.scheme.has_outside - _HANDICAP


def _outside_first(transitions: Transitions) -> np.ndarray:
    """A bias for each state of a chain that takes back all that its transitions could gain over staying in O."""
    start, between, end = transitions
    entering = np.maximum(between.max(0) - between[0, 0], start - start[0])
    leaving = np.maximum(between[:, 0] - between[0, 0], end - end[0]).clip(0)
    return np.append(0, -(entering + leaving + _HANDICAP)[1:])
