"""An exported folder gives torch's entities and scores."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from samples import CHARACTERS, DEVICES, FAULTS, TINY, TINY_ENCODER, bert_tokenizer, spans, tickets
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast

from hf_crf_ner import build_model
from hf_crf_ner.export.exporting import export_model
from hf_crf_ner.export.runtime import load
from hf_crf_ner.model.loading import load_model

DOCUMENTS = tickets(40)
LONG = "".join(document.text for document in tickets(150, seed=1))
TEXTS = ["泵", LONG[:37], LONG[:510], LONG, "", " ", "🔧PLC模块 380v50hz [SEP]龘", *(d.text for d in DOCUMENTS[:5])]
RULES = {"dictionary": {"巡检": "故障", "漏油": None}, "patterns": {r"\d+v": "设备"}}


def assert_same(found, expected):
    assert any(expected)
    for rows, wanted in zip(found, expected, strict=True):
        assert spans(rows) == spans(wanted)
        assert [row["score"] for row in rows] == pytest.approx([row["score"] for row in wanted], abs=1e-4)


def assert_exports(model, tokenizer, folder):
    torch.manual_seed(0)
    for weight in model.head.parameters():  # opinions, so that there are entities and no ties
        torch.nn.init.normal_(weight)
    model.config.score_temperature = 1.5
    export_model(model, folder)
    for options in ({}, RULES):
        assert_same(list(load(folder, **options)(TEXTS)), list(model.tagger(tokenizer, **options)(TEXTS)))


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("bert-crf", {"head": "softmax", "tokenization": "subword"}),
        ("bert-bilstm-crf", {"context_layers": ["bilstm", "attention", "cnn", "idcnn"]}),
        ("bilstm-crf", {"lstm_layers": 2, "lexicon": True, "word_vectors": True}),
        ("idcnn-crf", {"repeats": 2, "max_seq_length": 64}),
        ("idcnn-crf", {"lexicon": True, "word_vectors": True, "bigram_size": 0}),
        ("idcnn-crf", {"context_size": 32}),
        ("bilstm-crf", {"context_layers": ["cnn", "attention", "bilstm"], "head": "span"}),
        ("embedding-crf", {"lexicon": True}),
    ],
    ids=str,
)
def test_c2_every_architecture_gives_torchs_entities(backbone, tmp_path, architecture, settings):
    settings = TINY | settings
    if "lexicon" in settings:
        settings["lexicon"] = str(words := tmp_path / "words.txt")
        words.write_text("\n".join([*(f"{word} n" for word in DEVICES), *FAULTS]), encoding="utf-8")
    if "word_vectors" in settings:
        settings["word_vectors"] = str(backbone)
    model, tokenizer = build_model(architecture, DOCUMENTS, backbone if "bert" in architecture else None, **settings)
    assert_exports(model, tokenizer, tmp_path / "exported")


def unigram_tokenizer():
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", *dict.fromkeys([*CHARACTERS, *DEVICES])]
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    specials = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}
    return PreTrainedTokenizerFast(tokenizer_object=backend, **specials)


@pytest.mark.parametrize(
    ("kind", "make_tokenizer", "settings"),
    [
        ("xlm-roberta", unigram_tokenizer, {}),
        ("roberta", unigram_tokenizer, {"hidden_act": "gelu_new"}),
        ("electra", bert_tokenizer, {"embedding_size": 16}),
        ("modernbert", bert_tokenizer, {"local_attention": 16, "global_attn_every_n_layers": 2}),
        ("deberta-v2", bert_tokenizer, {"relative_attention": True, "position_buckets": 16, "pos_att_type": ["c2p"]}),
    ],
)
def test_other_transformers_export(tmp_path, kind, make_tokenizer, settings):
    tokenizer = make_tokenizer()
    settings = settings | {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    torch.manual_seed(0)
    encoder = AutoModel.from_config(AutoConfig.for_model(kind, initializer_range=0.2, **TINY_ENCODER, **settings))
    for part in (encoder, tokenizer):
        part.save_pretrained(tmp_path / kind)
    assert_exports(*build_model("bert-crf", DOCUMENTS, tmp_path / kind), tmp_path / "exported")


def test_a_model_object_is_left_as_it_was(trained, tmp_path):
    model = load_model(trained).bfloat16().train()
    export_model(model, tmp_path)
    assert model.training and model.dtype == torch.bfloat16
    assert spans(next(load(tmp_path)(["冷却泵漏油"]))) == [(0, 3, "设备"), (3, 5, "故障")]


def test_threads_can_share_a_tagger(trained, tmp_path):
    export_model(trained, tmp_path)
    texts, shared = TEXTS * 8, load(tmp_path, threads=2)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda text: next(shared([text])), texts))
    assert_same(found, list(load(tmp_path, threads=1)(texts)))
