"""Tags to entities and back, and tokens to text."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from hf_crf_ner.data.findings import InputError
from hf_crf_ner.model.entity import Entity
from hf_crf_ner.model.tags import Tag, parse_tag

# The letters for an entity's first, inner and last token, and for an entity of one token.
SCHEMES = {"BIO": tuple("BIIB"), "BIOES": tuple("BIES"), "BMES": tuple("BMES"), "BILOU": tuple("BILU")}
# Scripts written without spaces between words: Thai, CJK punctuation, kana, Han, and full-width forms.
UNSPACED_SCRIPT = re.compile("[\u0e00-\u0e7f\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff60\U00020000-\U000323af]")
_WORD = re.compile(r"\w.|.\w")
_ROLE_LAST = re.compile(r"(.+)[-_]([BIMES])")


class Decoded(NamedTuple):
    entities: list[Entity]  # in tokens; the label is empty for bare B, M, E and S
    malformed: list[Entity]  # those of them that lack their first tag, or their last


@lru_cache(maxsize=1 << 16)
def read_tag(name: str) -> Tag | None:
    """A tag as files spell it, which includes `PER-B`. None if it is not a tag."""
    role_last = _ROLE_LAST.fullmatch(name)
    return parse_tag(name) or (parse_tag(f"{role_last[2]}-{role_last[1]}") if role_last else None)


def decode_tags(tags: Sequence[str], marks_ends: bool | None = None) -> Decoded:
    """Read the tags of any scheme as conlleval does: a tag that cannot continue an entity starts one.

    With `marks_ends` an entity that stops without E is malformed. By default that holds if `tags` has an E or S.
    """
    runs: list[tuple[int, list[Tag]]] = []  # where each starts, and its tags
    run: list[Tag] = []
    end = -1
    for index in [index for index, name in enumerate(tags) if name != "O"]:
        tag = read_tag(tags[index])
        if tag is None:
            raise InputError(f"{tags[index]!r} is not a tag of {', '.join(SCHEMES)}. Correct it.")
        if index == end and tag.role in "IE" and run[-1].role in "BI" and tag.type == run[0].type:
            run.append(tag)
        elif tag.role == "O":
            continue
        else:
            runs.append((index, run := [tag]))
        end = index + 1

    if marks_ends is None:
        marks_ends = any(run[-1].role in "ES" for _, run in runs)
    entities, malformed = [], []
    for start, run in runs:
        entities.append(Entity(start, start + len(run), run[0].type))
        if run[0].role in "IE" or (marks_ends and run[-1].role in "BI"):
            malformed.append(entities[-1])
    return Decoded(entities, malformed)


def encode_tags(entities: Iterable[Entity], length: int, scheme: str = "BIO") -> list[str]:
    """The tags of `length` tokens. The entities count tokens and do not overlap."""
    first, inner, last, single = SCHEMES[scheme.upper()]
    tags = ["O"] * length
    for start, end, label, _ in entities:
        roles = single if end - start == 1 else first + inner * (end - start - 2) + last
        tags[start:end] = [f"{role}-{label}" for role in roles]
    return tags


def join_tokens(tokens: Sequence[str], text: str | None = None) -> tuple[str, Sequence[int]]:
    """The text of a sentence and where each token starts in it.

    That is `text` if it is the tokens with only white space between them. Otherwise characters and Chinese
    words are joined directly, and other words with a space.
    """
    if text is not None and (starts := _find_tokens(tokens, text)) is not None:
        return text, starts
    joined = "".join(tokens)
    if len(joined) == len(tokens) and all(tokens):
        return joined, range(len(tokens))
    unspaced = sum(bool(UNSPACED_SCRIPT.search(token)) for token in tokens)
    chinese = unspaced and 4 * unspaced >= sum(token[:1].isalpha() for token in tokens)
    gap = "" if chinese or not any(map(_WORD.search, tokens)) else " "
    return gap.join(tokens), list(accumulate((len(token) + len(gap) for token in tokens[:-1]), initial=0))


def _find_tokens(tokens: Sequence[str], text: str) -> list[int] | None:
    starts, position = [], 0
    for token in tokens:
        start = text.find(token, position)
        if start < 0 or text[position:start].strip():
            return None
        starts.append(start)
        position = start + len(token)
    return None if text[position:].strip() else starts
