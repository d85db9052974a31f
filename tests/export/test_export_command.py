"""The export command, and the folder as people use it."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from samples import spans, tickets

from hf_crf_ner import build_model
from hf_crf_ner.cli.main import main
from hf_crf_ner.data.findings import InputError
from hf_crf_ner.export import graph
from hf_crf_ner.export.exporting import export_model
from hf_crf_ner.export.runtime import load
from hf_crf_ner.model.heads import Head

ROOT = Path(__file__).parents[2]
TEXT, ENTITIES = "冷却泵漏油", [(0, 3, "设备"), (3, 5, "故障")]


@pytest.fixture(scope="module")
def original(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    export_model(trained, folder)
    return folder


@pytest.fixture
def exported(original, tmp_path):
    return shutil.copytree(original, tmp_path / "exported")


@pytest.fixture
def gold(tmp_path):
    rows = [
        {"text": d.text, "entities": [{"start": e.start, "end": e.end, "label": e.label} for e in d.entities]}
        for d in tickets(30, seed=5)
    ]
    (tmp_path / "gold.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path / "gold.jsonl"


def command(*arguments):
    return main(list(map(str, arguments)))


def python(code, folder, without=()):
    blocked = f"import sys; sys.modules.update(dict.fromkeys({without!r}))\n"
    return subprocess.run([sys.executable, "-c", blocked + code], cwd=folder, capture_output=True, encoding="utf-8")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_documented_server_runs_on_the_folder_alone(exported):
    (snippet,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/deployment.md").read_text("utf-8"), re.DOTALL)
    (exported.parent / "serve.py").write_text(snippet, "utf-8")
    client = f"""
import http.client, os, threading, serve
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
server = serve.make_server("127.0.0.1", 0, serve.application)
threading.Thread(target=server.serve_forever, daemon=True).start()
for _ in range(2):  # the second answer comes from the compiled kernels
    connection = http.client.HTTPConnection("127.0.0.1", server.server_port)
    connection.request("POST", "/", {TEXT.encode()!r})
    sys.stdout.buffer.write(connection.getresponse().read() + b"\\n")
"""
    result = python(client, exported.parent, without=("torch", "transformers", "hf_crf_ner", "onnx"))
    assert result.returncode == 0, result.stderr
    assert [spans(json.loads(line)) for line in result.stdout.splitlines()] == [ENTITIES] * 2


def test_predict_and_evaluate_take_the_folder_without_torch(trained, exported, gold, capsys):
    (gold.parent / "texts.txt").write_text(TEXT, "utf-8")
    code = """
