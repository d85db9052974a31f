"""Models as others meet them: in a process that has neither hf_crf_ner nor numba."""

import json
import os
import subprocess
import sys

import pytest
import torch
from fake_hub import FakeHub
from samples import TINY, spans, tickets

from hf_crf_ner import BertCrf, build_model
from hf_crf_ner.data.writing import write_documents

TEXT = "今日巡检发现冷却泵漏油。"
STRANGER = """
import json, sys
sys.modules.update(dict.fromkeys(["hf_crf_ner", "numba", "triton", "datasets"]))
from transformers import AutoModel, AutoModelForTokenClassification, pipeline
for name in sys.argv[2:]:
    autos = AutoModel, AutoModelForTokenClassification
    models = [auto.from_pretrained(name, trust_remote_code=True) for auto in autos]
    taggers = [pipeline(task, model=name, trust_remote_code=True) for task in ("token-classification", "ner")]
    found = [tagger(sys.argv[1]) for tagger in taggers]
    print(json.dumps([[type(m).__name__, m.crf.transitions[0, 1].item(), rows] for m, rows in zip(models, found)]))
"""


def run(*arguments, environment, cwd):
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a10_saved_and_pushed_models_load_without_us(backbone, tmp_path):
    documents, expected = tickets(40), {}
    for architecture in ("bert-crf", "bert-bilstm-crf", "bilstm-crf", "idcnn-crf", "embedding-crf"):
        model, _ = build_model(architecture, documents, backbone if "bert" in architecture else None, **TINY)
        with torch.no_grad():
            model.crf.transitions[0, 1] = 1.25
        model.save_pretrained(folder := tmp_path / architecture / "best")
        expected[str(folder)] = type(model).__name__, model.pipeline()(TEXT)

    write_documents(documents, tmp_path / "train.jsonl")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "predictions.jsonl").write_text(TEXT, encoding="utf-8")
    with FakeHub() as hub:
        environment = hub.environment(tmp_path / "home")
        options = f"--model_name_or_path {backbone} --train_file train.jsonl --output_dir out --max_steps 4"
        run(
            "-m",
            "hf_crf_ner",
            "train",
            *options.split(),
            "--push_to_hub",
            "--hub_model_id",
            "tester/tickets",
            environment=environment,
            cwd=tmp_path,
        )
        lines = run("-c", STRANGER, TEXT, *expected, "tester/tickets", environment=environment, cwd=tmp_path)
        pushed = hub.repos["tester/tickets"]

    assert {name for name in pushed if not name.endswith(".py")} == {
        "README.md", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json",
    }  # fmt: skip
    for private in (str(backbone), str(tmp_path), "今日巡检"):
        assert not [name for name, content in pushed.items() if private.encode() in content]
    assert 'model="tester/tickets"' in pushed["README.md"].decode() and "| eval |" in pushed["README.md"].decode()

    trained = BertCrf.from_pretrained(tmp_path / "out")
    transitions = [1.25] * 5 + [trained.crf.transitions[0, 1].item()]
    expected["hub"] = "BertCrf", trained.pipeline()(TEXT)
    for line, (class_name, rows), transition in zip(lines, expected.values(), transitions, strict=True):
        for found_class, found_transition, found in json.loads(line):
            assert (found_class, found_transition, spans(found)) == (class_name, transition, spans(rows))
            assert [row["score"] for row in found] == pytest.approx([row["score"] for row in rows], abs=1e-5)


def test_a_card_that_someone_wrote_is_kept(tmp_path):
    model, _ = build_model("bilstm-crf", tickets(5), **TINY)
    (tmp_path / "README.md").write_text("mine")
    model.save_pretrained(tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"
