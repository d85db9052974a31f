import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import bert_tokenizer, document
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings
from hf_crf_ner.data.reading import read_documents
from hf_crf_ner.model.backbones import stored_tokenizer
from hf_crf_ner.model.encoding import TextEncoder
from hf_crf_ner.model.entity import Entity, separate_overlaps
from hf_crf_ner.model.scheme import Scheme
from hf_crf_ner.model.windows import Windows
from hf_crf_ner.training.examples import make_examples, paint_documents
from hf_crf_ner.training.tokenization import backbone_tokenizer

SCHEME = Scheme(["O", "B-X", "I-X", "B-Y", "I-Y"])
TOKENIZERS = {kind: backbone_tokenizer(bert_tokenizer(), kind, ["水泵"]) for kind in ("auto", "subword")}
ENCODERS = {kind: TextEncoder(tokenizer.backend_tokenizer) for kind, tokenizer in TOKENIZERS.items()}


def round_trip(text, entities, encoder):
    findings, tokens = Findings(), encoder([text])
    states = paint_documents([Document("0", text, [Entity(*entity) for entity in entities])], tokens, SCHEME, findings)
    first, last, types = SCHEME.spans(states.T)
    found = zip(tokens.starts[first], tokens.ends[last], (SCHEME.types[index] for index in types), strict=True)
    return list(found), sum(finding.count for finding in findings)


@pytest.mark.parametrize("kind", ENCODERS)
@pytest.mark.parametrize(
    ("text", "entities"),
    [
        ("  3号 风机\u3000异响", [(2, 7, "X"), (8, 10, "Y")]),
        ("甲方：张\u200b三，乙方：李四", [(3, 6, "X"), (10, 12, "X")]),
    ],
)
def test_a1_characters_with_no_token_shift_nothing(text, entities, kind):
    assert round_trip(text, entities, ENCODERS[kind]) == (entities, 0)


def test_a2_an_edge_inside_a_subword_survives_or_is_counted():
    entities = [(2, 6, "X"), (6, 10, "Y")]
    assert round_trip("额定380v50hz", entities, ENCODERS["auto"]) == (entities, 0)
    assert round_trip("额定380v50hz", entities, ENCODERS["subword"]) == ([], 2)


@pytest.mark.parametrize("text", ["更换PLC和UPS模块", "ＡＢＣ１２３", "“泵”", "水 泵\t\u3000"])
def test_a3_normalisation_finds_the_vocabulary(text):
    ids = ENCODERS["auto"]([text]).ids
    assert len(ids) == len(text) and TOKENIZERS["auto"].unk_token_id not in ids


@pytest.mark.parametrize("kind", ENCODERS)
def test_a7_special_tokens_in_a_text_are_characters(kind):
    tokenizer, text = TOKENIZERS[kind], "日志出现[SEP]字样"
    assert tokenizer.sep_token_id not in ENCODERS[kind]([text]).ids
    assert tokenizer(text)["input_ids"].count(tokenizer.sep_token_id) == 1
    assert round_trip(text, [(4, 9, "X")], ENCODERS[kind]) == ([(4, 9, "X")], 0)


@given(st.lists(st.text(max_size=20), max_size=4))
def test_the_table_gives_the_tokenizers_own_ids(texts):
    expected = [TOKENIZERS["auto"](text, add_special_tokens=False)["input_ids"] for text in texts]
    assert [len(ids) for ids in expected] == [len(text) for text in texts]
    assert ENCODERS["auto"](texts).ids.tolist() == [id for ids in expected for id in ids]


@pytest.mark.parametrize("kind", ENCODERS)
def test_a_lone_surrogate_keeps_its_place(kind):
    assert round_trip("\ud800，水泵", [(2, 4, "X")], ENCODERS[kind]) == ([(2, 4, "X")], 0)


def byte_level_encoder():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel()
    trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False)
    tokenizer.train_from_iterator(["the pump leaks"], trainer)
    return TextEncoder(tokenizer)


def test_byte_level_tokens_align_without_their_leading_space():
    entities = [(4, 8, "X"), (9, 10, "Y"), (10, 12, "X")]
    assert round_trip("the pump 漏水泵", entities, byte_level_encoder()) == (entities, 0)


@st.composite
def labelled_texts(draw):
    pieces = draw(st.lists(st.tuples(st.text("水泵a1。", min_size=1, max_size=6), st.sampled_from("XYO")), max_size=15))
    return document("".join(text if label == "O" else f"[{text}/{label}]" for text, label in pieces))


@given(labelled_texts(), st.integers(6, 20))
def test_a13_long_training_documents_lose_no_entity(sample, size):
    findings = Findings()
    examples = make_examples([sample], ENCODERS["auto"], SCHEME, size, findings)
    offsets = np.cumsum([0, *(len(example.ids) for example in examples)])
    found = [
        (offset + first, offset + last + 1, SCHEME.types[index])
        for offset, example in zip(offsets, examples, strict=False)
        for first, last, index in zip(*example.spans(SCHEME), strict=True)
    ]
    assert found == [entity[:3] for entity in sample.entities] and not list(findings)
    assert offsets[-1] == len(sample.text) and max(np.diff(offsets), default=0) <= size


def test_an_entity_longer_than_a_window_is_counted():
    findings = Findings()
    examples = make_examples([document("水[水水水水水水水水水/X][泵/Y]")], ENCODERS["auto"], SCHEME, 4, findings)
    assert [finding.count for finding in findings] == [1]
    assert np.concatenate([example.states for example in examples]).ravel().tolist() == [0, *[-1] * 9, 8]


@given(st.lists(st.integers(0, 60), max_size=6), st.integers(3, 24), st.integers(1, 200))
def test_windows_answer_for_every_token_once(lengths, max_length, batch_tokens):
    def emit(input_ids, mask):
        assert input_ids.shape[1] <= max_length and (input_ids[:, 0] == 1).all()
        assert (input_ids[np.arange(len(mask)), mask.sum(1) - 1] == 2).all()
        return input_ids[..., None].astype(np.float32)

    ids, bounds = np.arange(sum(lengths)) + 10, np.cumsum([0, *lengths])
    assert (
        Windows(emit, [1], [2], 0, max_length).emissions(ids, bounds, 1, batch_tokens).ravel().tolist() == ids.tolist()
    )


@pytest.mark.parametrize(("tokenization", "share"), [("auto", 1), ("subword", 0.997)])
def test_cluener_survives_bert_base_chinese(corpora, tokenization, share):
    if (tokenizer := stored_tokenizer("google-bert/bert-base-chinese")) is None:
        pytest.skip("bert-base-chinese is not in the cache")
    documents, findings = list(read_documents(corpora / "cluener" / "train.json")), Findings()
    scheme = Scheme(["O", *sorted({f"B-{entity.label}" for sample in documents for entity in sample.entities})])
    texts = [sample.text for sample in documents]
    tokens = TextEncoder(backbone_tokenizer(tokenizer, tokenization, texts).backend_tokenizer)(texts)
    first, last, types = scheme.spans(paint_documents(documents, tokens, scheme, findings).T)
    found = set(zip(tokens.starts[first], tokens.ends[last], (scheme.types[index] for index in types), strict=True))
    gold = {
        (offset + start, offset + end, label)
        for offset, sample in zip(tokens.text_offsets, documents, strict=False)
        for start, end, label, _ in sample.entities
    }
    nested = sum(len(separate_overlaps(sample.entities)[1]) for sample in documents)
    assert nested == 2 and found <= gold and len(found) >= share * (len(gold) - nested)
    assert len(gold) - len(found) == sum(finding.count for finding in findings)
