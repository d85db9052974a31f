"""What tag names mean: a role in an entity and the entity's type."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_TAG = re.compile(r"([BIMESLU])(?:[-_](.+))?", re.IGNORECASE | re.ASCII | re.DOTALL)
_ROLE_SPELLINGS = {"M": "I", "L": "E", "U": "S"}


class Tag(NamedTuple):
    role: str  # B begins, I is inside, E ends, S is a single token, O is outside
    type: str  # empty for O, and for the bare B/M/E/S of word segmentation


def parse_tag(name: str) -> Tag | None:
    """Read a tag of BIO, BIOES, BMES or BILOU; None if it is none of these. All after the prefix is the type."""
    if name in ("O", "o", "0"):
        return Tag("O", "")
    match = _TAG.fullmatch(name)
    if match is None:
        return None
    role = match[1].upper()
    return Tag(_ROLE_SPELLINGS.get(role, role), match[2] or "")


def parse_tags(names: Sequence[str]) -> list[Tag]:
    """Read a model's tag set. A name of no scheme, such as a part of speech or [PAD], is an entity of one token."""
    parsed = [parse_tag(name) for name in names]
    if not any(tag and tag.type for tag in parsed) and (None in parsed or len(set(parsed)) < len(names)):
        parsed = [
            tag if name == "O" else None for name, tag in zip(names, parsed, strict=True)
        ]  # b, m or s is a word class
    tags = [tag or Tag("S", name) for name, tag in zip(names, parsed, strict=True)]
    if len(set(tags)) < len(tags):
        raise ValueError(f"two of the tags mean the same: {list(names)}")
    return tags


def legal_moves(tags: Sequence[Tag]) -> tuple[list[bool], list[list[bool]], list[bool]]:
    """Which tags may come first, which may follow which (`[before][after]`), and which may come last."""
    marks_ends = any(tag.role == "E" for tag in tags)
    begun = {tag.type for tag in tags if tag.role == "B"}
    needs_more = [marks_ends and tag.role in "BI" for tag in tags]
    needs_earlier = [tag.role in "IE" and tag.type in begun for tag in tags]  # in IO, an I opens an entity

    def may_follow(before: int, after: int) -> bool:
        if not (needs_more[before] or needs_earlier[after]):
            return True
        return tags[before].role in "BI" and tags[after].role in "IE" and tags[before].type == tags[after].type

    every = range(len(tags))
    follows = [[may_follow(before, after) for after in every] for before in every]
    return [not needs for needs in needs_earlier], follows, [not needs for needs in needs_more]
