import os

import datasets
import pytest

from hf_crf_ner import load_ner_dataset
from hf_crf_ner.data.corpus import load_corpus
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.rows import as_documents
from hf_crf_ner.data.split_files import split_named
from hf_crf_ner.data.writing import write_documents
from hf_crf_ner.model.entity import Entity

FAN = Document("1", "风机异响", [Entity(0, 2, "设备")])
FAN_ROW = {"id": "1", "text": "风机异响", "entities": [{"start": 0, "end": 2, "label": "设备"}]}
RAW = Document("2", "水泵漏油", labelled=False)


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path_factory.mktemp("cache"))


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, content in files.items():
            if isinstance(content, str):
                (tmp_path / name).parent.mkdir(exist_ok=True)
                (tmp_path / name).write_text(content, encoding="utf-8")
            else:
                write_documents(content, tmp_path / name)
        return tmp_path

    return folder


def sizes(splits):
    return {name: len(documents) for name, documents in splits.items()}


@pytest.mark.parametrize(
    ("split", "names"),
    [
        ("train", ["TRAIN.txt", "msra_train_bio.txt", "example.train", "训练集.xlsx", "nerTrainSet.json", "train1"]),
        ("validation", ["dev.char.bmes", "valid.json", "val", "eng.testa", "验证集.csv"]),
        ("test", ["test-00000-of-00001.parquet", "eng.testb", "Testing"]),
        (None, ["devices.txt", "latest.json", "constraints.txt", "train_test.txt", "values.csv"]),
    ],
)
def test_splits_are_recognised_by_name(split, names):
    assert [split_named(name) for name in names] == [split] * len(names)


def test_a_folder_says_what_it_left_out(folder):
    files = {"train.bmes": [FAN], "Dev.jsonl": [FAN, RAW], "test.jsonl": [RAW], "more.jsonl": [FAN]}
    findings = Findings()
    splits = load_corpus(folder(files | {"README.md": "", "train.py": "", ".DS_Store": ""}), findings=findings)
    assert splits == {"train": [FAN], "validation": [FAN]}
    assert [(finding.problem, finding.count) for finding in findings] == [
        ("File that belongs to no split, not read", 1),
        ("Unlabelled text, left out", 1),
        ("Test split with no labels, left out", 1),
    ]


BRAT = {"txt": "风机异响", "ann": "T1\t设备 0 2\t风机\n"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"tickets.jsonl": [FAN]}, {"train": 1}),
        ({f"data/train-0000{part}-of-00002.parquet": [FAN] for part in "01"}, {"train": 2}),
        ({"train/a.bio": [FAN], "train/b.bio": [FAN], "dev/a.bio": [FAN]}, {"train": 2, "validation": 1}),
        ({"train.words.txt": "风 机 异 响\n", "train.tags.txt": "B-设备 I-设备 O O\n"}, {"train": 1}),
        ({"train/sentences.txt": "风 机 异 响\n", "train/tags.txt": "B-设备 I-设备 O O\n"}, {"train": 1}),
        ({f"{name}.{end}": BRAT[end] for name in ("test1", "b") for end in BRAT}, {"train": 2}),
        ({f"{name}/a.{end}": BRAT[end] for name in ("train", "test") for end in BRAT}, {"train": 1, "test": 1}),
    ],
)
def test_folder_layouts(folder, files, expected):
    splits = load_corpus(folder(files))
    assert sizes(splits) == expected
    assert (splits["train"][0].text, splits["train"][0].entities) == (FAN.text, FAN.entities)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train.bio": [FAN], "train_old.jsonl": [FAN]}, "train.bio and train_old.jsonl could each be train"),
        ({"a.bio": [FAN], "b.bio": [FAN]}, "no file with train, dev or test in its name"),
        ({"train.bio": [FAN], "dev.jsonl": []}, "validation has no documents"),
        ({"train.jsonl": [Document("1", "正常")]}, "no entity here or in any later record"),
    ],
)
def test_an_unclear_folder_is_refused(folder, files, message):
    with pytest.raises(InputError, match=message):
        load_corpus(folder(files))


@pytest.mark.parametrize("source", ["resmue", "data/train.jsonl", "./data/tickets"])
def test_a_mistyped_source_lists_the_choices(source):
    with pytest.raises(InputError, match=r"does not exist.*peoples_daily, pku1998, resume"):
        load_corpus(source)


