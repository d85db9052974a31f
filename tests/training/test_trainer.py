import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from datasets import ClassLabel, Dataset, Features, List, Value
from safetensors.torch import load_file
from samples import TINY, document, spans, tickets, train
from transformers import AutoModel, TrainerCallback, TrainingArguments

from hf_crf_ner import NerTrainer, build_model
from hf_crf_ner.data.document import regions_outside
from hf_crf_ner.data.findings import InputError
from hf_crf_ner.data.writing import write_documents
from hf_crf_ner.model.configuration_crf_ner import DROPOUTS
from hf_crf_ner.model.entity import Entity
from hf_crf_ner.model.loading import load_model
from hf_crf_ner.training.calibration import fit_temperature

DOCUMENTS, UNSEEN = tickets(120), tickets(40, seed=1)
NO_DROPOUT = dict.fromkeys(DROPOUTS, 0.0)


def small(architecture="idcnn-crf", documents=DOCUMENTS, **options):
    return build_model(architecture, documents, **TINY | {"dropout": 0.1} | options)[0]


@pytest.mark.parametrize(
    ("architecture", "head"),
    [("bilstm-crf", "crf"), ("idcnn-crf", "softmax"), ("idcnn-crf", "span"), ("embedding-crf", "crf")],
)
def test_each_model_learns(architecture, head, tmp_path):
    trainer = train(small(architecture, head=head), DOCUMENTS, tmp_path, max_steps=100, learning_rate=2e-2)
    assert trainer.evaluate(UNSEEN)["eval_f1"] > 0.95


@pytest.mark.parametrize("techniques", [{}, {"weight_averaging": 0.9, "entity_swap": 0.5, "fgm_epsilon": 0.1}])
def test_a9_resuming_is_exact_and_keeps_the_rates(backbone, techniques, tmp_path):
    def run(folder, **options):
        rates = {"learning_rate": 1e-4, "head_learning_rate": 2e-3, "crf_learning_rate": 3e-2, "max_steps": 30}
        saving = {"save_strategy": "steps", "save_steps": 20}
        return train(
            small("bert-bilstm-crf", backbone=backbone), DOCUMENTS, folder, **rates | saving | techniques | options
        )

    whole = run(tmp_path / "whole")
    resumed = run(tmp_path / "resumed", resume_from_checkpoint=str(tmp_path / "whole" / "checkpoint-20"))
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), atol=0, rtol=0)
    groups = resumed.optimizer.param_groups
    assert sorted(id(weight) for group in groups for weight in group["params"]) == sorted(
        map(id, resumed.model.parameters())
    )
    assert {group["initial_lr"] for group in groups} == {1e-4, 2e-3, 3e-2}
    assert resumed.model.crf.transitions.abs().max() > 0.05


def test_a12_gold_is_not_truncated(trained, tmp_path):
    gold = document("[水泵/设备]" + "，" * 598 + "[巡检正/设备]常。")
    trainer = NerTrainer(load_model(trained), {"output_dir": str(tmp_path)})
    assert len(gold.text) == 605 and trainer.evaluate([gold])["eval_recall"] == 0.5


def test_a17_type_names_are_not_syntax(tmp_path):
    names = ["甲方-名称", "乙方-名称", "B-超", "故障 原因", "PER.NAM", "O"]
    sample = document(
        "，".join(
            f"[{word}/{name}]" for word, name in zip(["张三", "李四", "肝", "漏油", "王五", "泵"], names, strict=True)
        )
    )
    trainer = train(small(documents=[sample]), [sample] * 16, tmp_path)
    assert all(trainer.evaluate([sample])[f"eval_{name}_f1"] == 1 for name in names)
    trainer.save_model()
    assert spans(load_model(tmp_path).pipeline()(sample.text)) == spans(sample.entities)


def test_a18_a_type_that_train_lacks_is_named(trained, tmp_path, caplog):
    model = load_model(trained)
    metrics = NerTrainer(model, {"output_dir": str(tmp_path)}).evaluate([document("[水泵/设备][巡检/措施]")])
    assert metrics["eval_措施_recall"] == 0 and metrics["eval_recall"] == 0.5 and "'措施'" in caplog.text
    assert list(model.config.id2label.values()) == ["O", "B-故障", "I-故障", "B-设备", "I-设备"]  # sorted, not hashed


