import numpy as np
import pytest
import torch
from samples import TINY, document, spans, tickets, train
from transformers import AutoModel, AutoTokenizer

from hf_crf_ner import build_model
from hf_crf_ner.data.findings import InputError
from hf_crf_ner.model.loading import load_model
from hf_crf_ner.training import word_vectors
from hf_crf_ner.training.word_vectors import read_word_vectors


@pytest.mark.parametrize("architecture", ["idcnn-crf", "embedding-crf"])
def test_a_vector_tells_the_type_of_a_word_that_training_never_saw(architecture, tmp_path):
    words = [chr(0x5000 + 2 * index) + chr(0x5001 + 2 * index) for index in range(400)]
    vectors = np.random.default_rng(0).normal(size=(400, 6))
    vectors[:, 0] += np.tile([4, -4], 200)
    rows = (" ".join([word, *map(str, vector)]) for word, vector in zip(words, vectors, strict=True))
    (path := tmp_path / "vectors.txt").write_text("\n".join(rows), encoding="utf-8")
    documents = [document(f"[{word}/{'XY'[index % 2]}]") for index, word in enumerate(words[:300])]
    model, _ = build_model(architecture, documents, word_vectors=str(path), token_dropout=0.6, **TINY)
    train(model, documents, tmp_path / "model", entity_swap=0).save_model()
    path.unlink()
    found = load_model(tmp_path / "model").pipeline()(words[-20:])
    assert list(map(spans, found)) == [[(0, 2, "X")], [(0, 2, "Y")]] * 10


def test_a_file_gives_vectors_to_the_first_listed_words_only(tmp_path, monkeypatch):
    monkeypatch.setattr(word_vectors, "MAX_WORDS", 2)
    (path := tmp_path / "vectors.txt").write_text("泵 0 1\n风机 1 2\n水泵 3 4\n电机 5 6\n主轴 7 8\n", encoding="utf-8")
    assert list(read_word_vectors(str(path), None)) == ["风机", "水泵"]
    assert list(read_word_vectors(str(path), ["主轴", "电机", "水泵", "泵"])) == ["水泵", "电机"]


def test_a_transformer_reads_each_word_alone_and_only_once(backbone, monkeypatch):
    found = read_word_vectors(str(backbone), ["冷却泵", "泵", "风机"])
    assert found.keys() == {"冷却泵", "风机"}
    tokenizer, model = AutoTokenizer.from_pretrained(backbone), AutoModel.from_pretrained(backbone)
    for word, vector in found.items():
        states = model(**tokenizer(word, return_tensors="pt"), output_hidden_states=True).hidden_states[1]
        torch.testing.assert_close(torch.from_numpy(vector).float(), states[0, 1:-1].mean(0), atol=0.03, rtol=0.03)
    monkeypatch.setattr(word_vectors, "_mean_states", lambda *_: pytest.fail("the words were read again"))
    np.testing.assert_equal(read_word_vectors(str(backbone), ["冷却泵", "泵", "风机"]), found)


def test_word_vectors_that_cannot_serve_are_named(backbone, trained, tmp_path):
    (words := tmp_path / "words.txt").write_text("水泵\n", encoding="utf-8")
    (other := tmp_path / "vectors.txt").write_text("pump 1 2\n", encoding="utf-8")
    for source, lexicon, message in [
        (backbone, None, "needs a --lexicon"),
        (other, str(words), "a vector for no word"),
        (trained, str(words), "has no transformer"),
    ]:
        with pytest.raises(InputError, match=message):
            build_model("bilstm-crf", tickets(5), word_vectors=str(source), lexicon=lexicon)
