"""A name, a file, a folder, a builder script or a Hub id, to documents by split. Nothing parsed is ever cached."""

import pkgutil
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.reading import ReadOptions, labelled_only, read_documents
from hf_crf_ner.data.split_files import SplitFile, find_split_files

BUILT_IN_PACKAGE = "dataset_builders"
_HUB_ID = re.compile(r"(?P<repo>\w[\w.-]*/[\w.-]+)(:(?P<config>.+))?", re.ASCII)
_DATA_SUFFIX = re.compile(r".*\.(jsonl?|txt|conll|bio|bmes|csv|tsv|xlsx|parquet|zip|py)", re.IGNORECASE)
_DEFAULTS = ReadOptions()

SplitReader = Callable[[Findings], Iterator[Document]]  # each call is a fresh pass


def load_corpus(
    source: str | Path,
    data_dir: str | Path | None = None,
    options: ReadOptions = _DEFAULTS,
    findings: Findings | None = None,
) -> dict[str, list[Document]]:
    """The labelled documents of "train", "validation" and "test", where they exist. A single file is train.

    What is repaired or left out goes to `findings`, or without them to the log.
    """
    collected = findings or Findings()
    readers = open_corpus(source, data_dir, options, collected)
    splits = {}
    for name, read in readers.items():
        documents = list(read(collected))
        if not documents:
            raise InputError(f"{source}: {name} has no documents. Check that it is the right file.")
        if name == "test" and len(readers) > 1 and not any(document.labelled for document in documents):
            advice = "It cannot be scored. `hf-crf-ner predict` can label it."
            collected.add("Test split with no labels, left out", str(source), advice, "note")
        else:
            splits[name] = list(labelled_only(documents, collected, require_entities=name == "train"))
    if findings is None:
        collected.log()
    return splits


def open_corpus(
    source: str | Path, data_dir: str | Path | None, options: ReadOptions, findings: Findings
) -> dict[str, SplitReader]:
    """Find, and if need be download, each split without reading it. A path that exists goes before a built-in name."""
    path = Path(source).expanduser()
    name = str(source).lower().replace("-", "_")
    if name in built_in_names() and (data_dir or not path.exists()):
        from hf_crf_ner.data.external import open_builder  # imports `datasets`, which takes seconds

        return open_builder(import_module(f"{BUILT_IN_PACKAGE}.{name}"), data_dir, options, findings)
    if path.suffix == ".py" and path.is_file():
        from hf_crf_ner.data.external import import_script, open_builder

        return open_builder(import_script(path), data_dir, options, findings)
    if path.exists() or str(source) == "-":
        if data_dir:
            raise InputError(f"{source} is the data itself, so --data_dir has no use. Leave it out.")
        return _open_path(path, options, findings)
    if (hub := _HUB_ID.fullmatch(str(source))) and not _DATA_SUFFIX.fullmatch(path.name):
        from hf_crf_ner.data.external import open_hub_dataset

        return open_hub_dataset(hub["repo"], hub["config"], data_dir, options, findings)
    raise InputError(
        f"{source} does not exist. Give a file, a folder, a Hub id such as user/name, "
        f"or one of {', '.join(built_in_names())}."
    )


def built_in_names() -> list[str]:
    package = find_spec(BUILT_IN_PACKAGE)
    folders = package.submodule_search_locations if package else None
    return [module.name for module in pkgutil.iter_modules(folders or [])]


def _open_path(path: Path, options: ReadOptions, findings: Findings) -> dict[str, SplitReader]:
    if (path / "dataset_dict.json").is_file() or (path / "state.json").is_file():
        from hf_crf_ner.data.external import open_saved_dataset

        return open_saved_dataset(path, options, findings)
    splits = find_split_files(path, findings) if path.is_dir() else {"train": [SplitFile(path)]}
    return {name: partial(_read_files, files, options) for name, files in splits.items()}


def _read_files(files: Sequence[SplitFile], options: ReadOptions, findings: Findings) -> Iterator[Document]:
    for path, tags in files:
        yield from read_documents(path, replace(options, tags_file=str(tags)) if tags else options, findings)