def launch_two(*arguments, cwd):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = f"-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_port {port}"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, *launcher.split(), *arguments], cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_a19_one_gradient_for_one_process_accumulation_and_two_ranks(tmp_path):
    documents = DOCUMENTS[:13]  # so that the second step is short
    options = {
        "optim": "sgd",
        "learning_rate": 0.5,
        "head_learning_rate": 0.5,
        "crf_learning_rate": 0.5,
        "max_steps": 2,
    }
    options |= {"max_grad_norm": 0, "warmup_steps": 0, "fgm_epsilon": 0.1}

    def weights(batch_size):
        model, split = small("bilstm-crf", documents, **NO_DROPOUT), {"gradient_accumulation_steps": 8 // batch_size}
        trainer = train(model, documents, tmp_path, per_device_train_batch_size=batch_size, **split, **options)
        return model.state_dict(), trainer.evaluate(UNSEEN[:5])["eval_accuracy"]

    write_documents(documents, tmp_path / "train.jsonl")
    write_documents(UNSEEN[:5], tmp_path / "dev.jsonl")
    config = options | TINY | NO_DROPOUT | {"architecture": "bilstm-crf", "per_device_train_batch_size": 4}
    (tmp_path / "config.json").write_text(json.dumps(config))
    files = ["config.json", "--train_file", "train.jsonl", "--validation_file", "dev.jsonl", "--output_dir", "out"]
    launch_two(str(Path(__file__).parents[2] / "scripts" / "run_ner.py"), *files, cwd=tmp_path)

    whole, accuracy = weights(8)
    assert whole["head.crf.transitions"].abs().max() > 1e-3
    torch.testing.assert_close(weights(2)[0], whole, atol=1e-5, rtol=0)
    torch.testing.assert_close(load_file(tmp_path / "out" / "model.safetensors"), dict(whole), atol=1e-5, rtol=0)
    assert json.loads((tmp_path / "out" / "all_results.json").read_bytes())["eval_accuracy"] == accuracy


def test_two_ranks_predict_one_ordered_file(trained, tmp_path):
    texts = [sample.text * 20 for sample in tickets(700)]  # three chunks
    (tmp_path / "raw.txt").write_text("\n".join(texts), encoding="utf-8")
    launch_two("-m", "hf_crf_ner", "predict", str(trained), "raw.txt", "-o", "out.jsonl", cwd=tmp_path)
    records = [json.loads(line) for line in (tmp_path / "out.jsonl").read_bytes().splitlines()]
    assert [record["text"] for record in records] == texts
    found = [[(e["start"], e["end"], e["label"]) for e in record["entities"]] for record in records]
    assert found == list(map(spans, load_model(trained).pipeline()(texts)))


def test_a20_training_in_bf16(backbone, tmp_path):
    trainer = train(small("bert-bilstm-crf", backbone=backbone), DOCUMENTS, tmp_path, bf16=True, max_steps=8)
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    assert losses and all(0 < loss < 10 for loss in losses) and trainer.model.crf.transitions.dtype == torch.float32


def test_a21_finding_nothing_is_noticed_at_once(tmp_path, caplog):
    model = small()
    model.head.projection.bias.data[0] = 100
    NerTrainer(model, {"output_dir": str(tmp_path)}).evaluate(UNSEEN)
    assert "found no entity" in caplog.text and "learning rate" in caplog.text


@pytest.mark.parametrize("order", [1, -1])
def test_b15_nested_entities(order, tmp_path, caplog):
    sample = replace(document("液压泵漏油"), entities=[Entity(0, 5, "故障"), Entity(0, 3, "设备")][::order])
    caplog.set_level("INFO", "hf_crf_ner")
    nested = train(small(documents=[sample]), [sample] * 16, tmp_path)
    assert "span head" in caplog.text and spans(nested.model.pipeline()(sample.text)) == [
        (0, 3, "设备"),
        (0, 5, "故障"),
    ]
    flat = train(small(documents=[sample], head="crf"), [sample] * 16, tmp_path)
    assert spans(flat.model.pipeline()(sample.text)) == [(0, 5, "故障")] and "a longer one overlaps" in caplog.text
    assert flat.evaluate([sample])["eval_recall"] == 0.5


@pytest.mark.parametrize("head", ["crf", "span"])
def test_c4_a_new_type_leaves_the_old_ones(head, tmp_path):
    old = train(small(head=head), DOCUMENTS, tmp_path / "old", max_steps=100)
    old.save_model()
    # The new data marks the new type only, and has characters that the model never saw.
    more = [document(f"{sample.text}已[{action}/A措施]。") for sample in DOCUMENTS[:40] for action in ("紧固", "清洗")]
    model, tokenizer = build_model(None, more, tmp_path / "old")
    texts = [sample.text for sample in UNSEEN]
    assert list(map(spans, model.pipeline()(texts))) == list(map(spans, old.model.pipeline()(texts)))
    assert model.head.scheme.types == ["故障", "设备", "A措施"] and "紧" in tokenizer.get_vocab()
    trainer = NerTrainer(model, {"output_dir": str(tmp_path / "new"), "save_strategy": "no"}, more)
    trainer.train()
    trainer.save_model()
    assert spans(load_model(tmp_path / "new").pipeline()("水泵异响已清洗。"))[-1] == (5, 7, "A措施")
    assert trainer.evaluate(UNSEEN)["eval_f1"] >= old.evaluate(UNSEEN)["eval_f1"] - 0.02 > 0.9


def test_partly_labelled_texts_teach_the_entities_that_they_lack(tmp_path):
    third = [replace(sample, entities=sample.entities[index % 3 :][:1]) for index, sample in enumerate(tickets(300))]
    partial = [replace(sample, unknown=regions_outside(sample.entities, len(sample.text))) for sample in third]
    options = {"max_steps": 150, "unlabelled_share": 0.65, "recall_margin": 0}
    as_outside, as_unknown = (train(small(), data, tmp_path, **options).evaluate(UNSEEN) for data in (third, partial))
    assert as_unknown["eval_f1"] > 0.85 > 0.6 > as_outside["eval_f1"]


def test_the_best_checkpoint_is_kept_and_training_stops_early(tmp_path):
    class Wreck(TrainerCallback):
        def on_step_end(self, args, state, control, model, **_):
            if state.epoch > 5:
                model.head.projection.bias.data[0] = 1e3

    options = {"output_dir": str(tmp_path), "early_stopping_patience": 2, "num_train_epochs": 50, "weight_averaging": 0}
    trainer = NerTrainer(small(), options | {"learning_rate": 3e-2}, DOCUMENTS, UNSEEN, callbacks=[Wreck])
    trainer.train()
    assert trainer.state.epoch <= 7 and trainer.evaluate()["eval_f1"] == trainer.state.best_metric > 0


@pytest.mark.parametrize("damaged", ["model.safetensors", "optimizer.pt", "trainer_state.json"])
def test_resuming_passes_over_a_damaged_checkpoint(damaged, tmp_path, caplog):
    options = {"save_strategy": "steps", "save_steps": 5, "max_steps": 10}
    whole = train(small(), DOCUMENTS, tmp_path, **options).model.state_dict()
    path = tmp_path / "checkpoint-10" / damaged
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="already holds checkpoints"):
        train(small(), DOCUMENTS, tmp_path, **options)
    resumed = train(small(), DOCUMENTS, tmp_path, resume_from_checkpoint=True, **options)
    torch.testing.assert_close(resumed.model.state_dict(), whole, atol=0, rtol=0)
    assert "checkpoint-10, which is damaged" in caplog.text


