"""Training options, and each architecture's own defaults."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

import torch
from transformers import TrainingArguments
from transformers.trainer_utils import HubStrategy

from hf_crf_ner.data.findings import InputError
from hf_crf_ner.model.context import cpu_has_bf16

_SHARES = ("weight_averaging", "entity_swap", "fgm_start", "unlabelled_share")


def option(default: Any, text: str, **metadata: Any) -> Any:
    return field(default=default, metadata={"help": text, **metadata})


@dataclass
class Techniques:
    """What `NerTrainer` adds to `TrainingArguments`, whose `learning_rate` is the embedder's."""

    head_learning_rate: float | None = option(None, "For the context layers and the head. Default: --learning_rate.")
    crf_learning_rate: float | None = option(None, "For the transitions. Default: --head_learning_rate.")
    freeze_embedder: bool = option(False, "Do not train the backbone or, without one, the token vectors.")
    early_stopping_patience: int = option(0, "Stop after this many evaluations with no better F1; 0 never stops.")
    weight_averaging: float = option(0.0, "Evaluate and keep a moving average of the weights, with this decay a step.")
    recall_margin: float = option(0.0, "In an entity, its state should beat O by this much, which raises recall.")
    class_weighting: float = option(0.0, "Weigh mistakes on a type by (commonest type's count / its count) ** this.")
    oversampling: float = option(0.0, "Repeat a text (commonest type's count / its rarest type's) ** this times.")
    entity_swap: float = option(0.0, "In each epoch, swap this share of the entities for others of their type.")
    fgm_epsilon: float = option(0.0, "Also train on embeddings moved the worst way by this share of their norm.")
    fgm_start: float = option(0.0, "The share of the steps that pass before --fgm_epsilon applies.")
    unlabelled_share: float = option(0.5, "Of the entities in partly labelled texts, the share that is not marked.")
    overwrite_output_dir: bool = option(False, "Replace a model and checkpoints that are in --output_dir.")

    def check(self) -> None:
        for name in (technique.name for technique in fields(Techniques)):
            value, is_share = getattr(self, name) or 0, name in _SHARES
            if not 0 <= value <= (1 if is_share else math.inf) or (name == "unlabelled_share" and not value):
                raise InputError(f"--{name} is {value}; expected {'a share' if is_share else 'zero or more'}")


@dataclass
class NerTrainingArguments(Techniques, TrainingArguments):
    pass


_WITH_TRANSFORMER = {
    "learning_rate": 5e-5,
    "head_learning_rate": 1e-3,
    "crf_learning_rate": 1e-2,
    "per_device_train_batch_size": 16,
    "num_train_epochs": 3,
    "warmup_steps": 0.1,
    "weight_decay": 0.01,
    "early_stopping_patience": 3,
}
_FROM_NOTHING = {
    "crf_learning_rate": 0.3,
    "per_device_train_batch_size": 32,
    "num_train_epochs": 15,
    "warmup_steps": 0.05,
    "weight_decay": 0.1,
    "early_stopping_patience": 10,
    "entity_swap": 0.3,
    "weight_averaging": 0.99,
    "recall_margin": 0.75,
}
RECIPES: dict[str, dict[str, Any]] = {
    "bert-crf": _WITH_TRANSFORMER,
    "bert-bilstm-crf": _WITH_TRANSFORMER,
    "bilstm-crf": _FROM_NOTHING | {"learning_rate": 8e-3, "fgm_epsilon": 0.1, "fgm_start": 0.33},
    "idcnn-crf": _FROM_NOTHING | {"learning_rate": 5e-3, "fgm_epsilon": 0.1},
    "embedding-crf": _FROM_NOTHING | {"learning_rate": 1e-2, "num_train_epochs": 10},
}
_FEWEST_STEPS = {True: 150, False: 1500}  # with and without a transformer
_MOST_EPOCHS = 100
_CONTINUING_RATE = 0.2  # of the recipe's learning rates, so that a trained model keeps what it knows


