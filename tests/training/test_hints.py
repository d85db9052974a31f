"""A student learns the hidden states of a teacher with a transformer."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from samples import TINY, document, tickets, train

from hf_crf_ner import build_model
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.model.loading import load_model
from hf_crf_ner.training import hints
from hf_crf_ner.training.distillation import start_distillation
from hf_crf_ner.training.teaching import Teaching

RAW = [document(f"{sample.text}{number}") for number, sample in enumerate(tickets(200, seed=2))]
SPLITS = {"train": tickets(20, seed=3), "validation": tickets(30, seed=1)}


@pytest.fixture(scope="module")
def teacher(backbone, tmp_path_factory):
    model, _ = build_model("bert-crf", tickets(200), backbone, tokenization="subword", max_seq_length=32)
    return train(model, tickets(200), tmp_path_factory.mktemp("teacher"), learning_rate=2e-3, max_steps=100).model


def student_trainer(teacher, folder, hint_weight=None, **training):
    quick = {"output_dir": str(folder / "out"), "disable_tqdm": True, "max_steps": 100, "save_strategy": "no"}
    options = quick | {"learning_rate": 1e-2, "per_device_train_batch_size": 16} | training
    return start_distillation(teacher, RAW, SPLITS, TINY, options, folder / "cache", Findings(), hint_weight)


def test_each_character_has_the_hint_of_the_teachers_token(teacher, tmp_path):
    texts = ["泵 380漏油", *(sample.text for sample in RAW), "冷却泵漏油。" * 20]
    found = Teaching(teacher, texts, tmp_path).hints
    assert len(found) == len("".join(texts)) and found.std() * 0.125 == pytest.approx(1, abs=0.1)

    reduction = hints.fit_reduction(teacher, texts)
    encoded = teacher.tokenizer(texts[0], return_tensors="pt")
    states = teacher.embedder(**encoded, output_hidden_states=True).hidden_states[1][0].detach().numpy()
    expected = (states @ reduction[:-1] + reduction[-1])[[1, 2, 2, 2, 3, 4]]  # 380 is one token
    np.testing.assert_allclose(found[[0, 2, 3, 4, 5, 6]] * 0.125, expected, atol=0.07)
    assert not found[1].any() and found[-120:].any(1).all()  # the space has no token; the long text has windows


def test_a_batch_has_the_hints_of_its_raw_texts_and_none_for_gold(teacher, tmp_path):
    trainer = student_trainer(teacher, tmp_path)
    batch = trainer.get_train_dataloader().collate_fn([trainer.examples[0], trainer.examples[-1]])
    length, expected = len(RAW[-1].text), Teaching(teacher, [sample.text for sample in RAW], tmp_path).hints
    assert not batch["hints"][0].any() and not batch["hints"][1, [0, length + 1]].any()
    assert batch["hints"][1, 1 : length + 1].tolist() == expected[-length:].tolist()


def test_hints_make_the_students_states_tell_the_teachers(teacher, tmp_path):
    def unexplained(hint_weight):
        (trainer := student_trainer(teacher, tmp_path, hint_weight)).train()
        assert trainer.evaluate()["eval_f1"] > 0.9
        states, texts = [], [sample.text for sample in RAW]
        with trainer.model.head.register_forward_pre_hook(lambda _, inputs: states.append(inputs[0][0, 1:-1])):
            for text in texts:
                trainer.model.pipeline()(text)
        wanted = Teaching(teacher, texts, tmp_path / "cache").hints.astype(float)
        return np.linalg.lstsq(torch.cat(states).double().numpy(), wanted)[1].sum()

    assert unexplained(None) < 0.9 * unexplained(0)


def test_a_student_resumes_from_the_cache_and_is_saved_as_an_ordinary_model(teacher, tmp_path, monkeypatch):
    steps = {"max_steps": 20, "save_strategy": "steps", "save_steps": 10}
    (whole := student_trainer(teacher, tmp_path, **steps)).train()
    monkeypatch.setattr(hints, "_read", lambda *_: pytest.fail("the teacher ran again"))
    resumed = student_trainer(teacher, tmp_path, output_dir=str(tmp_path / "again"), **steps)
    resumed.train(str(tmp_path / "out" / "checkpoint-10"))
    resumed.save_model()
    torch.testing.assert_close(load_file(tmp_path / "again" / "model.safetensors"), dict(whole.model.state_dict()))
    assert load_model(tmp_path / "again").state_dict().keys() == whole.model.state_dict().keys()


def test_a_weight_that_cannot_be_used_is_refused(teacher, trained, tmp_path):
    with pytest.raises(InputError, match="zero or more"):
        student_trainer(teacher, tmp_path, -1.0)
    with pytest.raises(InputError, match="a teacher with a transformer"):
        student_trainer(load_model(trained), tmp_path, 1.0)
