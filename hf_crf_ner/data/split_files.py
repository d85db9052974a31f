"""Which files of a folder are train, validation and test."""

import re
from pathlib import Path
from typing import NamedTuple

from hf_crf_ner.data.findings import Findings, InputError

_SPLIT_WORDS = {
    "train": "train(ing)?|训练",
    "validation": "dev(el|elopment)?|val(id|idation)?|eval|testa|验证|开发",
    "test": "test(ing|b)?|测试",
}
SPLITS = tuple(_SPLIT_WORDS)
_NOT_DATA = re.compile(r"(\.|~\$|__|readme|licen[cs]e).*|.*(~|\.(bak|lock|log|md|pkl|py|sh))", re.IGNORECASE)
_SHARD = re.compile(r"-\d{4,}\b")  # as the Hub names the parts of a split: train-00000-of-00002.parquet
_TAGS = re.compile(r"(?<![a-z])(tags?|labels?|target)(?![a-z])", re.IGNORECASE)


class SplitFile(NamedTuple):
    path: Path
    tags: Path | None = None  # a line of tags for each line of `path`


def split_named(name: str) -> str | None:
    """The split that a name such as `dev.char.bmes` or `msra_train_bio.txt` speaks of, if exactly one."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    splits = [
        split
        for split, pattern in _SPLIT_WORDS.items()
        if re.search(f"(?<![a-z])({pattern})(set|data)?(?![a-z])", words)
    ]
    return splits[0] if len(splits) == 1 else None


def find_split_files(folder: Path, findings: Findings) -> dict[str, list[SplitFile]]:
    """A brat folder, or a folder of one file, is train. Otherwise files and subfolders go by their names."""
    if _is_brat(folder):
        return {"train": [SplitFile(folder)]}
    entries = _entries(folder)
    if not any(split_named(entry.name) for entry in entries):
        if (folder / "data").is_dir():
            return find_split_files(folder / "data", findings)
        if entries and (files := _one_dataset(entries)):
            return {"train": files}
        raise InputError(f"{folder} has no file with train, dev or test in its name. Give a file, or rename the files.")

    splits = {}
    for split in SPLITS:
        if named := [entry for entry in entries if split_named(entry.name) == split]:
            splits[split] = _files_of_split(named, split)
    for entry in entries:
        if not split_named(entry.name):
            advice = "To use it, put train, dev or test in its name."
            findings.add("File that belongs to no split, not read", str(entry), advice, "note")
    return splits


def _files_of_split(named: list[Path], split: str) -> list[SplitFile]:
    if len(named) == 1 and named[0].is_dir() and not _is_brat(named[0]):
        inside = _entries(named[0])
        return _one_dataset(inside) or [SplitFile(path) for path in inside]
    if files := _one_dataset(named):
        return files
    names = " and ".join(path.name for path in named[:3])
    raise InputError(f"{named[0].parent}: {names} could each be {split}. Keep one there, or give the file itself.")


def _one_dataset(paths: list[Path]) -> list[SplitFile] | None:
    """One file, the shards of one, or sentences beside their tags."""
    if len(paths) == 1 or all(_SHARD.search(path.name) for path in paths):
        return [SplitFile(path) for path in paths]
    tags = [path for path in paths if _TAGS.search(path.name)]
    if len(paths) == 2 and len(tags) == 1:
        return [SplitFile(path, tags[0]) for path in paths if path not in tags]
    return None


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not _NOT_DATA.fullmatch(path.name))


def _is_brat(folder: Path) -> bool:
    return any(path.suffix.lower() == ".ann" for path in folder.iterdir())
