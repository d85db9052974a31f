"""Keeping what is in `output_dir` safe: no overwriting unasked, and no trust in a half-written checkpoint."""

import json
import shutil
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from safetensors import SafetensorError, safe_open

from hf_crf_ner.data.findings import InputError, logger


def checkpoints_in(folder: str | Path) -> list[Path]:
    """Newest first."""
    found = [path for path in Path(folder).glob("checkpoint-*") if path.name.partition("-")[2].isdigit()]
    return sorted(found, key=lambda path: -int(path.name.partition("-")[2]))


def refuse_to_overwrite(folder: str | Path, what: str) -> InputError:
    return InputError(
        f"{folder} already holds {what}. Choose another --output_dir, or add --resume_from_checkpoint to go on, "
        "or --overwrite_output_dir to replace it."
    )


def is_whole(checkpoint: Path) -> bool:
    try:
        for name in ("trainer_state.json", "config.json"):  # the state is written last
            json.loads((checkpoint / name).read_bytes())
        for path in {*checkpoint.glob("*.safetensors")} or {checkpoint / "model.safetensors"}:
            with safe_open(path, "pt"):
                pass
        for path in {*checkpoint.glob("*.pt*"), checkpoint / "optimizer.pt"}:
            with zipfile.ZipFile(path) as archive:
                if archive.testzip():
                    return False
    except (OSError, ValueError, SafetensorError, zipfile.BadZipFile):
        return False
    return True


def checkpoint_to_resume(asked: str | bool, output_dir: str) -> Path:
    """The checkpoint that was named or, given True or a run's folder, the last whole one."""
    if asked is not True and not checkpoints_in(str(asked)):
        if not is_whole(Path(str(asked))):
            raise InputError(
                f"{asked} is not a whole checkpoint. --resume_from_checkpoint alone takes the last that is."
            )
        return Path(str(asked))
    folder = output_dir if asked is True else str(asked)
    for checkpoint in checkpoints_in(folder):
        if is_whole(checkpoint):
            logger.info("Resuming from %s.", checkpoint)
            return checkpoint
        logger.warning("Passing over %s, which is damaged or was not finished.", checkpoint)
    raise InputError(f"{folder} has no whole checkpoint to resume from. Start again with --overwrite_output_dir.")


def remove_checkpoints(folder: str | Path) -> None:
    for checkpoint in checkpoints_in(folder):
        shutil.rmtree(checkpoint)


def save_whole(model: Any, folder: str | Path) -> None:
    """Write the model beside its place, then move it in. The config goes last, so half a model never loads."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".saving-") as staging:
        if (folder / "README.md").exists():
            shutil.copy(folder / "README.md", staging)  # it stays, if someone wrote it
        model.save_pretrained(staging)
        (folder / "config.json").unlink(missing_ok=True)
        for path in sorted(Path(staging).iterdir(), key=lambda path: path.name == "config.json"):
            path.replace(folder / path.name)
