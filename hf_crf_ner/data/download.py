"""A corpus's published files: in a local folder, or downloaded once and verified on every use."""

import hashlib
import urllib.request
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

import datasets

from hf_crf_ner.data.files import atomic_file
from hf_crf_ner.data.findings import Findings, InputError, logger

TIMEOUT_SECONDS = 60


class CorpusFile(NamedTuple):
    name: str
    sha256: str = ""
    git_blob: str = ""  # or the start of its git blob id, where no SHA-256 is known

    def matches(self, content: bytes) -> bool:
        """True also where no checksum is stated."""
        if self.sha256:
            return hashlib.sha256(content).hexdigest() == self.sha256
        return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest().startswith(self.git_blob)


def locate_files(
    files: Mapping[str, CorpusFile], data_dir: str | Path | None, base_url: str, findings: Findings
) -> dict[str, Path]:
    """The path of each split: in `data_dir` as it is, or else downloaded."""
    names = ", ".join(file.name for file in files.values())
    if not data_dir:
        if not base_url:
            raise InputError(f"this corpus has no download address. Pass the folder that holds {names} as --data_dir.")
        return {split: _fetch(base_url, file) for split, file in files.items()}

    paths = {split: Path(data_dir, file.name).expanduser() for split, file in files.items()}
    present = {split: path for split, path in paths.items() if path.is_file()}
    if not present:
        raise InputError(f"{data_dir} does not hold {names}. Pass the folder that does as --data_dir.")
    for split, path in paths.items():
        if split not in present:
            advice = "Add the file." + (" Without --data_dir it is downloaded." if base_url else "")
            findings.add("Missing file, its split left out", f"{path}: {split}", advice)
        elif not files[split].matches(path.read_bytes()):
            advice = "It was read as it is. Scores may not compare with published ones."
            findings.add("File that differs from the published one", str(path), advice, "note")
    return present


def _fetch(base_url: str, file: CorpusFile) -> Path:
    """The path of a verified copy among the downloads of `datasets`."""
    url = f"{base_url}/{file.name}"
    if not (file.sha256 or file.git_blob):
        raise InputError(f"{url}: the builder states no checksum. Give its CorpusFile a sha256.")
    path = Path(datasets.config.DOWNLOADED_DATASETS_PATH, "hf_crf_ner", file.sha256 or file.git_blob, file.name)
    if path.is_file() and file.matches(path.read_bytes()):
        return path
    remedy = "Put the corpus's files in a folder and pass it as --data_dir."
    if datasets.config.HF_HUB_OFFLINE:
        raise InputError(f"{url}: not downloaded, because HF_HUB_OFFLINE is set. {remedy}")
    logger.info("Downloading %s", url)
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            content = response.read()
    except (OSError, HTTPException) as error:
        raise InputError(f"{url}: the download failed ({error}). {remedy}") from error
    if not file.matches(content):
        raise InputError(f"{url}: the download does not match its checksum, so it was not kept. {remedy}")
    with atomic_file(path, "wb") as copy:
        copy.write(content)
    return path
