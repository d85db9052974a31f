import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_crf_ner.cli.main import main
from hf_crf_ner.data.corpus import load_corpus
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import InputError
from hf_crf_ner.data.splitting import split_documents, text_key
from hf_crf_ner.data.writing import write_documents
from hf_crf_ner.model.entity import Entity

THREE_WAYS = {"train": 0.8, "validation": 0.1, "test": 0.1}


def tickets(count, rare=()):
    labels = [*rare, *["设备"] * (count - len(rare))]
    return [Document(str(at), f"水泵{at}", [Entity(0, 2, label)]) for at, label in enumerate(labels)]


def types(documents):
    return {entity.label for document in documents for entity in document.entities}


@given(st.lists(st.tuples(st.text("ab ", max_size=4), st.sampled_from("XYZ")), max_size=40), st.integers(0, 99))
def test_b9_a_split_loses_nothing_and_never_parts_copies(rows, seed):
    documents = [Document(f"{at:02}", f"泵{text}", [Entity(0, 1, label)]) for at, (text, label) in enumerate(rows)]
    splits = split_documents(documents, THREE_WAYS, seed)
    ids = [[document.id for document in part] for part in splits.values()]
    assert sorted(name for part in ids for name in part) == [document.id for document in documents]
    assert all(part == sorted(part) for part in ids)
    texts = set(map(text_key, documents))
    assert sum(len(set(map(text_key, part))) for part in splits.values()) == len(texts)
    assert [bool(part) for part in ids] == [len(texts) > at for at in range(3)]
    assert len(texts) < 5 or types(splits["train"]) == types(documents)


@pytest.mark.parametrize("seed", range(5))
def test_sizes_are_kept_and_rare_types_reach_every_side_they_can(seed):
    splits = split_documents(tickets(200, ["一", "二", "二", "三", "三", "三"]), THREE_WAYS, seed)
    assert [len(part) for part in splits.values()] == [160, 20, 20]
    assert [types(part) - {"设备"} for part in splits.values()] == [{"一", "二", "三"}, {"二", "三"}, {"三"}]


def test_a_much_copied_text_does_not_swamp_a_small_split():
    documents = tickets(50) + [Document("copy", "巡检正常")] * 50
    assert [len(part) for part in split_documents(documents, THREE_WAYS, 0).values()] == [80, 10, 10]


def test_fractions_must_add_up():
    with pytest.raises(InputError, match="add up to 1"):
        split_documents(tickets(9), {"train": 0.8, "test": 0.3}, 0)


def test_only_the_seed_decides(tmp_path):
    write_documents(tickets(60, list("甲乙丙丁戊") * 4), tmp_path / "all.jsonl")

    def held_out(hash_seed, seed):
        folder = tmp_path / f"{hash_seed}-{seed}"
        command = [sys.executable, "-m", "hf_crf_ner", "split", tmp_path / "all.jsonl", folder, "--seed", seed]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": hash_seed}, check=True)
        return (folder / "test.jsonl").read_bytes()

    assert held_out("1", "7") == held_out("2", "7") != held_out("1", "8")


def test_the_command_writes_a_loadable_folder_and_overwrites_nothing(tmp_path, capsys):
    write_documents(tickets(20), tmp_path / "all.jsonl")
    command = ["split", str(tmp_path / "all.jsonl"), str(tmp_path), "--validation", "0.25", "--test", "0"]
    assert main([*command, "--scheme", "bmes"]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["all.jsonl", "train.conll", "validation.conll"]
    assert {name: len(part) for name, part in load_corpus(tmp_path).items()} == {"train": 15, "validation": 5}
    assert main(command) == 1
    assert "already holds train.conll" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "too few different texts"), (["--test", "10"], "fractions"), (["--test", "nan"], "fractions")],
)
def test_an_impossible_split_writes_nothing(tmp_path, capsys, options, message):
    write_documents(tickets(2), tmp_path / "all.jsonl")
    assert main(["split", str(tmp_path / "all.jsonl"), str(tmp_path / "out"), *options]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
