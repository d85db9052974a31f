"""Labels for raw text from a dictionary alone: its matches are entities, and the rest of the text is unknown."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hf_crf_ner.data.document import Document, regions_outside
from hf_crf_ner.model.encoding import code_points
from hf_crf_ner.model.entity import Entity, first_come
from hf_crf_ner.model.matching import Matcher
from hf_crf_ner.model.packed import offsets_of
from hf_crf_ner.model.tagger import chunks


def label_documents(
    documents: Iterable[Document], dictionary: Mapping[str, Any], patterns: Mapping[str, Any]
) -> Iterator[Document]:
    """Rules have the precedence that they have in prediction. A document that has labels is passed on as it is."""
    matcher, rules = Matcher(list(dictionary), list(patterns)), [*dictionary.values(), *patterns.values()]
    for chunk in chunks(documents, lambda document: len(document.text)):
        texts = [document.text for document in chunk]
        offsets = offsets_of(map(len, texts))
        matches = matcher(texts, code_points("".join(texts)), offsets).T.tolist()
        matches.sort(key=lambda match: (match[0] - match[1], match[0], isinstance(rules[match[2]], str), match[2]))
        wins = first_come([match[0] for match in matches], [match[1] for match in matches])
        found: list[list[Entity]] = [[] for _ in chunk]
        for start, end, rule in sorted(match for match, won in zip(matches, wins, strict=True) if won):
            if isinstance(rules[rule], str):
                owner = int(offsets.searchsorted(start, "right")) - 1
                found[owner].append(Entity(start - int(offsets[owner]), end - int(offsets[owner]), rules[rule]))
        for document, entities in zip(chunk, found, strict=True):
            unknown = regions_outside(entities, len(document.text))
            yield document if document.labelled else Document(document.id, document.text, entities, unknown)