def gains_from_cpu_bf16(config: Any) -> bool:
    """In hardware it speeds up a wide transformer or a BiLSTM; emulated, it multiplies their time."""
    is_wide = getattr(config.encoder_config, "hidden_size", 0) >= 512
    return (is_wide or ("bilstm" in config.context_layers and config.context_size >= 64)) and cpu_has_bf16()


def recipe_arguments(model: Any, documents: int, can_evaluate: bool, chosen: dict[str, Any]) -> NerTrainingArguments:
    """The architecture's recipe, with what the user has `chosen` on top. Small data gets more epochs and patience."""
    architecture = model.config.model_type
    values: dict[str, Any] = RECIPES[architecture] | {
        "logging_strategy": "epoch",
        "save_total_limit": 2,
        "hub_strategy": "end",
    }
    values |= {"dataloader_pin_memory": torch.cuda.is_available(), "ddp_find_unused_parameters": False}
    if model.is_trained:
        values |= {name: rate * _CONTINUING_RATE for name, rate in values.items() if name.endswith("learning_rate")}
    if not torch.accelerator.is_available():
        values["use_cpu"] = True  # without it, several processes on a CPU would not find each other
        values["bf16"] = gains_from_cpu_bf16(model.config) and not chosen.get("fp16")
    steps = math.ceil(documents / (values | chosen)["per_device_train_batch_size"])
    fewest = math.ceil(_FEWEST_STEPS[architecture.startswith("bert")] / max(steps, 1))
    epochs = min(max(values["num_train_epochs"], fewest), _MOST_EPOCHS)
    patience = math.ceil(values["early_stopping_patience"] * epochs / values["num_train_epochs"])
    values |= {"num_train_epochs": epochs, "early_stopping_patience": patience}

    # Checkpoints and evaluations keep step, so that the best can be kept.
    steps_apart = chosen.get("eval_steps") or chosen.get("save_steps")
    asked = [chosen[name] for name in ("eval_strategy", "save_strategy") if chosen.get(name) in ("steps", "epoch")]
    when = asked[0] if asked else "steps" if steps_apart else "epoch"
    values |= {"eval_strategy": when if can_evaluate else "no", "save_strategy": when}
    values |= dict.fromkeys(("eval_steps", "save_steps"), steps_apart or 500) if when == "steps" else {}
    values |= chosen
    keeps_best = values["eval_strategy"] != "no" and values["save_strategy"] in (values["eval_strategy"], "best")
    values = {"load_best_model_at_end": keeps_best} | values
    if values["eval_strategy"] != "no":
        values.setdefault("metric_for_best_model", "f1")
    if not values["load_best_model_at_end"]:  # to stop past the peak and keep the last weights would only lose
        values["early_stopping_patience"] = chosen.get("early_stopping_patience", 0)
    return NerTrainingArguments(**values)


def techniques_of(args: TrainingArguments, architecture: str) -> Techniques:
    """Plain `TrainingArguments` get the recipe's techniques, and all the epochs that they ask for."""
    names = [field.name for field in fields(Techniques)]
    recipe = {name: value for name, value in RECIPES[architecture].items() if name in names and "patience" not in name}
    techniques = Techniques(**recipe | {name: getattr(args, name) for name in names if hasattr(args, name)})
    techniques.check()
    return techniques


def adapt_arguments(args: TrainingArguments) -> None:
    """Refuse or correct the settings that would silently do the wrong thing with a CRF."""
    if args.label_smoothing_factor:
        raise InputError("--label_smoothing_factor would bypass the CRF's loss; leave it out")
    if args.metric_for_best_model in ("loss", "eval_loss"):  # the Trainer's fallback, which is not computed here
        args.metric_for_best_model, args.greater_is_better = "f1", True
    if args.lr_scheduler_type == "reduce_lr_on_plateau":
        args.lr_scheduler_kwargs = {"mode": "max", "factor": 0.5, "patience": 1} | (args.lr_scheduler_kwargs or {})
    args.hub_strategy = HubStrategy.END  # earlier pushes would upload the whole of output_dir
    args.average_tokens_across_devices = True
    if args.ddp_find_unused_parameters is None:
        args.ddp_find_unused_parameters = False
