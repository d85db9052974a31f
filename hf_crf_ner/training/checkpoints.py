"""Keeping what is in `output_dir` safe: no overwriting unasked, and no trust in a half-written checkpoint."""

import json
import shutil
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer
from transformers.utils.logging import set_tqdm_hook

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
        for name in ("trainer_state.json", "config.json", "tokenizer.json"):  # the state is written last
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


def check_same_model(checkpoint: Path, model: Any) -> None:
    """Weights of the same shapes would load without complaint, and mean something else."""
    config = json.loads((checkpoint / "config.json").read_bytes())
    stored = (
        config["model_type"],
        set(config["id2label"].items()),
        Tokenizer.from_file(str(checkpoint / "tokenizer.json")).get_vocab(),
    )
    labels = {(str(index), label) for index, label in model.config.id2label.items()}
    if stored != (model.config.model_type, labels, model.tokenizer.backend_tokenizer.get_vocab()):
        raise InputError(
            f"{checkpoint} has another architecture, other types or another vocabulary. Resume with the same data and "
            "options, or go on from it with --model_name_or_path."
        )


def find_best_again(state: Any, resumed: Path) -> None:
    """Since the resumed checkpoint was written, the best may have been moved with it, or damaged."""
    if state.best_global_step:
        best = resumed.with_name(f"checkpoint-{state.best_global_step}")
        state.best_model_checkpoint = str(best)
        if not is_whole(best):
            logger.warning("%s was the best checkpoint and is lost, so the best of those to come is kept.", best)
            state.best_model_checkpoint = state.best_global_step = state.best_metric = None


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
        hook = set_tqdm_hook(lambda make, args, options: make(*args, **options | {"disable": True}))
        try:  # without a bar for every checkpoint's one file
            model.save_pretrained(staging)
        finally:
            set_tqdm_hook(hook)
        (folder / "config.json").unlink(missing_ok=True)
        for path in sorted(Path(staging).iterdir(), key=lambda path: path.name == "config.json"):
            path.replace(folder / path.name)
