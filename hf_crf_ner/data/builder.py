"""The base of a builder script: state a corpus's files, and the readers do the rest."""

import inspect
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import datasets

from hf_crf_ner.data.dataset import FEATURES, numbered_rows
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.download import CorpusFile, locate_files
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.reading import ReadOptions, read_documents
from hf_crf_ner.data.split_files import SPLITS

__all__ = ["CorpusBuilder", "CorpusFile", "ReadOptions"]


class CorpusBuilder(datasets.GeneratorBasedBuilder):
    """`load_ner_dataset` calls `locate` and `read` directly. It also works as any other `datasets` builder."""

    homepage = ""
    citation = ""
    terms = ""
    base_url = ""  # the address of the folder that holds the files; empty if they can only be local
    train: CorpusFile | None = None
    validation: CorpusFile | None = None
    test: CorpusFile | None = None
    read_options = ReadOptions()  # for what the content does not tell

    @classmethod
    def locate(cls, data_dir: str | Path | None, findings: Findings) -> dict[str, Path]:
        """The path of each split's file."""
        files = {split: file for split in SPLITS if (file := getattr(cls, split))}
        return locate_files(files, data_dir, cls.base_url, findings)

    @classmethod
    def read(cls, path: Path, options: ReadOptions, findings: Findings) -> Iterator[Document]:
        """One split's documents. Override this for a format of your own."""
        given = {name: value for name, value in vars(options).items() if value != getattr(ReadOptions, name)}
        return read_documents(path, replace(cls.read_options, **given), findings)

    def download_and_prepare(self, *arguments: Any, **options: Any) -> None:
        """Always read the files again: `datasets` does not notice an edit."""
        fresh = {"download_mode": "reuse_cache_if_exists", "verification_mode": "no_checks"}
        super().download_and_prepare(*arguments, **fresh | options)

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(
            description=inspect.getdoc(inspect.getmodule(type(self))) or "",
            features=FEATURES,
            homepage=self.homepage,
            citation=self.citation,
            license=self.terms,
        )

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        findings = Findings()
        paths = self.locate(self.config.data_dir, findings)
        findings.log()
        return [datasets.SplitGenerator(split, {"name": split, "path": path}) for split, path in paths.items()]

    def _generate_examples(self, name: str, path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, row in numbered_rows(name, partial(self.read, path, ReadOptions())):
            if "unknown" in row:
                raise InputError(f"{path} has unknown regions. Load it with `load_ner_dataset`, which keeps them.")
            yield number, row
