import itertools
import json
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from samples import TINY, document, spans, tickets, train

from hf_crf_ner import build_model
from hf_crf_ner.model.decoding import Decoded
from hf_crf_ner.model.kernels import Transitions
from hf_crf_ner.model.loading import load_model
from hf_crf_ner.model.matching import Matcher
from hf_crf_ner.model.scheme import Scheme
from hf_crf_ner.model.tags import legal_moves, parse_tags


@pytest.fixture(scope="module")
def model(trained):
    return load_model(trained)


@pytest.fixture(scope="module")
def tag(model):
    return model.pipeline()


def stock(model):
    return transformers.pipeline("ner", model=model, tokenizer=model.tokenizer, aggregation_strategy="simple")


@pytest.mark.parametrize("tokenization", ["character", "subword"])
def test_a13_entities_at_window_edges(backbone, tokenization, tmp_path):
    """The backbone's positions mean nothing here, so the convolution after it decides."""
    documents = [*tickets(100), document("巡检正常。" * 120 + "[冷却泵/设备][漏油/故障]")]
    model, _ = build_model("bert-crf", documents, backbone, tokenization=tokenization, context_layers=["cnn"])
    model.embedder.embeddings.position_embeddings.requires_grad_(False).weight.zero_()
    train(model, documents, tmp_path, learning_rate=2e-3, per_device_train_batch_size=8)
    for before in (600, 508, 509, 460, 1500):
        text = ("巡检正常。" * 300)[-before:] + "冷却泵漏油" + "巡检正常。" * 40 * (before != 600)
        assert spans(model.pipeline()(text)) == [(before, before + 3, "设备"), (before + 3, before + 5, "故障")]
    assert {row["entity_group"] for row in model.pipeline()("日志出现[SEP]字样，水泵")} <= {"设备", "故障"}


def test_a14_words_are_cut_from_the_text(tag):
    assert [row["word"] for row in tag("更换PLC模块和ＰＬＣ模块")] == ["PLC模块", "ＰＬＣ模块"]


def test_a15_neighbours_stay_apart(tmp_path):
    documents = [document(marked) for marked in ("[肝/部位][脾/部位]", "[水泵/设备][风机/设备]")]
    model, _ = build_model("bilstm-crf", documents, dropout=0.0, **TINY)
    train(model, documents * 8, tmp_path, entity_swap=0)
    for tag, sample in itertools.product((model.pipeline(), stock(model)), documents):
        assert spans(tag(sample.text)) == spans(sample.entities)


def test_a16_threads_and_json(tag):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: json.dumps(tag(["", "\u3000", "水泵异响"])), range(64)))
    assert [[spans(rows) for rows in json.loads(result)] for result in results] == [
        [[], [], [(0, 2, "设备"), (2, 4, "故障")]]
    ] * 64


@pytest.mark.parametrize("head", ["crf", "softmax"])
def test_a6_the_stock_pipeline_agrees_even_with_untrained_weights(head):
    model, _ = build_model("idcnn-crf", tickets(20), head=head, **TINY)
    texts = [sample.text for sample in tickets(20, seed=1)]
    ours = list(map(spans, model.pipeline()(texts)))
    assert any(ours) and ours == list(map(spans, stock(model)(texts)))


@given(st.text("水泵异响 \u3000\n", max_size=12))
def test_no_entity_has_white_space_at_an_edge(tag, text):
    assert all(row["word"] == row["word"].strip() != "" for row in tag(text))


def test_inputs_of_every_kind(tag):
    assert tag("") == tag([]) == []
    assert list(tag(text for text in ["水泵异响"])) == tag(("水泵异响",)) == tag(np.array(["水泵异响"]), batch_size=4)
    with pytest.raises(ValueError, match="string, got NoneType"):
        tag(["水泵", None])
    with pytest.raises(ValueError, match="limit is 20,000,000"):
        tag("水" * 20_000_001)


def test_rows_for_each_token(tag):
    rows = tag("发现水泵", aggregation_strategy="none")
    assert [(row["entity"], row["index"], row["word"]) for row in rows] == [("B-设备", 3, "水"), ("I-设备", 4, "泵")]
    assert len(tag("发现水泵", aggregation_strategy="none", ignore_labels=[])) == 4


def test_a_threshold_drops_the_doubtful(tag):
    rows = tag("水泵异响，电风过油")
    middle = sorted(row["score"] for row in rows)[1]
    assert tag("水泵异响，电风过油", threshold=middle) == [row for row in rows if row["score"] >= middle] != rows


