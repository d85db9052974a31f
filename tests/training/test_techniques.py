import itertools
import math
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import TINY, document, spans, tickets, train

from hf_crf_ner import build_model
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.model.configuration_crf_ner import BertCrfConfig
from hf_crf_ner.model.decoding import Decoded
from hf_crf_ner.model.loading import load_model
from hf_crf_ner.model.modeling_crf_ner import text_encoder
from hf_crf_ner.training.arguments import Techniques, recipe_arguments
from hf_crf_ner.training.augmentation import EntitySwapper, oversample
from hf_crf_ner.training.batching import Collator, Epochs
from hf_crf_ner.training.examples import make_examples
from hf_crf_ner.training.teaching import draw_paths

DOCUMENTS = [document("[水泵/设备]正常")] * 7 + [document("[冷却泵/设备]，[风机/设备][异响/故障]")]
MODEL, TOKENIZER = build_model("idcnn-crf", DOCUMENTS, **TINY)
SCHEME, ENCODER = MODEL.head.scheme, text_encoder(TOKENIZER)
EXAMPLES = make_examples(DOCUMENTS, ENCODER, SCHEME, 100, Findings())


def mentions(example):
    return [
        (TOKENIZER.decode(example.ids[a : b + 1]), SCHEME.types[t])
        for a, b, t in zip(*example.spans(SCHEME), strict=True)
    ]


def test_oversampling_repeats_rare_types():
    assert Counter(len(example.ids) for example in oversample(EXAMPLES, SCHEME, 0.5)) == {4: 7, 8: 3}


def test_class_weights_multiply_the_loss_of_a_rare_type_that_is_nearly_learnt():
    def loss(**techniques):
        batch = Collator(EXAMPLES, ENCODER, SCHEME, 0, Techniques(**techniques))(
            make_examples([document("[响/故障]")], ENCODER, SCHEME, 9, Findings())
        )
        emissions = batch["supervision"].clamp(min=-12)
        return MODEL.head.loss(
            emissions, batch["supervision"], torch.tensor([[0, 1, 0]]).bool(), batch.get("costs")
        ).item()

    assert loss(class_weighting=1) == pytest.approx(9 * loss(), rel=1e-2)
    assert loss(recall_margin=1) == pytest.approx((1 + math.e) / 2 * loss(), rel=1e-2)


def test_swapped_entities_keep_their_type_and_context():
    swapped = EntitySwapper(EXAMPLES, SCHEME, 100)(1.0, np.random.default_rng(0))
    known = {mention for example in EXAMPLES for mention in mentions(example)}
    assert list(map(mentions, swapped)) != list(map(mentions, EXAMPLES))
    for before, after in zip(EXAMPLES, swapped, strict=True):
        assert set(mentions(after)) <= known and after.spans(SCHEME).type.tolist() == before.spans(SCHEME).type.tolist()
        assert after.ids[after.states[:, 0] == 0].tolist() == before.ids[before.states[:, 0] == 0].tolist()


@given(st.integers(1, 9), st.integers(0, 50))
def test_an_epoch_holds_every_example_once(step_size, epoch):
    epochs = Epochs([lambda: EXAMPLES], SCHEME, 100, step_size, Techniques(), seed=1)
    epochs.begin(epoch)
    examples = [epochs[index] for index in range(len(epochs))]
    assert len(epochs) % step_size == 0 and sorted(id(e) for e in examples if len(e.ids)) == sorted(map(id, EXAMPLES))


@pytest.mark.parametrize("header", ["", "3 4\r\n"])
def test_vectors_from_a_file_travel_with_the_model(header, tmp_path):
    (tmp_path / "vectors.txt").write_text(
        f"{header}泵 1 2 3 4 \r\n水泵 0 0 0 0\r\n阀 -2 -4 -6 -8\r\n", encoding="utf-8"
    )
    model, _ = build_model("bilstm-crf", DOCUMENTS, vectors=str(tmp_path / "vectors.txt"))
    train(model, DOCUMENTS, tmp_path / "model", max_steps=3, freeze_embedder=True).save_model()
    loaded = load_model(tmp_path / "model")
    pump, valve = loaded.get_input_embeddings().weight[loaded.tokenizer.convert_tokens_to_ids(["泵", "阀"])]
    torch.testing.assert_close(pump / pump[0], torch.tensor([1.0, 2, 3, 4]))
    torch.testing.assert_close(valve, -2 * pump)


