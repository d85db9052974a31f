import json
import subprocess
import sys

import pytest

from hf_crf_ner.cli.main import main
from hf_crf_ner.data.checks import check_corpus
from hf_crf_ner.data.corpus import load_corpus
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings
from hf_crf_ner.data.writing import write_documents
from hf_crf_ner.model.entity import Entity

CLEAN = [Document(f"t{number}", f"水泵{number}号", [Entity(0, 2, "设备")]) for number in range(10)]


def document(name, text, *spans):
    return Document(name, text, [Entity(*span) for span in spans])


def check(extra=(), **splits):
    findings = Findings()
    check_corpus({"train": [*CLEAN, *extra], **splits}, findings)
    return {finding.problem: (finding.severity, finding.places) for finding in findings}


def test_clean_data_has_no_findings():
    assert check(test=[document("x", "风机", (0, 2, "设备"))]) == {}


def test_b9_conflicting_annotations_are_listed():
    found = check([document("a", "主轴轴承磨损", (0, 4, "设备")), document("b", "主轴轴承磨损", (2, 4, "设备"))])
    assert found["Conflicting labels on copies of a text"] == ("serious", ["document b and document a"])


def test_a_respaced_copy_leaks_without_conflicting():
    assert check(test=[document("x", " 水 泵3号", (1, 4, "设备"))]) == {
        "Text in test that is also in train": ("serious", ["document x and document t3"])
    }


def test_a_repeat_is_only_a_note():
    assert check(CLEAN[:1]) == {"Text repeated within a split": ("note", ["document t0 repeats document t0"])}


def test_a18_a_type_that_train_lacks_is_named():
    assert check(validation=[document("x", "漏油", (0, 2, "故障"))]) == {
        "Type that train lacks": ("serious", ["'故障', 1 in validation"]),
        "Type that validation lacks": ("note", ["'设备'"]),
    }


def test_overlaps_are_serious_only_within_a_type():
    found = check([document("a", "液压泵漏油", (0, 5, "故障"), (0, 3, "设备"), (2, 3, "设备"))])
    assert found["Entity that overlaps one of another type"] == (
        "note",
        ["document a: '液压泵漏油' as '故障' and '液压泵' as '设备'"],
    )
    assert found["Entity that overlaps one of its own type"][0] == "serious"
    assert not check([document("a", "风机电机", (0, 2, "设备"), (2, 4, "设备"))])


def test_mixed_labels_rare_types_and_near_spellings():
    found = check([document("a", "水泵", (0, 2, "Dev")), document("b", "风机", (0, 2, "ＤＥＶ "))])
    assert found["String labelled in more than one way"][1] == [
        "'水泵', 10 as '设备' and 1 as 'Dev', the last in document a"
    ]
    assert found["Type with under 10 entities in train"][1] == ["'Dev' has 1", "'ＤＥＶ ' has 1"]
    assert found["Type names that differ only in case, width or spacing"] == ("serious", ["'Dev' and 'ＤＥＶ '"])


def test_long_entities_damaged_text_and_empty_splits():
    found = check([document("a", "\ufffd" * 101, (0, 101, "设备"))], test=[document("x", "正常")])
    assert {"Entity of over 100 characters", "Text with a replacement character (U+FFFD)"} < set(found)
    assert found["Split with no entity"] == ("serious", ["test"])


def test_the_known_faults_of_weibo_are_found(corpora):
    findings = Findings()
    check_corpus(load_corpus(corpora / "weibo", findings=findings), findings)
    counts = {finding.problem.partition(",")[0]: finding.count for finding in findings}
    assert (counts["Text in test that is also in train"], counts["Illegal tag transition"]) == (40, 14)


@pytest.fixture
def files(tmp_path):
    write_documents(CLEAN, tmp_path / "train.jsonl")
    (tmp_path / "test.txt").write_text(
        "水 B-设备\n泵 I-设备\n1 O\n号 O\n\n电 I-设备\n动 I-设备\n机 I-设备\n", encoding="utf-8"
    )
    return [str(tmp_path / "test.txt"), str(tmp_path / "train.jsonl")]


def test_the_command_reports_counts_and_findings(files, tmp_path, capsys):
    assert main(["check", *files, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["splits"]["test"]["types"] == {
        "设备": {"entities": 2, "distinct": 2, "length": {"min": 2, "median": 3, "max": 3}}
    }
    illegal, leak = report["findings"]
    assert illegal["count"] == leak["count"] == 1
    assert "test.txt, line 6" in illegal["places"][0]

    assert main(["check", str(tmp_path), "--strict"]) == 1
    printed = capsys.readouterr().out
    assert all(part in printed for part in (leak["problem"], leak["places"][0], leak["advice"], "2 serious"))


@pytest.fixture
def tokenizer_check(tmp_path):
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "额", "定", "380", "##v50hz", "坏"]
    (tmp_path / "vocab.txt").write_text("\n".join(vocabulary), encoding="utf-8")
    documents = [
        document("a", "额定380v50hz", (2, 6, "电压")),
        document("b", "PLC坏", (0, 3, "设备")),
        document("c", ""),
    ]
    write_documents(documents, tmp_path / "data.jsonl")
    return ["check", str(tmp_path / "data.jsonl"), "--tokenizer", str(tmp_path)]


def test_a_tokenizer_is_checked_against_the_entities(tokenizer_check, capsys):
    assert main([*tokenizer_check, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)["tokenizer"]
    assert report["unknown_character_rate"] == 3 / 14
    assert (report["commonest_unknown"], report["misaligned_entities"]) == ({"PLC": 1}, 1)
    last = report["previews"][-1]
    assert (last["text"], last["tokens"], last["tags"]) == (["PLC", "坏"], ["[UNK]", "坏"], ["B-设备", "O"])
    assert main(tokenizer_check) == 0
    assert "PLC   [UNK]  B-设备" in capsys.readouterr().out


def test_a_missing_tokenizer_is_one_line(tokenizer_check, tmp_path, capsys):
    (tmp_path / "vocab.txt").unlink()
    assert main(tokenizer_check) == 1
    assert "no tokenizer.json or vocab.txt" in capsys.readouterr().err


def test_check_score_and_split_import_nothing_heavy(tokenizer_check, tmp_path):
    data = tokenizer_check[1]
    commands = [tokenizer_check, ["score", data, data], ["split", data, str(tmp_path / "out"), "--test", "0"]]
    script = (
        f"import sys; from hf_crf_ner.cli.main import main; assert not any(map(main, {commands!r}));"
        "assert not {'torch', 'datasets', 'transformers', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