@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([1.0, 2.5]), st.sampled_from([2, 500]))
def test_scores_are_exact_posteriors(seed, nested, temperature, scale):
    scheme, random = Scheme(["O", "B-X", "I-X", "B-Y", "I-Y"], nested), np.random.default_rng(seed)
    legal = legal_moves(parse_tags(scheme.states))
    weights = Transitions(*(np.where(ok, random.normal(size=np.shape(ok)), -np.inf).astype("f") for ok in legal))
    emissions = (random.normal(size=(4, scheme.chains, len(scheme.states))) * scale).astype("f")
    decoded = Decoded(scheme, weights, emissions.copy(), np.array([0, 0, 4]), temperature)

    paths = np.array(list(itertools.product(range(len(scheme.states)), repeat=4)))
    moves = weights.start[paths[:, 0]] + weights.between[paths[:, :-1], paths[:, 1:]].sum(1) + weights.end[paths[:, -1]]
    totals = (emissions.astype(float)[np.arange(4), :, paths].sum(1) + moves[:, None]).T / temperature
    chances = np.exp(totals - np.logaddexp.reduce(totals, 1, keepdims=True))
    best = paths[chances.argmax(1)]
    assert decoded.path.tolist() == best.ravel().tolist()
    assert decoded.log_certainty(np.array([0, 0, 4])) == pytest.approx([0, np.log(chances.max(1)).sum()], abs=1e-3)
    for first, last, chain, score in zip(
        *decoded.spans[:2], scheme.chain_of[decoded.spans.type], decoded.scores(), strict=True
    ):
        holds = (paths[:, first : last + 1] == best[chain, first : last + 1]).all(1)
        assert math.isclose(score, chances[chain, holds].sum(), abs_tol=1e-3 if scale > 2 else 1e-5)


def test_c3_a_dictionary_forces_and_the_rest_is_the_best_path(tag):
    rows = tag("巡检发现水泵异响", dictionary={"巡检": "设备"})
    assert spans(rows) == [(0, 2, "设备"), (4, 6, "设备"), (6, 8, "故障")] and rows[0]["score"] == pytest.approx(1)
    assert (0, 3, "故障") in spans(tag("冷却泵漏油", dictionary={"冷却泵": "故障"}))
    assert (2, 6, "设备") in spans(tag("发现A-17 异响", patterns={r"[A-Z]-\d+ ?": "设备"}))


def test_rules_forbid_and_the_longest_wins(tag):
    assert [row["word"] for row in tag("水泵异响", dictionary={"水泵": None})] == ["异响"]
    assert spans(tag("水泵异响", dictionary={"水泵异响": {"forbid": "故障"}}))[0] == (0, 2, "设备")
    assert spans(tag("水泵异响", dictionary={"水泵异响": None, "水泵": "设备"})) == []
    assert spans(tag("水泵异响", dictionary={"泵": None, "水泵异响": "故障", "水泵": "设备"})) == [(0, 4, "故障")]
    assert spans(tag("水泵", dictionary={"水泵": "故障"}, patterns={"水.": "设备"})) == [(0, 2, "故障")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dictionary": {"泵": "人名"}}, "the model has"),
        ({"patterns": {"(": "设备"}}, "not a regular"),
        ({"dictionary": ["泵"]}, "map each"),
    ],
)
def test_bad_rules_are_named(tag, options, message):
    with pytest.raises(ValueError, match=message):
        tag("水泵", **options)


@given(st.lists(st.text("水泵a1", min_size=1, max_size=3), unique=True), st.lists(st.text("水泵a1", max_size=8)))
def test_phrases_match_as_a_plain_search_does(model, phrases, texts):
    def splits_a_run(text, at):
        return 0 < at < len(text) and text[at - 1] == text[at] and text[at].isascii()

    offsets = np.cumsum([0, *map(len, texts)])
    expected = {
        (offset + at, offset + at + len(phrase), index)
        for offset, text in zip(offsets, texts, strict=False)
        for index, phrase in enumerate(phrases)
        for at in range(len(text))
        if text.startswith(phrase, at) and not splits_a_run(text, at) and not splits_a_run(text, at + len(phrase))
    }
    codes = np.array([ord(character) for character in "".join(texts)], np.uint32)
    assert sorted(map(tuple, Matcher(phrases, [])(texts, codes, offsets).T)) == sorted(expected)


def test_a_phrase_with_spaces_around_it_gives_an_entity_without_them(trained):
    rows = load_model(trained).pipeline(dictionary={" 甲乙 ": "设备"})("今日 甲乙 正常")
    assert [row["word"] for row in rows] == ["甲乙"]