def test_a_broken_vector_is_named(tmp_path):
    (tmp_path / "vectors.txt").write_text("泵 1 2\n水 1\n", encoding="utf-8")
    with pytest.raises(InputError, match="line 2: expected a token and 2 numbers"):
        build_model("bilstm-crf", DOCUMENTS, vectors=str(tmp_path / "vectors.txt"))


def test_vectors_from_a_transformer_bring_its_characters(backbone):
    model, tokenizer = build_model("idcnn-crf", DOCUMENTS, vectors=str(backbone), embedding_size=8)
    assert "肝" in tokenizer.get_vocab() and model.get_input_embeddings().weight.shape == (len(tokenizer), 8)


def test_a_lexicon_finds_words_that_training_never_saw(tmp_path):
    words = [chr(0x5000 + 2 * index) + chr(0x5001 + 2 * index) for index in range(400)]
    (tmp_path / "words.txt").write_text("\n".join(words[::2]), encoding="utf-8")
    documents = [
        document(f"{b}[{a}/X]" if index % 2 else f"[{a}/X]{b}")
        for index, (a, b) in enumerate(zip(words[:300:2], words[1:300:2], strict=True))
    ]
    model, _ = build_model("idcnn-crf", documents, lexicon=str(tmp_path / "words.txt"), token_dropout=0.6, **TINY)
    train(model, documents, tmp_path / "model", entity_swap=0).save_model()
    (tmp_path / "words.txt").unlink()
    tag = load_model(tmp_path / "model").pipeline()
    assert list(map(spans, tag([words[398] + words[399], words[397] + words[396]]))) == [[(0, 2, "X")], [(2, 4, "X")]]


def test_english_gets_a_vocabulary_of_words(tmp_path):
    documents = [document("[Ada Lovelace/PER] lives in [St. Ives/LOC]."), document("In [Bath/LOC], ask [Ada/PER].")]
    model, tokenizer = build_model("bilstm-crf", documents, dropout=0.0, **TINY)
    train(model, documents * 8, tmp_path)
    assert tokenizer.tokenize("Ada lives") == ["Ada", "lives"]
    assert [row["word"] for row in model.pipeline()("Ada  Lovelace lives in St. Ives.")] == [
        "Ada  Lovelace",
        "St. Ives",
    ]


@pytest.mark.parametrize("scale", [1, 300])
def test_draws_follow_the_teachers_distribution(scale):
    emissions = np.random.default_rng(0).normal(size=(5, 1, 9)).astype("f")
    emissions[0, 0, 0] = -scale
    decoded = Decoded(SCHEME, MODEL.head.transitions(), emissions, np.array([0, 2, 5]))
    paths = draw_paths(decoded, 20_000, np.random.default_rng(1))
    for position, before, after in itertools.product((1, 3, 4), range(9), range(9)):
        chance = decoded.posterior.along(np.where(np.arange(5) < position, before, after))[1][position - 1]
        share = ((paths[:, position - 1] == before) & (paths[:, position] == after)).mean()
        assert share == (pytest.approx(chance, abs=0.012) if chance else 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"architecture": "lstm"}, "among bert-crf"),
        ({"train": [Document("0", "水泵")]}, "has no entity"),
        ({"hidden": 3}, "no option 'hidden'"),
        ({"kernel_size": 2}, "odd kernel_size"),
        ({"context_layers": ["rnn"]}, "context_layers among"),
    ],
)
def test_bad_models_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        build_model(**{"architecture": "idcnn-crf", "train": tickets(3)} | options)


def test_adversarial_passes_begin_when_asked(tmp_path):
    model, passes = build_model("bilstm-crf", DOCUMENTS, **TINY)[0], []
    model.register_forward_hook(lambda *_: passes.append(1))
    train(model, DOCUMENTS, tmp_path, max_steps=8, fgm_start=0.75)
    assert len(passes) == 8 + 2


@pytest.mark.parametrize(
    ("width", "layer", "native", "chosen", "expected"),
    [
        (768, "cnn", True, {}, True),
        (768, "bilstm", False, {}, False),
        (32, "cnn", True, {}, False),
        (32, "bilstm", True, {}, True),
        (768, "bilstm", True, {"bf16": False}, False),
    ],
)
def test_bf16_is_the_default_only_where_it_is_faster(width, layer, native, chosen, expected, monkeypatch):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    config = BertCrfConfig(encoder_config={"model_type": "bert", "hidden_size": width}, context_layers=[layer])
    assert recipe_arguments(SimpleNamespace(config=config, is_trained=False), 10, True, chosen).bf16 == expected
