import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from samples import spans, tickets

from hf_crf_ner.data.writing import write_documents
from hf_crf_ner.model.loading import load_model

ROOT = Path(__file__).parents[1]
LAYERS = {"model": 0, "data": 1, "evaluation": 2, "training": 3, "export": 3, "cli": 4}


def test_imports_point_one_way():
    for folder, level in LAYERS.items():
        for path in (ROOT / "hf_crf_ner" / folder).rglob("*.py"):
            imported = set(re.findall(r"^\s*from hf_crf_ner\.(\w+)", path.read_text("utf-8"), re.MULTILINE))
            assert all(LAYERS[other] < level or other == folder != "model" for other in imported), path


@pytest.mark.parametrize("folder", sorted((ROOT / "tests" / "stored").glob("*/*")), ids=lambda folder: folder.name)
def test_models_of_every_released_format_still_predict_the_same(folder):
    tag = load_model(folder).pipeline()
    for text, expected in json.loads((folder / "expected.json").read_bytes()).items():
        assert spans(tag(text)) == spans(expected)
        assert [row["score"] for row in tag(text)] == pytest.approx([row["score"] for row in expected], abs=1e-4)


def test_the_wheel_trains_and_predicts_outside_the_checkout(tmp_path):
    source, site, data = tmp_path / "source", tmp_path / "site", tmp_path / "data"
    for name in ("hf_crf_ner", "dataset_builders"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-c", "from setuptools import build_meta; build_meta.build_wheel('.')"]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    write_documents(tickets(40), data / "train.char.bmes")

    program = """
import dataset_builders, hf_crf_ner.cli.main as cli
assert "site" in cli.__file__ and "site" in dataset_builders.__file__
options = "--architecture embedding-crf --dataset_name resume --data_dir data --output_dir out --max_steps 9"
assert not cli.main(["train", *options.split()])
assert not cli.main("evaluate out data/train.char.bmes --html report.html".split())
assert not cli.main("predict out data/train.char.bmes -o found.jsonl".split())
"""
    environment = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert len((tmp_path / "found.jsonl").read_bytes().splitlines()) == 40
