"""What an exported folder holds beside the graph: enough to run where nothing of ours is installed."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from transformers.dynamic_module_utils import get_relative_import_files

from hf_crf_ner.data.findings import InputError
from hf_crf_ner.export import runtime
from hf_crf_ner.export.graph import WEIGHTS
from hf_crf_ner.export.runtime import FORMAT_VERSION, GRAPH, SETTINGS, TOKENIZER, TRANSITIONS
from hf_crf_ner.model import tagger

PACKAGE, REQUIREMENTS = "crf_tagger", "requirements.txt"
_CONTENTS = {GRAPH, WEIGHTS, SETTINGS, TOKENIZER, TRANSITIONS, PACKAGE, REQUIREMENTS}


def check_target(folder: Path, overwrite: bool) -> None:
    """Only an earlier export is ever replaced, and only when asked."""
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    if not names:
        return
    if not {GRAPH, SETTINGS} <= names:
        raise InputError(f"{folder} has files and is not an earlier export. Give a new or empty folder.")
    if others := names - _CONTENTS - {"__pycache__", ".DS_Store"}:
        raise InputError(f"{folder} holds {min(others)}, which is no part of an export. Move it, or give a new folder.")
    if not overwrite:
        raise InputError(f"{folder} holds an earlier export. Give --overwrite to replace it, or another folder.")


def write_settings(model: Any, tokenizer: Any, folder: Path) -> None:
    config = model.config
    settings = {
        "format_version": FORMAT_VERSION,
        "architecture": config.model_type,
        "head": config.head,
        "labels": model.head.scheme.labels,
        "pad_token_id": config.pad_token_id or 0,
        "max_seq_length": config.max_seq_length,
        "score_temperature": config.score_temperature,
    }
    (folder / SETTINGS).write_text(json.dumps(settings, ensure_ascii=False, indent=2) + "\n", encoding="utf-8")
    tokenizer.backend_tokenizer.save(str(folder / TOKENIZER))
    np.savez(folder / TRANSITIONS, **model.head.transitions()._asdict())


def write_package(folder: Path) -> None:
    """The runtime and all that the tagger imports, side by side as one package."""
    own = Path(runtime.__file__)
    (folder / PACKAGE).mkdir()
    for source in [own, Path(tagger.__file__), *map(Path, get_relative_import_files(tagger.__file__))]:
        code = source.read_text(encoding="utf-8").replace(f"from {tagger.__package__}.", "from .")
        (folder / PACKAGE / ("__init__.py" if source == own else source.name)).write_text(code, encoding="utf-8")
    needs = (f"{name}>={version(name)}\n" for name in ("numba", "numpy", "onnxruntime", "tokenizers"))
    (folder / REQUIREMENTS).write_text("".join(needs), encoding="utf-8")
