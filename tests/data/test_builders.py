import csv
import hashlib
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

import datasets
import pytest

from dataset_builders.resume import Resume
from hf_crf_ner import load_ner_dataset
from hf_crf_ner.data.builder import CorpusFile
from hf_crf_ner.data.corpus import built_in_names, load_corpus
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.split_files import SPLITS

CONTENT = "风 B-设备\n机 E-设备\n响 O\n".encode()
GIT_BLOB_OF_CONTENT = "3b0ce35481"  # from `git hash-object`
COUNTS = {  # documents and entities
    "resume": {"train": (3821, 13440), "validation": (463, 1497), "test": (477, 1630)},
    "weibo": {"train": (1350, 1895), "validation": (270, 389), "test": (270, 418)},
    "cluener": {"train": (10748, 23971), "validation": (1343, 3072)},
    "msra": {"train": (45000, 75059), "test": (3442, 6190)},
    "peoples_daily": {"validation": (2318, 3819), "test": (4636, 7707)},
    "cmeee": {"train": (5000, 26081)},
    "uner_gsdsimp": {"train": (3997, 6118), "validation": (500, 753), "test": (500, 763)},
}


def builder_named(name):
    return getattr(import_module(f"dataset_builders.{name}"), name.title().replace("_", ""))


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.mktemp("cache")
    for name in ("HF_DATASETS_CACHE", "DOWNLOADED_DATASETS_PATH"):
        monkeypatch.setattr(datasets.config, name, cache)
    return cache


@pytest.fixture
def published(tmp_path, monkeypatch):
    """A folder that stands in for Resume's address, on loopback."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    for split in SPLITS:
        (tmp_path / split).write_bytes(CONTENT)
        monkeypatch.setattr(Resume, split, CorpusFile(split, hashlib.sha256(CONTENT).hexdigest()))
    monkeypatch.setattr(Resume, "train", CorpusFile("train", git_blob=GIT_BLOB_OF_CONTENT))
    monkeypatch.setattr(Resume, "base_url", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield tmp_path
    server.shutdown()
    server.server_close()


def test_a_corpus_is_downloaded_once(published):
    first = load_corpus("resume")
    assert [(name, documents[0].text) for name, documents in first.items()] == [(name, "风机响") for name in SPLITS]
    for split in SPLITS:
        (published / split).unlink()
    assert load_corpus("Resume") == first
    assert next(iter(load_ner_dataset("resume", streaming=True)["test"]))["text"] == "风机响"


def test_a_damaged_copy_is_downloaded_again(published, cache):
    first = load_corpus("resume")
    next(cache.rglob("test")).write_bytes(CONTENT[:13])
    assert load_corpus("resume") == first


@pytest.mark.parametrize("split", ["train", "test"])
def test_a_download_with_the_wrong_checksum_is_not_kept(published, cache, split):
    (published / split).write_bytes(CONTENT + b"\n")
    with pytest.raises(InputError, match=f"/{split}: the download does not match its checksum"):
        load_corpus("resume")
    assert not list(cache.rglob(split))


def test_when_there_is_no_download_the_way_out_is_named(published, monkeypatch):
    (published / "train").unlink()
    with pytest.raises(InputError, match=r"404.*--data_dir"):
        load_corpus("resume")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"HF_HUB_OFFLINE.*--data_dir"):
        load_corpus("resume")
    with pytest.raises(InputError, match=r"no download address.*--data_dir"):
        load_corpus("boson")
    with pytest.raises(InputError, match=r"does not hold BosonNLP_NER_6C\.txt"):
        load_corpus("boson", published)


def test_a_local_folder_says_what_is_missing_or_changed(tmp_path):
    (tmp_path / "example.dev").write_bytes(CONTENT)
    findings = Findings()
    assert list(load_corpus("peoples-daily", tmp_path, findings=findings)) == ["validation"]
    assert {finding.problem: finding.count for finding in findings} == {
        "Missing file, its split left out": 2,
        "File that differs from the published one": 1,
    }


def test_boson_is_read_from_a_local_file(tmp_path):
    (tmp_path / "BosonNLP_NER_6C.txt").write_text("{{time:8:30}}到{{location:机房}}\n", encoding="utf-8")
    (document,) = load_corpus("boson", tmp_path)["train"]
    assert (document.text, [entity[:3] for entity in document.entities]) == (
        "8:30到机房",
        [(0, 4, "time"), (5, 7, "location")],
    )


def test_a_builder_works_as_a_stock_one_and_sees_an_edit(tmp_path):
    for copies in (1, 2):
        (tmp_path / "train.char.bmes").write_bytes((CONTENT + b"\n") * copies)
        builder = Resume(data_dir=str(tmp_path))
        builder.download_and_prepare()
        assert list(builder.as_dataset("train")["text"]) == ["风机响"] * copies
        assert list(builder.as_streaming_dataset("train")) == list(builder.as_dataset("train"))


@pytest.mark.parametrize("name", built_in_names())
def test_every_builder_states_its_source(name):
    info = builder_named(name)().info
    assert all([info.description, info.homepage, info.citation, info.license])


@pytest.mark.parametrize("name", [*COUNTS, "pku1998"])
def test_addresses_and_checksums_are_the_recorded_ones(corpora, name):
    with (corpora / "sources.tsv").open() as table:
        recorded = {(row["url"], row["sha256"]) for row in csv.DictReader(table, delimiter="\t")}
    builder = builder_named(name)
    files = [file for split in SPLITS if (file := getattr(builder, split)) and file.sha256]
    assert files
    assert {(f"{builder.base_url}/{file.name}", file.sha256) for file in files} <= recorded


@pytest.mark.parametrize("name", COUNTS)
def test_public_corpora_have_their_published_counts(corpora, name):
    splits = load_corpus(name, corpora / name)
    counts = {split: (len(part), sum(len(document.entities) for document in part)) for split, part in splits.items()}
    assert {split: counts[split] for split in COUNTS[name]} == COUNTS[name]


def test_the_zipped_peoples_daily_of_1998_is_read(corpora):
    documents = load_corpus("pku1998", corpora / "pku1998")["train"]
    assert len(documents) == 19484
    assert sum(len(document.entities) for document in documents) > 9238  # bracket groups, and names of one word


def test_cmeees_development_file_is_train_only_without_the_official_one(tmp_path):
    for split, word in (("dev", "肝"), ("train", "脾")):
        record = {"text": word, "entities": [{"start_idx": 0, "end_idx": 0, "type": "bod", "entity": word}]}
        (tmp_path / f"CMeEE-V2_{split}.json").write_text(json.dumps([record]))
        texts = {name: documents[0].text for name, documents in load_corpus("cmeee", tmp_path).items()}
        assert texts == ({"train": "肝"} if split == "dev" else {"train": "脾", "validation": "肝"})