def test_a_full_disk_leaves_the_earlier_model_whole(trained, tmp_path, monkeypatch):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    trainer = NerTrainer(small(), {"output_dir": str(tmp_path)})

    def no_space(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(trainer.model.tokenizer, "save_pretrained", no_space)
    with pytest.raises(OSError, match="No space"):
        trainer.save_model()
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_plain_training_arguments_are_followed(tmp_path):
    args = TrainingArguments(tmp_path, max_steps=3, learning_rate=0.125, use_cpu=True, save_strategy="no")
    model = small()
    trainer = NerTrainer(model=model, args=args, train_dataset=DOCUMENTS, processing_class=model.tokenizer)
    trainer.train()
    assert trainer.state.global_step == 3 and trainer.optimizer.param_groups[0]["initial_lr"] == 0.125
    with pytest.raises(InputError, match="bypass"):
        NerTrainer(model, replace(args, label_smoothing_factor=0.1), DOCUMENTS)


def test_the_rate_halves_on_a_plateau(tmp_path):
    options = {"lr_scheduler_type": "reduce_lr_on_plateau", "learning_rate": 1e-7, "head_learning_rate": 1e-7}
    trainer = train(small(), DOCUMENTS[:16], tmp_path, UNSEEN, max_steps=3, crf_learning_rate=1e-7, **options)
    assert trainer.optimizer.param_groups[0]["lr"] == 5e-8


def test_a_frozen_backbone_stays(backbone, tmp_path):
    model = small("bert-bilstm-crf", backbone=backbone, backbone_layers=1)
    before = {name: weight.clone() for name, weight in model.embedder.state_dict().items()}
    train(model, DOCUMENTS, tmp_path, max_steps=3, freeze_embedder=True, fgm_epsilon=0.1)
    torch.testing.assert_close(model.embedder.state_dict(), before, atol=0, rtol=0)
    assert len(model.embedder.encoder.layer) == 1 and model.crf.transitions.any()


def test_the_temperature_follows_how_often_the_model_is_right(trained):
    model, documents = load_model(trained), tickets(60, seed=2)
    wrong = [replace(sample, entities=sample.entities[:1]) for sample in documents]
    assert (
        fit_temperature(model.tagger(model.tokenizer), documents)
        < 1
        < fit_temperature(model.tagger(model.tokenizer), wrong)
    )


def test_continuing_from_a_checkpoint_scores_and_calibrates_only_what_the_data_labels(tmp_path):
    train(small(), DOCUMENTS, tmp_path / "old", max_steps=100, save_strategy="steps", save_steps=100)
    more = [document(f"{sample.text}已[清洗/措施]。") for sample in DOCUMENTS]
    model, _ = build_model(None, more, tmp_path / "old" / "checkpoint-100")
    trainer = NerTrainer(model, {"output_dir": str(tmp_path / "new")}, more[:80], more[80:])
    trainer.train()
    assert trainer.evaluate()["eval_f1"] == 1 and model.config.score_temperature <= 1
    assert trainer.evaluate(UNSEEN)["eval_f1"] > 0.9


def test_a_model_saved_over_another_brings_its_tokenizer(trained, tmp_path):
    small(documents=[document("[一二三/X]")]).save_pretrained(tmp_path)
    AutoModel.from_pretrained(trained).save_pretrained(tmp_path)
    assert load_model(tmp_path).pipeline()("水泵异响") == load_model(trained).pipeline()("水泵异响")


def test_resuming_on_other_types_is_refused(tmp_path):
    options = {"save_strategy": "steps", "save_steps": 1, "max_steps": 1}
    train(small(), DOCUMENTS, tmp_path, **options)
    renamed = tickets(120, device="a设备")
    with pytest.raises(InputError, match="other types"):
        train(small(documents=renamed), renamed, tmp_path, resume_from_checkpoint=True, **options)


def test_a_damaged_best_checkpoint_does_not_stop_a_resumed_run(tmp_path, caplog):
    options = {
        "save_strategy": "steps",
        "save_steps": 1,
        "learning_rate": 0,
        "head_learning_rate": 0,
        "crf_learning_rate": 0,
    }
    train(small(), DOCUMENTS, tmp_path, UNSEEN, max_steps=2, **options)
    (tmp_path / "checkpoint-1" / "model.safetensors").write_bytes(b"damaged")
    trainer = train(small(), DOCUMENTS, tmp_path, UNSEEN, max_steps=3, resume_from_checkpoint=True, **options)
    assert trainer.state.best_global_step == 3 and "is lost" in caplog.text and not trainer.model.crf.transitions.any()


def test_rows_of_tokens_train_and_unlabelled_rows_are_never_scored(tmp_path):
    features = Features(tokens=List(Value("string")), ner_tags=List(ClassLabel(names=["O", "B-设备", "I-设备"])))
    rows = Dataset.from_dict({"tokens": [list("水泵正常")] * 16, "ner_tags": [[1, 2, 0, 0]] * 16}, features)
    trainer, raw = train(small(documents=rows), rows, tmp_path, max_steps=30), [{"text": "水泵正常"}]
    output = trainer.predict(raw)
    assert spans(output.predictions[0]) == [(0, 2, "设备")] and not output.metrics
    with pytest.raises(InputError, match="no labels"):
        trainer.evaluate(raw)


def test_plain_tags_cannot_hold_an_entity_of_several_tokens(tmp_path):
    with pytest.raises(InputError, match="needs B- and I- tags"):
        train(small(id2label={0: "O", 1: "设备", 2: "故障"}), DOCUMENTS, tmp_path)
