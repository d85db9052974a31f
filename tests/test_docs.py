"""Runs the docs' commands and snippets, on tiny models and invented data."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from fake_hub import FakeHub
from samples import tickets

from hf_crf_ner.cli.main import main
from hf_crf_ner.data.writing import write_documents

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("README*.md"), *sorted(ROOT.glob("docs/*.md"))]
TRAINS = ("train", "audit", "distill", "compare")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    text = "".join(blocks(page, "sh")).replace("accelerate launch scripts/run_ner.py", "hf-crf-ner train")
    return [shlex.split(line, comments=True)[1:] for line in text.splitlines() if line.startswith("hf-crf-ner ")]


@pytest.fixture
def workplace(tmp_path, monkeypatch, trained, backbone):
    """A folder that has everything the pages name. A local folder goes before a name on the Hub."""
    monkeypatch.chdir(tmp_path)
    for name in ("examples", "recipes"):
        shutil.copytree(ROOT / name, name)
    shutil.copytree(backbone, "google-bert/bert-base-chinese")
    for name in ("teacher", "user/tickets-ner"):
        shutil.copytree(trained, name)
    for seed, name in enumerate(["train", "test", "more", "resume/train", "resume/dev", "resume/test"]):
        write_documents(tickets(20, seed), f"{name}.jsonl")
    Path("raw.txt").write_text("\n".join(sample.text for sample in tickets(40, seed=9)), encoding="utf-8")
    Path("words.tsv").write_text("水泵\t设备\n", encoding="utf-8")
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page, monkeypatch):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()
    for words in commands(page):
        monkeypatch.setattr(import_module(f"hf_crf_ner.cli.{words[0]}"), "run", lambda args: None)
        assert main(words) == 0, words


@pytest.mark.parametrize("page", ["README.md", "docs/models.md", "docs/training.md", "docs/prediction.md"])
def test_snippets_run(page, workplace, monkeypatch):
    from hf_crf_ner import NerTrainer
    from hf_crf_ner.training import arguments

    pushed = []
    monkeypatch.setattr(NerTrainer, "push_to_hub", lambda trainer: pushed.append(trainer))
    monkeypatch.setattr(arguments, "_MOST_EPOCHS", 1)
    assert blocks(page, "python")
    for block in blocks(page, "python"):
        exec(block, {})


@pytest.mark.parametrize("page", ["docs/models.md", "docs/training.md", "docs/prediction.md"])
def test_commands_run(page, workplace, trained):
    shutil.copytree(trained, "out")
    for words in commands(page):
        if words[0] != "compare":  # it starts a process for each model, and has a test of its own
            quick = ["--max_steps", "2", "--overwrite_output_dir"] * (words[0] in TRAINS)
            assert main([*words, *quick]) == 0, words


def test_the_walkthrough(workplace, capfd, recwarn):
    for words in commands("docs/walkthrough.md"):
        assert main([*words, *["--max_steps", "25", "--save_strategy", "no"] * (words[0] in TRAINS)]) == 0, words
    assert not [warning for warning in recwarn if warning.category is not DeprecationWarning]
    assert "[transformers]" not in capfd.readouterr().err
    shutil.rmtree("user")
    with FakeHub() as hub:
        (snippet,), environment = (
            blocks("docs/walkthrough.md", "python"),
            os.environ | hub.environment(workplace / "home"),
        )
        done = subprocess.run([sys.executable, "-c", snippet], env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "'entity_group'" in done.stdout, done.stderr
