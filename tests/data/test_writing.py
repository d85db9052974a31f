import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading_helpers import read, save, spans

from hf_crf_ner.cli.main import main
from hf_crf_ner.data.document import Document
from hf_crf_ner.data.files import atomic_file, atomic_folder
from hf_crf_ner.data.findings import Findings
from hf_crf_ner.data.reading import read_tag_pairs
from hf_crf_ner.data.tagged import SCHEMES
from hf_crf_ner.data.writing import write_conlleval, write_documents
from hf_crf_ner.model.entity import Entity, separate_overlaps

AWKWARD = "风机 ab1O0#\"',;/{}[\\\u3000\u200b\ufeff🔧"
LABELS = st.sampled_from(["设备", "甲方-名称", "B-超", "故障 原因", "PER.NAM", "O"])


@st.composite
def documents(draw, alphabet=AWKWARD + "\r\n\t\u2028", flat=False):
    result = []
    for number, text in enumerate(draw(st.lists(st.text(alphabet, min_size=int(flat)), min_size=1, max_size=4)), 1):
        solid = [at for at, character in enumerate(text) if not character.isspace()]
        edges = st.lists(st.tuples(st.sampled_from(solid), st.sampled_from(solid), LABELS), max_size=4)
        entities = sorted({Entity(min(a, b), max(a, b) + 1, label) for a, b, label in (draw(edges) if solid else ())})
        result.append(
            Document(str(number) if flat else f"d{number}", text, separate_overlaps(entities)[0] if flat else entities)
        )
    return result


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("round-trip") / "data"


@pytest.mark.parametrize("format", ["jsonl", "doccano", "label_studio", "parquet"])
@given(written=documents())
def test_span_formats_round_trip(scratch, format, written):
    write_documents(written, scratch, format)
    assert read(scratch) == (written, {})


@pytest.mark.parametrize("scheme", SCHEMES)
@given(written=documents(AWKWARD, flat=True) | documents("abO #.=", flat=True))
def test_columns_round_trip(scratch, scheme, written):
    write_documents(written, scratch, "columns", scheme=scheme)
    assert read(scratch) == (written, {})


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet"])
def test_scores_unknown_regions_and_raw_text_round_trip(tmp_path, name):
    written = [Document("a", "风机响", [Entity(0, 2, "设备", 0.25)], [(2, 3)]), Document("b", "", labelled=False)]
    write_documents(written, tmp_path / name)
    assert read(tmp_path / name)[0] == written


def test_english_is_written_a_word_a_row_in_the_scheme_of_the_extension(tmp_path):
    write_documents([Document("1", "Ann Lee ran", [Entity(0, 7, "PER")])], tmp_path / "out.bmes")
    assert (tmp_path / "out.bmes").read_text() == "Ann\tB-PER\nLee\tE-PER\nran\tO\n\n"


def test_columns_say_what_they_cannot_hold(tmp_path):
    nested = [Entity(0, 3, "设备", 0.5), Entity(0, 5, "故障", 0.5)]
    written = [
        Document("x", "液压泵漏油\n了", nested, [(6, 7)]),
        Document("2", ""),
        Document("3", "泵", labelled=False),
    ]
    findings = Findings()
    write_documents(written, tmp_path / "out.conll", findings=findings)
    assert spans(tmp_path / "out.conll") == [("液压泵漏油 了", [(0, 5, "故障")])]
    said = " ".join(finding.problem for finding in findings)
    assert all(loss in said for loss in ("overlaps", "Line break", "Unknown", "Scores", "id", "Empty", "Unlabelled"))


def test_predictions_are_pre_annotations_in_label_studio(tmp_path):
    written = [Document("1", "正常"), Document("2", "风机响", [Entity(0, 2, "设备", 0.25)])]
    write_documents(written, tmp_path / "tasks.json", "label_studio")
    empty, found = json.loads((tmp_path / "tasks.json").read_bytes())
    assert list(empty) == list(found) == ["data", "predictions"]
    (prediction,) = found["predictions"]
    assert prediction["score"] == prediction["result"][0]["score"] == 0.25
    assert prediction["result"][0]["value"] == {"start": 0, "end": 2, "text": "风机", "labels": ["设备"]}


def test_gold_and_predicted_columns(tmp_path):
    pair = Document("1", "风机 响", [Entity(0, 2, "X")]), Document("1", "风机 响", [Entity(1, 2, "X", 0.5)])
    write_conlleval([pair], tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_bytes().decode() == "风 B-X O\n机 I-X B-X\n␣ O O\n响 O O\n\n"
    assert next(read_tag_pairs(tmp_path / "out.txt")).rows[1] == ("机", "I-X", "B-X")


def test_convert_leaves_out_unlabelled_texts_unless_all_are(tmp_path, capsys):
    raw, labelled = {"id": "r", "text": "泵"}, {"id": "l", "text": "阀", "entities": []}
    for records, options, expected in [
        ([raw, labelled, raw], [], [labelled]),
        ([raw, labelled], ["--keep_unlabelled"], [raw, labelled]),
        ([raw, raw], [], [raw, raw]),
    ]:
        assert main(["convert", str(save(tmp_path, records)), "-", *options]) == 0
        output = capsys.readouterr()
        assert [json.loads(line) for line in output.out.splitlines()] == expected
        assert ("Unlabelled text, left out: 2" in output.err) == (len(records) == 3)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [("out.conll", ["--strict"], "overlaps"), ("data.txt", [], "is the input"), ("out.xyz", [], "--output_format")],
)
def test_a_failed_conversion_changes_nothing(tmp_path, capsys, target, options, message):
    source = save(tmp_path, [{"text": "泵", "label": []}, {"text": "水泵", "label": [[0, 2, "X"], [1, 2, "Y"]]}])
    save(tmp_path, "earlier", "out.conll")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["convert", str(source), str(tmp_path / target), *options]) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_b12_convert_in_a_pipe_under_a_locale_that_is_not_utf8():
    program = "import sys; from hf_crf_ner.cli.main import main; main(['convert', '-', '-']); print(*sys.modules)"
    locale = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    done = subprocess.run(
        [sys.executable, "-c", program], input="泵 B-设备\n".encode(), capture_output=True, env=locale
    )
    record, modules = done.stdout.decode().splitlines()
    assert record == '{"id": "1", "text": "泵", "entities": [{"start": 0, "end": 1, "label": "设备"}]}'
    assert {"torch", "datasets", "pyarrow", "openpyxl"}.isdisjoint(modules.split())


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    target = tmp_path / "deep" / "model"
    with atomic_folder(target) as folder:
        (folder / "first").touch()
    with pytest.raises(KeyboardInterrupt), atomic_folder(target) as folder:
        (folder / "half").touch()
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.rglob("*")] == ["deep", "model", "first"]
    with atomic_folder(target) as folder:
        (folder / "second").touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["deep", "model", "second"]


def test_a_replaced_file_keeps_its_permissions_and_the_links_to_it(tmp_path):
    private = save(tmp_path, "old")
    private.chmod(0o600)
    (tmp_path / "link").symlink_to(private)
    with atomic_file(tmp_path / "link") as file:
        file.write("new")
    assert (private.read_text(), private.stat().st_mode & 0o777) == ("new", 0o600)