def test_a_folder_of_the_users_goes_before_a_built_in_name(folder, monkeypatch):
    monkeypatch.chdir(folder({"resume/train.bio": [FAN]}))
    assert load_corpus("resume") == {"train": [FAN]}


@pytest.mark.parametrize("streaming", [False, True])
def test_a_dataset_has_three_columns_and_keeps_an_unlabelled_test_split(folder, streaming):
    dataset = load_ner_dataset(folder({"train.jsonl": [FAN, RAW], "test.jsonl": [RAW]}), streaming=streaming)
    assert isinstance(dataset, datasets.IterableDatasetDict if streaming else datasets.DatasetDict)
    assert list(dataset["train"]) == list(dataset["train"]) == [FAN_ROW]
    assert as_documents(dataset["test"]) == [RAW]


@pytest.mark.parametrize("streaming", [False, True])
def test_unknown_regions_survive(folder, streaming):
    documents = [FAN, Document("2", "水泵漏油", unknown=[(0, 4)])]
    dataset = load_ner_dataset(folder({"train.jsonl": documents}), streaming=streaming)
    assert as_documents(dataset["train"]) == documents


def test_a_stream_reads_no_further_than_asked(folder):
    path = folder({"train.jsonl": [FAN] * 5000}) / "train.jsonl"
    path.write_bytes(path.read_bytes() + b"{broken\n")
    stream = load_ner_dataset(path, streaming=True, strict=True)["train"]
    assert next(iter(stream)) == FAN_ROW
    with pytest.raises(InputError, match="line 5001"):
        list(stream)


def test_a18_an_edit_is_seen_and_findings_are_shown_on_every_load(tmp_path, caplog, capsys):
    path = tmp_path / "train[1].txt"
    for label in ("设备", "故障"):
        path.write_text(f"风 B-{label}\n机 O\n响 I-{label}\n", encoding="gb18030")
        os.utime(path, (0, 0))
        caplog.clear()
        assert load_ner_dataset(path, encoding="gb18030")["train"][0]["entities"][0]["label"] == label
        assert "Illegal tag transition" in caplog.text
    assert "examples" not in capsys.readouterr().err


def test_a_saved_dataset_is_read_with_its_tag_names(tmp_path):
    tags = datasets.List(datasets.ClassLabel(names=["O", "B-设备", "I-设备"]))
    rows = datasets.Dataset.from_list([{"tokens": list(FAN.text), "ner_tags": [1, 2, 0, 0]}]).cast_column(
        "ner_tags", tags
    )
    datasets.DatasetDict(train=rows, dev=rows).save_to_disk(tmp_path)
    assert load_corpus(tmp_path) == {"train": [FAN], "validation": [FAN]}


OWN_BUILDER = """
from hf_crf_ner.data.builder import CorpusBuilder, CorpusFile, ReadOptions

class Tickets(CorpusBuilder):
    train = CorpusFile("tickets.txt")
    read_options = ReadOptions(tag_column={})
"""
STOCK_BUILDER = """
import datasets

class Tickets(datasets.GeneratorBasedBuilder):
    def _info(self):
        tags = datasets.List(datasets.ClassLabel(names=["O", "B-设备", "I-设备"]))
        tokens = datasets.List(datasets.Value("string"))
        return datasets.DatasetInfo(features=datasets.Features(tokens=tokens, ner_tags=tags))

    def _split_generators(self, dl_manager):
        return [datasets.SplitGenerator("train", {"path": dl_manager.download("text.txt")})]

    def _generate_examples(self, path):
        with open(path, encoding="utf-8") as file:
            yield 0, {"tokens": list(file.read()), "ner_tags": ["B-设备", "I-设备", "O", "O"]}
"""


def test_a_builder_script_of_ones_own_runs_as_it_is_now(folder):
    for column, label in ((2, "设备"), (3, "部件")):
        home = folder({"tickets.py": OWN_BUILDER.format(column), "tickets.txt": "泵 B-设备 B-部件\n坏 O O\n"})
        assert load_corpus(home / "tickets.py", home)["train"][0].entities == [Entity(0, 1, label)]


def test_a_stock_datasets_script_runs_too(folder):
    assert load_corpus(folder({"old.py": STOCK_BUILDER, "text.txt": FAN.text}) / "old.py") == {"train": [FAN]}
    with pytest.raises(InputError, match="defines 0 dataset builders"):
        load_corpus(folder({"empty.py": ""}) / "empty.py")
