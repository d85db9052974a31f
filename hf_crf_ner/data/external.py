"""Corpora that come through the `datasets` library: builder scripts, Hub datasets and `save_to_disk` folders."""

import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import datasets

from hf_crf_ner.data.builder import CorpusBuilder
from hf_crf_ner.data.corpus import SplitReader
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.reading import ReadOptions, documents_from_rows
from hf_crf_ner.data.split_files import SPLITS, split_named


def import_script(path: Path) -> ModuleType:
    """Run the script as it is now: bytecode caches miss an edit made within the same second."""
    source = path.read_bytes()
    module = ModuleType(f"builder_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]}")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module  # `datasets` looks a builder's module up by name
    exec(compile(source, path, "exec"), vars(module))
    return module


def open_builder(
    module: ModuleType, data_dir: str | Path | None, options: ReadOptions, findings: Findings
) -> dict[str, SplitReader]:
    script = Path(str(module.__file__))
    builders: list[Any] = [
        value
        for _, value in inspect.getmembers(module, inspect.isclass)
        if issubclass(value, datasets.DatasetBuilder) and value.__module__ == module.__name__
    ]
    if len(builders) != 1:
        raise InputError(f"{script} defines {len(builders)} dataset builders. Define one, such as a CorpusBuilder.")
    if issubclass(builders[0], CorpusBuilder):
        files = builders[0].locate(data_dir, findings)
        return _by_split({name: partial(builders[0].read, path, options) for name, path in files.items()}, findings)
    builder = builders[0](data_dir=data_dir and str(data_dir), base_path=str(script.parent))
    return _open_datasets(builder.as_streaming_dataset(), script.name, options, findings)  # a stream has no cache


def open_hub_dataset(
    repo: str, config: str | None, data_dir: str | Path | None, options: ReadOptions, findings: Findings
) -> dict[str, SplitReader]:
    try:
        with _no_progress_bars():
            splits = datasets.load_dataset(repo, config, data_dir=data_dir and str(data_dir))
    except Exception as error:  # the Hub's client, `datasets` and pyarrow each have their own
        raise InputError(
            f"{repo} is not a file or folder, and did not load from the Hub ({' '.join(str(error).split())}). "
            "Check the path or id. Name a configuration as user/name:configuration."
        ) from error
    return _open_datasets(splits, repo, options, findings)


def open_saved_dataset(folder: Path, options: ReadOptions, findings: Findings) -> dict[str, SplitReader]:
    saved = datasets.load_from_disk(str(folder))
    return _open_datasets(saved if isinstance(saved, dict) else {"train": saved}, str(folder), options, findings)


def _open_datasets(
    splits: Mapping[Any, Any], source: str, options: ReadOptions, findings: Findings
) -> dict[str, SplitReader]:
    readers = {str(name): partial(_read_rows, rows, f"{source}, {name}", options) for name, rows in splits.items()}
    return _by_split(readers, findings)


def _by_split(readers: Mapping[str, SplitReader], findings: Findings) -> dict[str, SplitReader]:
    """Under our names: `dev` becomes validation. An exact name goes first."""
    chosen: dict[str, SplitReader] = {}
    for name in sorted(readers, key=lambda name: name not in SPLITS):
        split = split_named(name) or ("train" if len(readers) == 1 else None)
        if split and split not in chosen:
            chosen[split] = readers[name]
        else:
            findings.add("Extra split, not read", name, "Only train, validation and test are used.", "note")
    if not chosen:
        raise InputError(f"none of the splits {list(readers)} is train, validation or test. Rename them.")
    return {split: chosen[split] for split in SPLITS if split in chosen}


def _read_rows(rows: Any, source: str, options: ReadOptions, findings: Findings) -> Iterator[Document]:
    return documents_from_rows(rows, options, findings, source)


@contextmanager
def _no_progress_bars() -> Iterator[None]:
    shown = not datasets.are_progress_bars_disabled()
    datasets.disable_progress_bars()
    try:
        yield
    finally:
        if shown:
            datasets.enable_progress_bars()
