"""Finds gold labels that are probably wrong or missing: those that a model which never saw them doubts most."""

from collections.abc import Iterator, Mapping, Sequence
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from hf_crf_ner.data.document import Document, types_in
from hf_crf_ner.data.findings import Findings, InputError, logger
from hf_crf_ner.data.splitting import split_documents
from hf_crf_ner.model.entity import Entity
from hf_crf_ner.model.tagger import Tagger, chunks
from hf_crf_ner.training.building import build_model, choose_head
from hf_crf_ner.training.examples import paint_documents
from hf_crf_ner.training.trainer import NerTrainer


class Suspect(NamedTuple):
    doubt: float  # the log-odds of the suggestion against the gold, with the rest of the text as it is
    document: Document
    gold: list[Entity]
    suggested: list[Entity]


def audit(
    documents: Sequence[Document], folds: int, model_options: Mapping[str, Any], training_options: Mapping[str, Any]
) -> list[Suspect]:
    """Every disagreement between the gold and cross-validated models, the most doubtful first."""
    if folds < 2:
        raise InputError(f"--folds is {folds}; expected at least 2")
    seed = training_options.get("seed", 42)
    parts = split_documents(documents, {str(fold): 1 / folds for fold in range(folds)}, seed)
    if not all(parts.values()):
        raise InputError(f"{folds} folds need at least {folds} different texts")
    types = sorted(types_in(documents))
    options = {"architecture": "embedding-crf", "types": types, "head": choose_head(documents), **model_options}
    suspects: list[Suspect] = []
    for fold, held in parts.items():
        logger.info("Fold %d of %d", int(fold) + 1, folds)
        rest = [document for name, part in parts.items() if name != fold for document in part]
        model, tokenizer = build_model(train=rest, seed=seed, **options)
        with TemporaryDirectory() as folder:
            # A margin for recall would make every model suggest too many entities.
            chosen = {"recall_margin": 0, **training_options, "output_dir": folder, "save_strategy": "no"}
            NerTrainer(model, chosen, rest, findings=Findings()).train()
        for chunk in chunks(held, lambda document: len(document.text)):
            suspects += disagreements(model.tagger(tokenizer), chunk)
    return sorted(suspects, key=lambda suspect: -suspect.doubt)


def disagreements(tagger: Tagger, documents: Sequence[Document]) -> Iterator[Suspect]:
    """One for each stretch of tokens where the best labelling leaves the gold."""
    scheme, (tokens, decoded) = tagger.scheme, tagger.decode([document.text for document in documents])
    if decoded is None:
        return
    gold, best = paint_documents(documents, tokens, scheme, Findings()).T.ravel(), decoded.path
    positions, starts_chain = np.arange(len(best)), np.isin(np.arange(len(best)), decoded.bounds)

    def gains(path: np.ndarray) -> np.ndarray:
        return decoded.emissions[positions, path] + np.where(starts_chain, 0, decoded.between[np.roll(path, 1), path])

    # A stretch takes in whole entities, so it ends only where neither labelling has one open.
    both = np.stack([np.where(gold < 0, best, gold), best])
    continues = ((scheme.type_of[0, both] >= 0) & ~scheme.opens[both]).any(0)
    edges = np.append(np.flatnonzero(~continues), len(best))
    differs = np.logical_or.reduceat(both[0] != best, edges[:-1]) & ~np.logical_or.reduceat(gold < 0, edges[:-1])
    with np.errstate(invalid="ignore"):
        doubts = np.add.reduceat(gains(best) - gains(both[0]), edges[:-1])

    for low, high, doubt in zip(edges[:-1][differs], edges[1:][differs], doubts[differs].tolist(), strict=True):
        chain, first_token = divmod(int(low), len(tokens.ids))
        owner = int(tokens.bounds.searchsorted(first_token, "right")) - 1
        starts, ends = (
            edge[first_token:][: high - low] - tokens.text_offsets[owner] for edge in (tokens.starts, tokens.ends)
        )
        sides = []
        for states in both[:, low:high]:
            opening, closing = np.flatnonzero(scheme.opens[states]), np.flatnonzero(scheme.closes[states])
            labels = [scheme.types[index] for index in scheme.type_of[chain, states[opening]]]
            sides.append(list(map(Entity, starts[opening].tolist(), ends[closing].tolist(), labels)))
        if np.isfinite(doubt):
            yield Suspect(doubt, documents[owner], *sides)
