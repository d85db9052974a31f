"""Progress and early stopping."""

from typing import Any

from tqdm.auto import tqdm
from transformers import TrainerCallback

from hf_crf_ner.data.findings import logger


class Progress(TrainerCallback):
    """A bar, and a line for each evaluation, in place of the Trainer's dictionaries."""

    def __init__(self) -> None:
        self._bar, self._loss, self._is_training = tqdm(disable=True), "", False

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._is_training = True
        hidden = args.disable_tqdm or not state.is_local_process_zero
        self._bar = tqdm(
            desc="Training", total=state.max_steps, initial=state.global_step, disable=hidden, mininterval=1
        )

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar.update()

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        if "loss" in logs:
            self._loss = f"loss {logs['loss']:.4f}  "
            self._bar.set_postfix_str(self._loss.strip(), refresh=False)
        if "eval_f1" in logs and self._is_training and state.is_local_process_zero:
            scores = "  ".join(f"{name} {logs[f'eval_{name}']:.4f}" for name in ("precision", "recall", "f1"))
            with tqdm.external_write_mode():
                logger.info("epoch %.4g  %s%s", state.epoch or 0, self._loss, scores)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._is_training = False
        self._bar.close()


class EarlyStopping(TrainerCallback):
    """Counts from the Trainer's own history, so it has no state to lose at a resume."""

    def __init__(self, patience: int) -> None:
        self._patience = patience

    def on_evaluate(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        history = [entry["eval_f1"] for entry in state.log_history if "eval_f1" in entry]
        # A model that has yet to find anything has not peaked.
        if history and max(history) > 0 and len(history) - 1 - history.index(max(history)) >= self._patience:
            control.should_training_stop = True
