import json
import shutil
from dataclasses import replace

import pytest
from samples import TINY, document, spans, tickets

from hf_crf_ner.cli.main import main
from hf_crf_ner.data.reading import read_documents
from hf_crf_ner.data.rule_files import read_rules
from hf_crf_ner.data.writing import write_documents
from hf_crf_ner.model.loading import load_model
from hf_crf_ner.model.tagger import Tagger
from hf_crf_ner.training import teaching
from hf_crf_ner.training.lexicon import read_lexicon

QUICK = " ".join(f"--{name} {value}" for name, value in TINY.items()) + " --dropout 0.1 --save_strategy no"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds train.jsonl, test.jsonl and raw.txt."""
    monkeypatch.chdir(tmp_path)
    write_documents(tickets(150), "train.jsonl")
    write_documents(tickets(30, seed=1), "test.jsonl")
    (tmp_path / "raw.txt").write_text("\n".join(sample.text for sample in tickets(300, seed=2)), encoding="utf-8")

    def run(command, fails=False):
        capsys.readouterr()
        code = main(command.split())
        output = capsys.readouterr()
        assert bool(code) == fails, output.err
        return output

    return run


def test_train_scores_as_evaluate_does_and_never_overwrites_unasked(run, tmp_path):
    (tmp_path / "recipe.yaml").write_text(
        "architecture: idcnn-crf\nlearning_rate: 1e-2\nmax_steps: 999\ndilations: [1, 2]\nstrict: false\nbf16: false"
    )
    command = (
        f"train recipe.yaml --train_file train.jsonl --test_file test.jsonl --output_dir out --max_steps 25 {QUICK}"
    )
    assert "held out" in run(command).err
    results = json.loads((tmp_path / "out" / "all_results.json").read_bytes())
    assert results["test_f1"] == json.loads(run("evaluate out test.jsonl --json").out)["f1"] > 0 < results["eval_f1"]
    assert load_model("out").config.dilations == [1, 2]

    weights = (tmp_path / "out" / "model.safetensors").read_bytes()
    assert "--overwrite_output_dir" in run(command, fails=True).err
    assert (tmp_path / "out" / "model.safetensors").read_bytes() == weights

    write_documents(tickets(150, fault="现象"), "train.jsonl")  # A18: the rerun sees an edit
    run(f"{command} --overwrite_output_dir --max_steps 1")
    assert load_model("out").head.scheme.types == ["现象", "设备"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --output_dir out", "--train_file"),
        ("train --train_file train.jsonl", "--output_dir"),
        ("train --train_file missing.jsonl --output_dir out", "missing.jsonl"),
        ("train --train_file raw.txt --output_dir out", "no labels"),
        ("train --dataset_name resumee --output_dir out", "resume"),
        ("train --train_file train.jsonl --output_dir out --model_name_or_path nobody/nothing", "Check the name"),
        ("train --train_file train.jsonl --output_dir out --learning_rate fast", "--learning_rate"),
        ("train --train_file train.jsonl --output_dir out --architecture idcnn-crf --entity_swap 2", "a share"),
        ("train train.jsonl", "not YAML or JSON"),
        ("predict . raw.txt", "no config.json"),
        ("predict MODEL raw.txt -o raw.txt", "is the input"),
        ("predict MODEL raw.txt --threshold 50", "from 0 to 1"),
        ("predict BACKBONE raw.txt", "not a tagger"),
        ("evaluate MODEL raw.txt", "no labels"),
    ],
)
def test_bad_input_gives_one_line(run, trained, backbone, command, message):
    last = run(command.replace("MODEL", str(trained)).replace("BACKBONE", str(backbone)), fails=True).err.splitlines()[
        -1
    ]
    assert last.startswith("error: ") and message in last and "traceback" not in last


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", lambda content: content[:1000], "weights of model are damaged"),
        ("config.json", lambda content: content[:100], "config.json is damaged"),
        ("config.json", lambda content: content.replace(b'"format_version": 1', b'"format_version": 99'), "upgrade"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(run, trained, tmp_path, name, change, message):
    path = shutil.copytree(trained, tmp_path / "model") / name
    path.write_bytes(change(path.read_bytes()))
    assert message in run("predict model raw.txt", fails=True).err


def test_predict_keeps_ids_and_blank_lines(run, trained, tmp_path):
    (tmp_path / "few.txt").write_text("水泵异响\n\n巡检正常。\n", encoding="utf-8")
    records = [json.loads(line) for line in run(f"predict {trained} few.txt").out.splitlines()]
    assert [(record["id"], len(record["entities"])) for record in records] == [("1", 2), ("2", 0), ("3", 0)]
    assert 0.5 < records[0]["entities"][0]["score"] <= 1
    assert "设备" in run(f"predict {trained} few.txt --highlight").out


def test_predict_writes_what_score_reads(run, trained):
    expected = json.loads(run(f"evaluate {trained} test.jsonl --json --threshold 0.999").out)["f1"]
    run(f"predict {trained} test.jsonl -o pairs.txt --output_format conlleval --threshold 0.999")
    run(f"predict {trained} test.jsonl -o predicted.jsonl --threshold 0.999")
    for files in ("pairs.txt", "test.jsonl predicted.jsonl"):
        assert json.loads(run(f"score {files} --json").out)["f1"] == expected


def test_pre_annotation_puts_the_least_certain_first(run, trained, tmp_path):
    (tmp_path / "few.txt").write_text("水泵异响\n泵风过液漏主热\n巡检正常。风机漏油\n", encoding="utf-8")
    run(f"predict {trained} few.txt -o tasks.json --output_format label_studio --least_certain_first")
    tasks = json.loads((tmp_path / "tasks.json").read_bytes())
    assert len(tasks) == 3 and tasks[0]["data"]["text"] == "泵风过液漏主热" and "predictions" in tasks[0]


@pytest.mark.parametrize(("error", "message"), [(MemoryError(), "out of memory"), (KeyboardInterrupt(), "")])
def test_an_interrupted_prediction_leaves_the_earlier_output(run, trained, tmp_path, monkeypatch, error, message):
    def stop(*_):
        raise error

    (tmp_path / "out.jsonl").write_text("earlier")
    files = sorted(tmp_path.iterdir())
    monkeypatch.setattr(Tagger, "decode", stop)
    assert message in run(f"predict {trained} raw.txt -o out.jsonl", fails=True).err
    assert (tmp_path / "out.jsonl").read_text() == "earlier" and sorted(tmp_path.iterdir()) == files


@pytest.mark.parametrize(
    "text",
    [
        "冷却泵\t设备\n水 泵\t设备\tforbid\n巡检\tforbid\n",
        "\ufeff我的词典,,\r\nword,Type,\r\n冷却泵,设备,\r\n\r\n水 泵,设备,FORBID\r\n巡检,,forbid\r\n",
        "冷却泵 设备\n水 泵  设备 forbid\n巡检 forbid",
        "id;类型;词语;note\n1;设备;冷却泵;新\n2;设备;水 泵;forbid\n3;;巡检;forbid",
        "冷却泵，设备\n水 泵，设备，forbid\n巡检，forbid",
    ],
)
def test_dictionaries_read_alike_however_they_were_saved(text, tmp_path):
    (tmp_path / "words").write_bytes(text.encode())
    assert read_rules(tmp_path / "words") == {"冷却泵": "设备", "水 泵": {"forbid": ["设备"]}, "巡检": None}


def test_a_dictionary_alone_gives_a_first_model(run, tmp_path):
    (tmp_path / "words.tsv").write_text(
        "冷却泵\t设备\n泵\t设备\n水泵\t设备\n液压泵\t设备\n风机\t设备\n异响\t故障\n", encoding="utf-8"
    )
    (tmp_path / "patterns.tsv").write_text("漏油|过热\t故障\n", encoding="utf-8")
    run("label raw.txt --dictionary words.tsv --patterns patterns.tsv -o partial.jsonl")
    first = next(sample for sample in read_documents("partial.jsonl") if sample.text.startswith("冷却泵漏油，"))
    assert spans(first.entities) == [(0, 3, "设备"), (3, 5, "故障")] and first.unknown == [(5, 10)]
    run(f"train --architecture idcnn-crf --train_file partial.jsonl --output_dir out --max_steps 80 {QUICK}")
    assert json.loads(run("evaluate out test.jsonl --json").out)["f1"] > 0.6
    assert "故障" in run("predict out raw.txt --dictionary words.tsv --highlight").out


def test_audit_puts_planted_mistakes_first(run):
    documents = tickets(200)
    documents[5] = replace(document("今日巡检发现水泵[异响/故障]。。"), id="deleted")
    documents[9] = replace(document("[冷却泵/故障][漏油/故障]，已处理"), id="retyped")
    write_documents(documents, "noisy.jsonl")
    suspects = json.loads(run("audit noisy.jsonl --folds 2 --top 2 --json --max_steps 60").out)
    assert {suspect["id"]: (len(suspect["gold"]), suspect["suggested"]) for suspect in suspects} == {
        "deleted": (0, [{"start": 6, "end": 8, "label": "设备"}]),
        "retyped": (1, [{"start": 0, "end": 3, "label": "设备"}]),
    }
    assert "发现[水泵 设备]异响" in run("audit noisy.jsonl --folds 2 --max_steps 60").out


def test_a_student_learns_from_raw_text_and_the_teacher_runs_once(run, trained, backbone, monkeypatch):
    command = f"distill {trained} raw.txt --test_file test.jsonl --teacher_cache cache {QUICK}"
    table = run(f"{command} --output_dir student --max_steps 100").out
    assert "teacher" in table and "student" in table
    assert json.loads(run("evaluate student test.jsonl --json").out)["f1"] > 0.9
    monkeypatch.setattr(teaching, "_draw_spans", lambda *_: pytest.fail("the teacher ran again"))
    subwords = f"--architecture bert-crf --model_name_or_path {backbone} --tokenization subword --learning_rate 2e-3"
    run(f"{command} --output_dir other {subwords} --max_steps 100")
    assert json.loads(run("evaluate other test.jsonl --json").out)["f1"] > 0.8


def test_a_few_labelled_texts_do_not_choose_a_students_epoch(run, trained):
    write_documents(tickets(3, seed=3, device="甲", fault="乙"), "few.jsonl")  # on which every epoch scores 0
    run(f"distill {trained} raw.txt --validation_file few.jsonl {QUICK} --output_dir student --max_steps 100")
    assert json.loads(run("evaluate student test.jsonl --json").out)["f1"] > 0.9


def test_compare_trains_and_loads(run, trained, tmp_path):
    data = "--train_file train.jsonl --test_file test.jsonl --output_dir out"
    best, worst = json.loads(run(f"compare embedding-crf {trained} {data} --max_steps 1 --json").out)
    assert (best["name"], best["p_value"], best["training_seconds"]) == (str(trained), None, None)
    assert worst["p_value"] < 0.05 and worst["f1_interval"][0] <= worst["f1"] <= worst["f1_interval"][1] < best["f1"]
    assert worst["peak_megabytes"] > worst["size_megabytes"] > 0 and worst["training_seconds"] > 0
    assert "embedding-crf" in (tmp_path / "out" / "comparison.svg").read_text()


def test_no_rule_is_taken_for_a_header_or_misread(tmp_path):
    (path := tmp_path / "words").write_text("风机\t设备\n名称\t类型\n", encoding="utf-8")
    assert read_rules(path) == {"风机": "设备", "名称": "类型"}
    path.write_text("风机 100 设备\n", encoding="utf-8")
    with pytest.raises(ValueError, match="a count"):
        read_rules(path)


@pytest.mark.parametrize("separator", ["\t", " ", ",", "，"])
def test_lexicons_read_alike_however_they_were_saved(separator, tmp_path):
    (tmp_path / "words").write_text("风机|30|n\n异响|v\n\n水泵|7\n漏油".replace("|", separator), encoding="utf-8")
    assert read_lexicon(str(tmp_path / "words")) == {
        "风机": (30, "n"),
        "异响": (1, "v"),
        "水泵": (7, ""),
        "漏油": (1, ""),
    }


def test_resuming_another_run_replaces_no_model(run, trained):
    shutil.copytree(trained, "out")
    assert (
        "already holds"
        in run("train --train_file train.jsonl --output_dir out --resume_from_checkpoint other", True).err
    )