from hf_crf_ner.cli.main import main
sys.exit(main("predict exported texts.txt -o out.jsonl".split()) or main("evaluate exported gold.jsonl --json".split()))
"""
    result = python(code, gold.parent, without=("torch", "transformers"))
    assert result.returncode == 0, result.stderr
    entities = json.loads((gold.parent / "out.jsonl").read_bytes())["entities"]
    assert [(entity["start"], entity["end"], entity["label"]) for entity in entities] == ENTITIES
    assert command("evaluate", trained, gold, "--json") == 0
    assert json.loads(result.stdout)["f1"] == json.loads(capsys.readouterr().out)["f1"] > 0.9


def test_c2_int8_reports_its_change_in_f1_quietly(trained, gold, tmp_path, capfd, caplog, recwarn):
    assert command("export", trained, tmp_path / "small", "--int8", "--data", gold) == 0
    out, err = capfd.readouterr()
    assert (err, caplog.text, recwarn.list) == ("", "", [])
    f1 = {name: float(cells[-2]) for name, *cells in map(str.split, out.splitlines()[1:4])}
    assert f1["torch"] == f1["float32"] and f1["int8"] > 90
    assert float(re.search(r"changes F1 by (\S+)\.", out)[1]) == pytest.approx(f1["int8"] - f1["float32"], abs=0.02)
    assert command("evaluate", tmp_path / "small", gold, "--json") == 0
    assert 100 * json.loads(capfd.readouterr().out)["f1"] == pytest.approx(f1["int8"], abs=0.01)


def test_int8_without_data_says_that_f1_is_unmeasured(trained, exported, capsys):
    assert command("export", trained, exported, "--int8", "--overwrite") == 0
    assert re.search(r"int8 runs at [\d.]+x.*F1 was not measured", capsys.readouterr().out)
    assert b"MatMulInteger" in (exported / "model.onnx").read_bytes()


@pytest.mark.parametrize("int8", [False, True])
def test_a_transformer_with_separate_weights_is_fused_and_leaves_no_path(backbone, tmp_path, monkeypatch, int8):
    monkeypatch.setattr(graph, "_LARGEST_SINGLE_FILE", 0)
    export_model(build_model("bert-bilstm-crf", tickets(9), backbone)[0], tmp_path / "first", int8=int8)
    folder = (tmp_path / "first").rename(tmp_path / "moved")
    names = {"model.onnx", "tagger.json", "tokenizer.json", "transitions.npz", "crf_tagger", "requirements.txt"}
    assert {path.name for path in folder.iterdir()} == names | (set() if int8 else {"model.onnx.data"})
    for name, data in contents(folder).items():
        assert not [path for path in (tmp_path, backbone, ROOT, sys.prefix) if f"{path}".encode() in data], name
    assert len(list(load(folder)([TEXT, TEXT * 2]))) == 2
    operators = [node.op_type for node in graph.onnx.load(folder / "model.onnx").graph.node]
    assert operators.count("QAttention" if int8 else "Attention") == 2 and ("MatMul" in operators) != int8


def test_a_wrong_graph_replaces_nothing(trained, exported, monkeypatch):
    before = contents(exported.parent)
    # A trace takes the branch of its example for every length.
    monkeypatch.setattr(
        Head, "forward", lambda head, hidden: head.projection(hidden * (2 if hidden.shape[1] > 99 else 1))
    )
    with pytest.raises(InputError, match=r"nothing was exported: .*\[3, 512\].* differs from torch"):
        export_model(trained, exported, overwrite=True)
    assert contents(exported.parent) == before


def test_a_diverged_model_is_refused(tmp_path):
    model, _ = build_model("embedding-crf", tickets(9))
    torch.nn.init.constant_(model.head.projection.bias, torch.nan)
    with pytest.raises(InputError, match="not finite"):
        export_model(model, tmp_path / "new")
    assert not list(tmp_path.iterdir())


def test_only_an_earlier_export_is_replaced_and_only_when_asked(trained, exported, capsys):
    def refusal(folder, *options):
        before = contents(folder)
        assert command("export", trained, folder, *options) == 1
        assert contents(folder) == before
        return capsys.readouterr().err

    assert "--overwrite" in refusal(exported)
    assert "not an earlier export" in refusal(trained, "--overwrite")
    (exported / "notes.txt").write_text("mine")
    assert "notes.txt" in refusal(exported, "--overwrite")


def test_a_newer_format_is_refused(exported):
    (exported / "tagger.json").write_text('{"format_version": 99}')
    with pytest.raises(ValueError, match=r"format 99 .* upgrade"):
        load(exported)


@pytest.mark.parametrize("name", ["model.onnx", "tagger.json", "tokenizer.json", "transitions.npz"])
def test_a_damaged_or_missing_file_is_named(exported, name):
    path = exported / name
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match=f"{name} cannot be read"):
        load(exported)
    path.unlink()
    with pytest.raises(ValueError, match=f"has no {name}"):
        load(exported)


@pytest.mark.parametrize("missing", ["onnx", "onnxruntime"])
def test_a_missing_extra_is_named(trained, tmp_path, monkeypatch, capsys, missing):
    for name in [name for name in sys.modules if name.startswith("hf_crf_ner.export.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, missing, None)
    assert command("export", trained, tmp_path / "new") == 1
    assert re.fullmatch(r"error: .*pip install.*onnxruntime.*\n", capsys.readouterr().err)
