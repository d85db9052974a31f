import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_crf_ner.data.document import Document
from hf_crf_ner.evaluation.bootstrap import f1_interval, paired_test
from hf_crf_ner.evaluation.calibration import expected_calibration_error, reliability_bins
from hf_crf_ner.evaluation.errors import analyse_errors, format_analysis
from hf_crf_ner.evaluation.highlight import END, highlight_terminal, mark_up, write_highlights
from hf_crf_ner.evaluation.matching import match_spans
from hf_crf_ner.model.entity import Entity

SPANS = st.sets(
    st.builds(lambda at, n, label: (at, at + n, label), st.integers(0, 9), st.integers(1, 5), st.sampled_from("AB"))
)
GOLD = Document(
    "1",
    "冷却泵漏油，风机异响，更换轴承",
    [Entity(0, 3, "设备"), Entity(3, 5, "故障"), Entity(6, 8, "设备"), Entity(8, 10, "故障")],
)
FOUND = [
    Entity(0, 3, "设备", 0.95),
    Entity(3, 5, "设备", 0.55),
    Entity(7, 8, "设备", 0.55),
    Entity(13, 15, "设备", 0.15),
]


def test_each_kind_of_error_is_told_apart():
    analysis = analyse_errors([GOLD], [FOUND], train=[Document("2", "冷却泵", [Entity(0, 3, "设备")])])
    assert analysis["errors"] == {"missed": 1, "spurious": 1, "wrong_type": 1, "wrong_boundary": 1}
    assert analysis["confusion"] == {
        "labels": ["故障", "设备"],
        "matrix": [[0, 1], [0, 1]],
        **{"wrong_boundary": [0, 1], "missed": [1, 0], "spurious": [0, 1]},
    }
    counts = {
        name: (row["support"], row["predicted"], row["correct"])
        for name, row in (analysis["by_length"] | analysis["by_familiarity"]).items()
    }
    assert counts == {"1": (0, 1, 0), "2": (3, 2, 0), "3": (1, 1, 1), "seen": (1, 1, 1), "unseen": (3, 3, 0)}
    assert analysis["calibration"]["expected_error"] == pytest.approx((0.05 + 0.55 * 2 + 0.15) / 4)
    assert json.loads(json.dumps(analysis)) == analysis
    assert ["wrong", "boundary", "风机", "(设备)", "机", "(设备)", "1"] in map(
        str.split, format_analysis(analysis).split("\n")
    )


def test_what_cannot_be_measured_is_absent():
    analysis = analyse_errors([GOLD], [GOLD.entities])
    assert analysis["calibration"] is analysis["by_familiarity"] is None
    assert "0 missed" in format_analysis(analysis)
    assert analyse_errors([], [])["f1_interval"] == [0, 0]


@given(SPANS, SPANS)
def test_every_span_has_exactly_one_outcome(wanted, found):
    matches = match_spans(wanted, found)
    assert sorted(match.gold for match in matches if match.gold) == sorted(wanted)
    assert sorted(match.predicted for match in matches if match.predicted) == sorted(found)
    for missed in (match.gold for match in matches if match.kind == "missed"):
        for spurious in (match.predicted for match in matches if match.kind == "spurious"):
            assert missed[:2] != spurious[:2]
            assert not (missed[2] == spurious[2] and missed[0] < spurious[1] and spurious[0] < missed[1])


def test_calibration_error_is_small_only_for_honest_scores():
    generator = np.random.default_rng(0)
    scores = generator.random(20_000)
    assert expected_calibration_error(scores, generator.random(20_000) < scores) < 0.015
    assert expected_calibration_error(scores, generator.random(20_000) < scores / 2) == pytest.approx(0.25, abs=0.01)
    assert [row["low"] for row in reliability_bins([0.0, 1.0], [False, True])] == [0, 0.9]
    assert expected_calibration_error([], []) == 0


def one_entity_each(right):
    gold = [Document(str(number), "水泵", [Entity(0, 2, "设备")]) for number in range(len(right))]
    return gold, [[Entity(0, 2 if is_right else 1, "设备")] for is_right in right]


def test_the_interval_of_f1_is_the_binomial_one():
    gold, predicted = one_entity_each([True] * 800 + [False] * 200)
    margin = 1.96 * (0.8 * 0.2 / 1000) ** 0.5
    assert f1_interval(gold, predicted) == pytest.approx((0.8 - margin, 0.8 + margin), abs=0.003)
    assert f1_interval(gold, predicted, seed=1) == f1_interval(gold, predicted, seed=1)


def test_the_paired_p_value_is_the_sign_test():
    gold, better = one_entity_each([True] * 9 + [False] + [True] * 90)
    _, worse = one_entity_each([False] * 9 + [True] + [True] * 90)
    result = paired_test(gold, better, worse, samples=20_000)
    assert result["difference"] == pytest.approx(0.08)
    assert result["p_value"] == pytest.approx(2 * 11 / 2**10, abs=0.004)
    assert 0 < result["interval"][0] < 0.08 < result["interval"][1]
    assert paired_test(gold, better, better) == {"difference": 0, "interval": [0, 0], "p_value": 1}


@given(SPANS)
def test_marks_cover_exactly_each_entity_even_where_they_cross(spans):
    text, entities = "abcdefghijklmn", [Entity(*span) for span in sorted(spans)]
    random.Random(0).shuffle(entities)
    stack, covered, ended, whole = [], [""] * len(entities), [], ""
    for piece in mark_up(text, entities):
        if isinstance(piece, str):
            whole += piece
            for index in stack:
                covered[index] += piece
        elif piece >= 0:
            stack.append(piece)
        elif (closed := stack.pop()) is not None and piece == END:
            ended.append(closed)
    assert (whole, stack, sorted(ended)) == (text, [], list(range(len(entities))))
    assert covered == [text[entity.start : entity.end] for entity in entities]


def test_terminal_highlights_nest_and_disarm_control_characters():
    document = Document("1", "液压泵漏油\x1b[2J\n\x9b\u202e", [Entity(0, 3, "设备\x07"), Entity(0, 5, "故障")])
    assert highlight_terminal(document) == r"[[液压泵|设备\x07]漏油|故障]\x1b[2J\n\x9b\u202e"
    coloured = highlight_terminal(document, colour=True)
    assert "液压泵\x1b[0m" in coloured
    assert "\x1b[2J" not in coloured


def test_a_failed_page_leaves_no_file(tmp_path):
    def documents():
        yield GOLD
        raise OSError("the input broke off")

    with pytest.raises(OSError, match="broke off"):
        write_highlights(documents(), tmp_path / "page.html")
    assert not list(tmp_path.iterdir())
