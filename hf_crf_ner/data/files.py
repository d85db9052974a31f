"""Output that appears whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hf_crf_ner.data.findings import InputError


@contextmanager
def atomic_file(path: str | Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a file ("w" is UTF-8 text, "wb" bytes) that takes the place of `path` only if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    if path.exists() and not path.is_file():  # a pipe or a device such as /dev/null is written to, never replaced
        with path.open(mode, **text) as file:
            yield file
        return
    path = path.resolve()
    with _scratch_beside(path) as scratch:
        with (scratch / "new").open(mode, **text) as file:
            yield file
        if path.exists():
            shutil.copymode(path, scratch / "new")
        (scratch / "new").replace(path)


@contextmanager
def atomic_folder(path: str | Path) -> Iterator[Path]:
    """Give an empty folder that takes the place of `path`, and of all that it holds, only if the block succeeds."""
    path = Path(path).resolve()
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Give the name of a folder to write.")
    if Path.cwd().is_relative_to(path):
        raise InputError(f"{path} holds the working directory and cannot be replaced. Give another folder.")
    with _scratch_beside(path) as scratch:
        new, old = scratch / "new", scratch / "old"
        new.mkdir()
        yield new
        try:
            if path.exists():
                shutil.copymode(path, new)
                path.rename(old)
            new.rename(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    """A rename is atomic only within one file system."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        yield Path(scratch)
