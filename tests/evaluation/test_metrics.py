import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.tagged import decode_tags
from hf_crf_ner.data.terminal import display_width
from hf_crf_ner.evaluation.metrics import format_scores, score_documents
from hf_crf_ner.model.entity import Entity

TAGS = st.sampled_from(["O", "O", *(f"{role}-{label}" for role in "BIES" for label in ("设备", "PER.NAM"))])
SENTENCES = st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=12), min_size=1, max_size=5)


def sides(sentences):
    return ([[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1))


@given(SENTENCES)
def test_scores_agree_with_seqeval(sentences):
    from seqeval.metrics import classification_report

    wanted, found = sides(sentences)
    gold = [Document("", "字" * len(tags), decode_tags(tags).entities) for tags in wanted]
    scores = score_documents(gold, [decode_tags(tags).entities for tags in found])
    if not scores["types"]:
        assert scores["f1"] == 0
        return
    expected = classification_report(wanted, found, output_dict=True, zero_division=0)
    for label, ours in [*scores["types"].items(), ("micro avg", scores)]:
        theirs = [expected[label][name] for name in ("precision", "recall", "f1-score", "support")]
        assert [ours[name] for name in ("precision", "recall", "f1", "support")] == pytest.approx(theirs)


def test_a12_gold_is_never_truncated():
    gold = [Document("1", "字" * 605, [Entity(0, 2, "设备"), Entity(600, 603, "设备")])]
    scores = score_documents(gold, [[Entity(0, 2, "设备", 0.9)]])
    assert (scores["support"], scores["recall"], scores["precision"]) == (2, 0.5, 1.0)
    assert scores["accuracy"] == pytest.approx(602 / 605)
    assert json.loads(json.dumps(scores)) == scores


def test_b15_nested_gold_counts_whole():
    gold = [Document("1", "液压泵漏油", [Entity(0, 5, "故障"), Entity(0, 3, "设备")])]
    scores = score_documents(gold, [[Entity(0, 5, "故障")]])
    assert (scores["support"], scores["correct"], scores["accuracy"]) == (2, 1, 0.4)
    assert scores["types"]["故障"]["accuracy"] == scores["types"]["故障"]["f1"] == 1
    assert scores["types"]["设备"]["recall"] == 0


def test_a_prediction_in_an_unknown_region_counts_neither_way():
    gold = [Document("1", "水泵风机电机异响", [Entity(0, 2, "设备")], unknown=[(0, 3), (3, 5)])]
    found = [Entity(0, 2, "设备"), Entity(2, 4, "设备"), Entity(4, 6, "设备")]  # gold; unknown; partly known
    scores = score_documents(gold, [found])
    assert (scores["predicted"], scores["correct"], scores["accuracy"]) == (2, 1, 4 / 5)


def test_a_repeated_prediction_earns_nothing():
    gold = [Document("1", "水泵", [Entity(0, 2, "设备")])]
    assert score_documents(gold, [[Entity(0, 2, "设备")] * 2])["correct"] == 1


def test_predictions_must_cover_every_document():
    with pytest.raises(ValueError, match="2 documents, got 1"):
        score_documents([Document("1", "a"), Document("2", "b")], [[]])


def test_a17_the_table_is_aligned_whatever_the_type_names():
    entities = [Entity(at, at + 1, label) for at, label in enumerate(["甲方-名称", "故障 原因", "B-超", "a\x1b[2J"])]
    table = format_scores(score_documents([Document("1", "一二三四", entities)], [entities]))
    assert len({display_width(line) for line in table.splitlines()[:-1]}) == 1
    assert all(name in table for name in ("甲方-名称", "故障 原因", "B-超", r"a\x1b[2J"))


def test_the_evaluate_metric_answers_as_seqeval_does(tmp_path):
    from hf_crf_ner.evaluation.evaluate_metric import EntityF1

    metric = EntityF1(cache_dir=str(tmp_path))
    metric.add_batch(
        references=[["B-设备", "M-设备", "E-设备", "O"]], predictions=[["B-设备", "I-设备", "E-设备", "O"]]
    )
    result = metric.compute(references=[["B-故障", "I-故障"]], predictions=[["B-故障", "O"]])
    assert result == {
        "设备": {"precision": 1, "recall": 1, "f1": 1, "number": 1},
        "故障": {"precision": 0, "recall": 0, "f1": 0, "number": 1},
        **{"overall_precision": 0.5, "overall_recall": 0.5, "overall_f1": 0.5, "overall_accuracy": 5 / 6},
    }
    with pytest.raises(ValueError, match="expected 2 predicted tags, got 1"):
        metric.compute(references=[["O", "O"]], predictions=[["O"]])
