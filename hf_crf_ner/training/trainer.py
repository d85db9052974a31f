"""A `Trainer` that takes documents, and scores entities as the pipeline will find them."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate.utils import gather_object
from torch.utils.data import DataLoader
from transformers import PrinterCallback, ProgressCallback, Trainer, TrainerCallback, TrainingArguments
from transformers.trainer_utils import PredictionOutput

from hf_crf_ner.data.document import Document, types_in
from hf_crf_ner.data.findings import Findings, InputError, logger
from hf_crf_ner.data.rows import as_documents
from hf_crf_ner.evaluation.metrics import score_documents
from hf_crf_ner.model.entity import Entity
from hf_crf_ner.model.modeling_crf_ner import text_encoder
from hf_crf_ner.training.adversarial import adversarial_step
from hf_crf_ner.training.arguments import adapt_arguments, recipe_arguments, techniques_of
from hf_crf_ner.training.averaging import WeightAverage
from hf_crf_ner.training.batching import Collator, Epochs
from hf_crf_ner.training.calibration import fit_temperature
from hf_crf_ner.training.callbacks import EarlyStopping, Progress
from hf_crf_ner.training.checkpoints import (
    check_same_model,
    checkpoint_to_resume,
    checkpoints_in,
    find_best_again,
    refuse_to_overwrite,
    remove_checkpoints,
    save_whole,
)
from hf_crf_ner.training.continuing import with_own_labels
from hf_crf_ner.training.examples import Example, make_examples

_HEADLINE = ("precision", "recall", "f1")
# These describe the stock model card, or the stock way to upload.
_STOCK_PUSH_OPTIONS = {
    "blocking",
    "model_name",
    "finetuned_from",
    "tasks",
    "language",
    "license",
    "dataset",
    "dataset_tags",
    "dataset_args",
}


class NerTrainer(Trainer):
    """`args` may be `TrainingArguments`, a dict of changes to the architecture's recipe, or nothing for the recipe."""

    optimizer: Any
    control: Any
    hints: np.ndarray | None = None  # a teacher's, for each character of the training documents

    def __init__(
        self,
        model: Any,
        args: TrainingArguments | Mapping[str, Any] | None = None,
        train_dataset: Iterable[Any] | None = None,
        eval_dataset: Iterable[Any] | None = None,
        processing_class: Any = None,
        findings: Findings | None = None,
        **options: Any,
    ) -> None:
        if unused := {"data_collator", "compute_metrics", "compute_loss_func"} & options.keys():
            raise InputError(
                f"NerTrainer batches and scores documents itself; for {min(unused)}, use the stock Trainer"
            )
        model.tokenizer = processing_class or model.tokenizer or model.backbone_tokenizer
        self._encoder, self._scheme = text_encoder(model.tokenizer), model.head.scheme
        self._window = model.config.max_seq_length - len(self._encoder.prefix + self._encoder.suffix)
        self.train_documents, eval_documents = as_documents(train_dataset or ()), _gold(eval_dataset or ()) or None
        own_findings = findings or Findings()
        self.examples = self.make_examples(self.train_documents, own_findings)
        if findings is None:
            own_findings.log()

        architecture = model.config.model_type
        if not isinstance(args, TrainingArguments):
            names = (f"{architecture}-ner" + (f"-{number}" if number > 1 else "") for number in count(1))
            chosen = {"output_dir": next(name for name in names if not Path(name).exists()), **(args or {})}
            args = recipe_arguments(model, len(self.examples), bool(eval_documents), chosen)
        self.techniques = techniques_of(args, architecture)
        adapt_arguments(args)
        if self.techniques.freeze_embedder:
            (model.embedder if model.config.encoder_config else model.embedder.tokens).requires_grad_(False)
        super().__init__(model, args, None, self.examples, eval_documents, model.tokenizer, **options)

        self._earlier_types: set[str] = set()  # that the model knows and the training data does not label
        if model.is_trained and self.examples:
            self._earlier_types = set(self._scheme.types) - types_in(self.train_documents)
        if self._earlier_types:
            self.train_documents = with_own_labels(self.train_documents, model, self._earlier_types)
            self.train_dataset = self.examples = self.make_examples(self.train_documents, Findings())

        for noisy in (PrinterCallback, ProgressCallback):
            self.remove_callback(noisy)
        for name in ("transformers.trainer", "transformers.trainer_utils"):
            logging.getLogger(name).addFilter(_is_not_a_false_alarm)
        self.add_callback(Progress())
        self.add_callback(_Hooks(self))
        if self.techniques.early_stopping_patience:
            self.add_callback(EarlyStopping(self.techniques.early_stopping_patience))
        self._average = WeightAverage(model, 0)
        self._resumed: Path | None = None
        self._owns_output_dir = False
        self._warned: set[str] = set()

    def make_examples(self, documents: list[Document], findings: Findings) -> list[Example]:
        return make_examples(documents, self._encoder, self._scheme, self._window, findings)

    def example_versions(self) -> list[Callable[[], list[Example]]]:
        """What makes the examples that the epochs train on, in turn."""
        return [lambda: self.examples]

    # Training

    def train(self, resume_from_checkpoint: str | bool | None = None, **options: Any) -> Any:
        if not self.examples:
            raise InputError("there is no text to train on")
        asked = resume_from_checkpoint or self.args.resume_from_checkpoint
        self._resumed = checkpoint_to_resume(asked, self.args.output_dir) if asked else None
        if self._resumed:
            check_same_model(self._resumed, self.model)
        if not asked and self.args.save_strategy != "no" and checkpoints_in(self.args.output_dir):
            if not (self.techniques.overwrite_output_dir or self._owns_output_dir):
                raise refuse_to_overwrite(self.args.output_dir, "checkpoints")
            if self.args.should_save:
                remove_checkpoints(self.args.output_dir)
        self._owns_output_dir = True
        self._warn_of_missing_types(self.eval_dataset or ())

        result = super().train(self._resumed and str(self._resumed), **options)
        if not (self.args.load_best_model_at_end and self.state.best_model_checkpoint):
            self._average.swap()
        self._average = WeightAverage(self.model, 0)
        self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)  # mixed precision is for training only
        self.model.eval().is_trained = True
        config = self.model.config
        if self.eval_dataset:
            config.score_temperature = fit_temperature(self.model.tagger(self.processing_class), self.eval_dataset)
        summary = {"documents": len(self.train_documents), "epochs": round(self.state.epoch, 2)}
        config.training_summary = (config.training_summary or {}) | summary
        return result

    def get_train_dataloader(self) -> Any:
        args, batch_size = self.args, self._train_batch_size
        step_size = batch_size * args.gradient_accumulation_steps * args.world_size
        seed = args.seed if args.data_seed is None else args.data_seed
        self._epochs = Epochs(self.example_versions(), self._scheme, self._window, step_size, self.techniques, seed)
        pad_id = self.model.config.pad_token_id or 0
        collate = Collator(self.examples, self._encoder, self._scheme, pad_id, self.techniques, self.hints)
        loader = DataLoader(self._epochs, batch_size, collate_fn=collate, pin_memory=args.dataloader_pin_memory)
        return self.accelerator.prepare(loader)

    def get_batch_samples(self, epoch_iterator: Iterator, num_batches: int, device: torch.device) -> tuple[list, Any]:
        # A step's own count would make the tokens of short texts, which share steps, weigh more than the others.
        return super().get_batch_samples(epoch_iterator, num_batches, device)[0], self._epochs.tokens_per_step

    def training_step(self, model: Any, inputs: dict[str, Any], num_items_in_batch: Any = None) -> torch.Tensor:
        step = partial(super().training_step, model, inputs, num_items_in_batch)
        if not self.techniques.fgm_epsilon or self.state.global_step < self.techniques.fgm_start * self.state.max_steps:
            return step()
        embeddings = self.model.get_input_embeddings() if self.model.config.encoder_config else self.model.embedder
        return adversarial_step(step, embeddings, inputs["attention_mask"], self.techniques.fgm_epsilon)

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            rates = {"embedder": self.args.learning_rate}
            for part, rate in (("new", self.techniques.head_learning_rate), ("crf", self.techniques.crf_learning_rate)):
                rates[part] = list(rates.values())[-1] if rate is None else rate
            groups: dict[tuple[str, bool], list[torch.Tensor]] = {}
            for name, weight in self.model.named_parameters():
                part = "embedder" if name.startswith("embedder.") else "crf" if ".crf." in name else "new"
                if weight.requires_grad:
                    groups.setdefault((part, part != "crf" and weight.dim() > 1), []).append(weight)
            optimizer, settings = self.optimizer_cls_and_kwargs or self.get_optimizer_cls_and_kwargs(
                self.args, self.model
            )
            described = [
                {"params": weights, "lr": rates[part], "weight_decay": self.args.weight_decay * decays}
                for (part, decays), weights in groups.items()
            ]
            self.optimizer = optimizer(described, **settings)
        return self.optimizer

    def floating_point_ops(self, inputs: Any) -> int:
        return 0  # the Trainer's estimate walks the whole model at every step

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        if self.args.should_save:
            self._average.save_live(Path(self.args.output_dir, f"checkpoint-{self.state.global_step}"))
        with self._average.applied():
            super()._save_checkpoint(model, trial)

    # Evaluation

    def evaluate(self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval") -> dict:
        if not (documents := self.eval_dataset if eval_dataset is None else eval_dataset):
            raise InputError("there is nothing to evaluate on; give an eval_dataset")
        metrics = self.predict(_gold(documents), metric_key_prefix=metric_key_prefix).metrics
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        if not self.is_in_train:
            summary = self.model.config.training_summary or {}
            scores = {name: metrics[f"{metric_key_prefix}_{name}"] for name in _HEADLINE}
            self.model.config.training_summary = summary | {
                "scores": summary.get("scores", {}) | {metric_key_prefix: scores}
            }
        return metrics

    def predict(self, test_dataset: Any, ignore_keys: Any = None, metric_key_prefix: str = "test") -> PredictionOutput:
        """The predictions are each document's entities. There are metrics if every document is labelled."""
        started, documents = time.perf_counter(), as_documents(test_dataset)
        predicted = self._find_entities(documents)
        if not all(document.labelled for document in documents):
            return PredictionOutput(predicted, None, {})
        unscored = self._earlier_types - types_in(documents)
        scores = score_documents(documents, [[e for e in found if e.label not in unscored] for found in predicted])
        self._warn_of_missing_types(documents)
        if scores["support"] and not scores["predicted"]:
            self._warn_once(
                "The model found no entity. That is usual in the first steps; if it lasts, the learning rate is too "
                "low or too high, training is too short, or most entities in the training data are not labelled."
            )
        metrics = {name: scores[name] for name in (*_HEADLINE, "accuracy")}
        metrics |= {f"{label}_{name}": row[name] for label, row in scores["types"].items() for name in _HEADLINE}
        metrics["runtime"] = round(time.perf_counter() - started, 4)
        return PredictionOutput(predicted, None, {f"{metric_key_prefix}_{k}": v for k, v in metrics.items()})

    def _find_entities(self, documents: list[Document]) -> list[list[Entity]]:
        with self._average.applied(), self.accelerator.split_between_processes(documents) as own:
            found = list(self.model.tagger(self.processing_class).entities(document.text for document in own))
        return gather_object(found)[: len(documents)]

    def _warn_of_missing_types(self, documents: Iterable[Document]) -> None:
        for label in sorted(types_in(documents) - set(self._scheme.types)):
            self._warn_once(f"The type {label!r} is evaluated but was not in the training data, so its recall is 0.")

    def _warn_once(self, message: str) -> None:
        if message not in self._warned and self.is_local_process_zero():
            self._warned.add(message)
            logger.warning(message)

    # Saving

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        if self.args.should_save:  # unlike the Trainer, with no pickle of the arguments, which hold paths and tokens
            save_whole(self.model, output_dir or self.args.output_dir)

    def push_to_hub(self, commit_message: str | None = "End of training", **options: Any) -> Any:
        """Upload the model alone, and nothing else that is in `output_dir`."""
        if not self.is_world_process_zero():
            return None
        args = self.args
        given = {"token": args.hub_token, "private": args.hub_private_repo, "revision": args.hub_revision} | options
        given = {name: value for name, value in given.items() if name not in _STOCK_PUSH_OPTIONS}
        repo_id = given.pop("repo_id", args.hub_model_id or Path(args.output_dir).absolute().name)
        return self.model.push_to_hub(repo_id, commit_message=commit_message, **given)


def _gold(data: Iterable[Any]) -> list[Document]:
    documents = as_documents(data)
    if unlabelled := next((document for document in documents if not document.labelled), None):
        raise InputError(f"{unlabelled.where} has no labels, so it cannot be evaluated on")
    return documents


class _Hooks(TrainerCallback):
    """The moments of training that `NerTrainer` itself acts on."""

    def __init__(self, trainer: NerTrainer) -> None:
        self._trainer = trainer

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        trainer = self._trainer
        trainer._average = WeightAverage(trainer.model, trainer.techniques.weight_averaging)
        if trainer._resumed:
            trainer._average.resume(trainer._resumed)
            find_best_again(state, trainer._resumed)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._trainer._epochs.begin(int(state.epoch or 0))

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._trainer._average.update(state.global_step)


def _is_not_a_false_alarm(record: logging.LogRecord) -> bool:
    """Two checkpoints within a second are no fault of the file system, and `find_best_again` finds a moved best one."""
    return not record.getMessage().startswith(("mtime may not be reliable", "The best checkpoint"))
