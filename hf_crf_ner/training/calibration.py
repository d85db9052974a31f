"""Fits the temperature that makes an entity's score the chance that it is right."""

from collections.abc import Sequence

import numpy as np

from hf_crf_ner.data.document import Document, types_in
from hf_crf_ner.model.tagger import Tagger, chunks

TEMPERATURES = 2 ** np.linspace(-1, 2.5, 22)
_FEWEST_ENTITIES, _ENOUGH_ENTITIES = 30, 10_000


def fit_temperature(tagger: Tagger, documents: Sequence[Document]) -> float:
    """The one with the least squared error between scores and being right; 1 if there is too little to tell by."""
    errors, count = np.zeros(len(TEMPERATURES)), 0
    judged = np.isin(tagger.scheme.types, list(types_in(documents)))  # the data may not label every type
    whole = (document for document in documents if not document.unknown)
    for chunk in chunks(whole, lambda document: len(document.text)):
        tokens, decoded = tagger.decode([document.text for document in chunk])
        if decoded is None:
            continue
        offsets = zip(chunk, tokens.text_offsets.tolist(), strict=False)
        gold = {(at + start, at + end, label) for document, at in offsets for start, end, label, _ in document.entities}
        first, last, types = decoded.spans
        found = zip(tokens.starts[first].tolist(), tokens.ends[last].tolist(), types.tolist(), strict=True)
        right = np.array([(start, end, tagger.scheme.types[type_id]) in gold for start, end, type_id in found], float)
        scores = np.array([decoded.scores(decoded.posterior_at(temperature)) for temperature in TEMPERATURES.tolist()])
        errors += (scores - right) ** 2 @ judged[types]
        if (count := count + judged[types].sum()) >= _ENOUGH_ENTITIES:
            break
    return round(float(TEMPERATURES[errors.argmin()]), 3) if count >= _FEWEST_ENTITIES else 1.0
