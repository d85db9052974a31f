"""The public corpora give their published counts."""

import pytest
from reading_helpers import read

COUNTS = {
    "resume/train.char.bmes": (3821, 13440),
    "resume/dev.char.bmes": (463, 1497),
    "resume/test.char.bmes": (477, 1630),
    "weibo/weiboNER_2nd_conll.train": (1350, 1895),
    "weibo/weiboNER_2nd_conll.dev": (270, 389),
    "weibo/weiboNER_2nd_conll.test": (270, 418),
    "cluener/train.json": (10748, 23971),
    "cluener/dev.json": (1343, 3072),
    "cluener/test.json": (1345, 0),
    "msra/msra_train_bio.txt": (45000, 75059),
    "msra/msra_test_bio.txt": (3442, 6190),
    "msra/testright1.txt": (4365, 6181),
    "peoples_daily/example.dev": (2318, 3819),
    "peoples_daily/example.test": (4636, 7707),
    "cmeee/CMeEE-V2_dev.json": (5000, 26081),
    "uner_gsdsimp/zh_gsdsimp-ud-train.iob2": (3997, 6118),
    "uner_gsdsimp/zh_gsdsimp-ud-dev.iob2": (500, 753),
    "uner_gsdsimp/zh_gsdsimp-ud-test.iob2": (500, 763),
    "exports/doccano/admin.jsonl": (92, 322),
    "exports/label_studio/data.json": (88, 252),
    "exports/brat": (5, 721),
}
FAULTS = {
    "resume/train.char.bmes": {"Illegal tag transition": 4},
    "msra/msra_train_bio.txt": {"Token with no tag": 57},
    "exports/doccano/admin.jsonl": {"Span that is empty or outside": 3, "White space at the edge": 3},
    "exports/label_studio/data.json": {"Task with no labels": 2},
    "exports/brat": {"Repeated span": 1},
}


def count(findings, about):
    return sum(finding.count for problem, finding in findings.items() if about in problem)


@pytest.mark.parametrize("name", COUNTS)
def test_documents_and_entities(corpora, name):
    documents, findings = read(corpora / name)
    entities = sum(len(document.entities) for document in documents)
    assert (len(documents), entities + count(findings, "left out")) == COUNTS[name]
    assert {document.labelled for document in documents} == {name != "cluener/test.json"}
    assert {about: count(findings, about) for about in FAULTS.get(name, ())} == FAULTS.get(name, {})


def test_weibo_positions_are_not_text(corpora):
    results = [read(corpora / name) for name in COUNTS if name.startswith("weibo")]
    rows = sum(len((corpora / name).read_bytes().split(b"\t")) - 1 for name in COUNTS if name.startswith("weibo"))
    assert sum(len(document.text) for documents, _ in results for document in documents) == rows + 44
    assert sum(count(findings, "Illegal") for _, findings in results) == 14


def test_every_bracket_group_of_the_1998_peoples_daily_is_read_or_counted(corpora):
    documents, findings = read(corpora / "pku1998/199801.zip", encoding="gbk")
    tagged, _ = read(corpora / "pku1998/199801.zip", encoding="gbk", task="pos")
    groups = 0
    for document, words in zip(documents, tagged, strict=True):
        single = {word[:3] for word in words.entities}
        groups += sum(entity.label != "nr" and entity[:3] not in single for entity in document.entities)
    assert (len(documents), groups + count(findings, "Bracket group")) == (19484, 9238)


def test_the_conlleval_sample(corpora):
    documents, _ = read(corpora / "conlleval/output.txt", tag_column=3)
    assert sum(len(document.text.split()) for document in documents) == 961
    assert sum(len(document.entities) for document in documents) == 459
