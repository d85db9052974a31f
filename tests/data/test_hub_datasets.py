import io
import json
import os
import subprocess
import sys

import datasets
import pytest
from fake_hub import FakeHub

CARD = """---
configs:
- config_name: zh
  default: true
  data_files:
  - {split: train, path: zh/train.parquet}
  - {split: dev, path: zh/dev.parquet}
- config_name: en
  data_files:
  - {split: train, path: en/train.parquet}
---
"""
SCRIPT = """
import json, sys
import datasets
from hf_crf_ner import load_ner_dataset

datasets.config.USE_PARQUET_EXPORT = False  # or it would ask the dataset viewer, which is another host

def load(source):
    try:
        return {name: list(rows) for name, rows in load_ner_dataset(source).items()}
    except ValueError as error:
        return str(error)

print(json.dumps([load(source) for source in sys.argv[1:]]))
"""


def parquet(tokens, tags):
    names = datasets.List(datasets.ClassLabel(names=["O", "B-DEV", "I-DEV"]))
    buffer = io.BytesIO()
    datasets.Dataset.from_list([{"tokens": tokens, "ner_tags": tags}]).cast_column("ner_tags", names).to_parquet(buffer)
    return buffer.getvalue()


@pytest.fixture
def hub():
    with FakeHub() as hub:
        models = hub._server.RequestHandlerClass

        class Datasets(models):
            """A dataset's addresses are a model's, under another prefix."""

            def route(self):
                self.path = self.path.replace("/api/datasets/", "/api/models/").removeprefix("/datasets")
                if "/paths-info/" in self.path:
                    self.hub = hub
                    self.rfile.read(int(self.headers["Content-Length"]))
                    return self.list_files("tester/tickets", "")
                return super().route()

            do_GET = do_HEAD = do_POST = route

        hub._server.RequestHandlerClass = Datasets
        yield hub


def test_a_hub_dataset_is_read_with_its_tag_names(hub, tmp_path):
    hub.repos["tester/tickets"] = {
        "README.md": CARD.encode(),
        "zh/train.parquet": parquet(list("风机异响"), [1, 2, 0, 0]),
        "zh/dev.parquet": parquet(list("泵坏"), [1, 0]),
        "en/train.parquet": parquet(["the", "oil", "pump"], [0, 1, 2]),
    }
    environment = hub.environment(tmp_path) | {"HF_UPDATE_DOWNLOAD_COUNTS": "0"}
    command = [sys.executable, "-c", SCRIPT, "tester/tickets", "tester/tickets:en", "tester/absent"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    assert done.stderr == ""
    default, english, absent = json.loads(done.stdout)

    def row(text, start, end):
        return {"id": "1", "text": text, "entities": [{"start": start, "end": end, "label": "DEV"}]}

    assert default == {"train": [row("风机异响", 0, 2)], "validation": [row("泵坏", 0, 1)]}
    assert english == {"train": [row("the oil pump", 4, 12)]}
    assert absent.startswith("tester/absent is not a file or folder, and did not load from the Hub")
