import json

import pytest

from hf_crf_ner.cli.main import main
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.writing import write_documents
from hf_crf_ner.model.entity import Entity

PUMP = Document("a", "冷却泵漏油", [Entity(0, 3, "设备"), Entity(3, 5, "故障")])
FAN = Document("b", "风机异响", [Entity(0, 2, "设备")])


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        if isinstance(content, str):
            (tmp_path / name).write_text(content, encoding="utf-8")
        else:
            write_documents(content, tmp_path / name)
        return str(tmp_path / name)

    return save


@pytest.fixture
def score(capsys):
    def score(*arguments):
        assert main(["score", *arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return score


def test_the_published_conlleval_report_is_reproduced(corpora, capsys):
    assert main(["score", str(corpora / "conlleval/output.txt")]) == 0
    assert capsys.readouterr().out == (corpora / "conlleval/result.txt").read_text()


def test_a_tag_file_gets_a_conlleval_report(save, capsys):
    assert (
        main(["score", save("out.txt", "New NNP B-LOC B-LOC\nYork NNP I-LOC I-LOC\n\nAnn NNP B-PER O\nran VB O O\n")])
        == 0
    )
    assert capsys.readouterr().out.splitlines() == [
        "processed 4 tokens with 2 phrases; found: 1 phrases; correct: 1.",
        "accuracy:  75.00%; precision: 100.00%; recall:  50.00%; FB1:  66.67",
        "              LOC: precision: 100.00%; recall: 100.00%; FB1: 100.00  1",
        "              PER: precision:   0.00%; recall:   0.00%; FB1:   0.00  0",
    ]


def test_c1_the_report_says_how_it_read_malformed_runs(save, score, capsys):
    both = save("both.txt", "风 B-设备 I-设备\n机 I-设备 I-设备\n")
    result = score(both)
    assert (result["f1"], result["accuracy"], result["malformed_runs"]) == (1, 0.5, {"gold": 0, "predicted": 1})
    apart = [save("gold.txt", "风 B-设备\n机 I-设备\n"), save("found.txt", "风 I-设备\n机 I-设备\n")]
    for files in ([both], apart):
        main(["score", *files])
        assert "`I I` is the same entity as `B I`" in "".join(capsys.readouterr())


@pytest.mark.parametrize("scheme", ["bio", "bioes", "bmes", "bilou"])
def test_c1_equal_spans_score_the_same_in_any_scheme(save, score, scheme):
    predicted = save(f"found.{scheme}", [PUMP, Document("b", FAN.text, [Entity(0, 1, "设备")])])
    for gold in ("gold.jsonl", "gold.bmes"):
        result = score(save(gold, [PUMP, FAN]), predicted)
        assert [result[name] for name in ("precision", "recall", "f1")] == pytest.approx([2 / 3] * 3)


def test_documents_pair_by_text_whatever_their_order_ids_and_spacing(save, score):
    spaced = Document("a", " 风机  异响", [Entity(1, 3, "设备")])
    predicted = [spaced, Document("b", "冷 却 泵 漏 油", [Entity(0, 5, "设备"), Entity(6, 9, "故障")])]
    assert score(save("gold.jsonl", [PUMP, FAN]), save("found.jsonl", predicted))["f1"] == 1


def test_copies_of_a_text_pair_by_id(save, score):
    copy = Document("c", FAN.text, [Entity(2, 4, "故障")])
    assert score(save("gold.jsonl", [FAN, copy]), save("found.jsonl", [copy, FAN]))["f1"] == 1


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        ([PUMP], "gold.jsonl, line 2 (id b): '风机异响' has no prediction"),
        ([PUMP, Document("b", "风扇异响", FAN.entities)], "found.jsonl, line 2 (id b): '风扇异响' has no gold"),
        ([PUMP, FAN, FAN], "found.jsonl, line 3 (id b): '风机异响' has no gold"),
        ([Document("a", PUMP.text, labelled=False)], "no predictions here or later"),
        ([], "has no prediction (2 in all)"),
    ],
)
def test_different_texts_are_an_error(save, capsys, predicted, message):
    assert main(["score", save("gold.jsonl", [PUMP, FAN]), save("found.jsonl", predicted)]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("answers", [[PUMP], [PUMP, FAN]])
def test_b8_unlabelled_gold_is_not_scored(save, score, answers):
    gold = save("gold.jsonl", [PUMP, Document("b", FAN.text, labelled=False)])
    result = score(gold, save("found.jsonl", answers))
    assert (result["predicted"], result["f1"]) == (2, 1)


def test_predicting_nothing_scores_zero(save, score):
    assert score(save("gold.jsonl", [FAN]), save("found.jsonl", [Document("b", FAN.text)]))["f1"] == 0


def test_types_named_differently_are_pointed_out(save, capsys):
    main(["score", save("gold.jsonl", [FAN]), save("found.jsonl", [Document("b", FAN.text, [Entity(0, 2, "DEV")])])])
    assert "['设备'], and only the predictions have ['DEV']" in capsys.readouterr().err


def test_page_train_file_and_baseline(save, score, tmp_path, capsys):
    gold = save("gold.jsonl", [PUMP, FAN])
    predicted = save("found.jsonl", [PUMP, Document("b", FAN.text, [Entity(0, 2, "设备", 0.75)])])
    baseline = save("baseline.jsonl", [PUMP, Document("b", FAN.text)])
    options = ["--train_file", save("train.bio", [FAN]), "--baseline", baseline, "--html", str(tmp_path / "r.html")]
    result = score(gold, predicted, *options)
    assert result["analysis"]["by_familiarity"]["unseen"]["support"] == 2
    assert result["analysis"]["calibration"]["expected_error"] == 0.25
    assert result["baseline"]["difference"] == pytest.approx(0.2)
    assert "冷却泵" in (tmp_path / "r.html").read_text(encoding="utf-8")
    main(["score", gold, predicted, *options])
    assert "against the baseline: +20.00" in capsys.readouterr().out


def test_the_options_of_the_gold_file_leave_our_own_predictions_alone(save, score, tmp_path):
    gold = tmp_path / "gold.jsonl"
    gold.write_text('{"text": "风机异响", "spans": [{"start": 0, "end": 1, "label": "设备"}]}', encoding="gb18030")
    ours = save("found.jsonl", [Document("b", FAN.text, [Entity(0, 2, "设备", 0.9)])])
    for predicted in (ours, str(gold)):
        assert score(str(gold), predicted, "--encoding", "gb18030", "--span_end", "inclusive")["f1"] == 1


def test_the_page_never_replaces_a_data_file(save, capsys):
    gold = save("gold.jsonl", [FAN])
    assert main(["score", "--html", gold, save("found.bio", [FAN])]) == 1
    assert "does not end in .html" in capsys.readouterr().err
