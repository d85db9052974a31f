import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading_helpers import finding, read, save, spans, words

from hf_crf_ner.data.findings import Findings, InputError
from hf_crf_ner.data.formats.source import MAX_RECORD_CHARACTERS
from hf_crf_ner.data.reading import ReadOptions, documents_from_rows, labelled_only, read_documents

TEXT = "冷却泵漏油"
EXPECTED = [(TEXT, [(0, 3, "设备")])]
OURS = {"text": TEXT, "entities": [{"start": 0, "end": 3, "label": "设备"}]}


def marked(text, start, end, stored):
    return {"text": text, "label": [{"start": start, "end": end, "text": stored, "labels": ["X"]}]}


def task(number, *annotations, **more):
    return {"id": number, "data": {"text": TEXT}, "annotations": list(annotations), **more}


def result(start, end):
    return {"result": [{"type": "labels", "value": {"start": start, "end": end, "labels": ["设备"]}}]}


def test_b1_the_stored_text_decides_the_unit(tmp_path):
    records = [
        marked("🔧冷却泵漏油", 2, 5, "冷却泵"),
        marked("🔧冷却泵漏油", 1, 4, "冷却泵"),
        marked("🔧冷却泵", 4, 13, "冷却泵"),
    ]
    assert [found for _, found in spans(save(tmp_path, records))] == [[(1, 4, "X")]] * 3


def test_b1_a_record_is_counted_in_one_way_even_where_its_text_repeats(tmp_path):
    record = marked("🔧泵泵和阀", 2, 3, "泵")
    record["label"] += marked("", 5, 6, "阀")["label"]
    assert spans(save(tmp_path, [record]))[0][1] == [(1, 2, "X"), (4, 5, "X")]


def test_b1_undecided_offsets_name_the_option(tmp_path):
    path = save(tmp_path, [{"text": "🔧冷却泵漏油", "label": [[2, 5, "X"]]}])
    with pytest.raises(InputError, match=r"line 1.*--offset_unit utf16 if it is '冷却泵'"):
        read(path)
    assert words(path, offset_unit="utf16") == [("冷却泵", "X")]
    assert words(path, offset_unit="characters") == [("却泵漏", "X")]


def test_b1_offsets_that_fit_one_reading_need_no_option(tmp_path):
    records = [
        {"text": "🔧冷却泵", "label": [[2, 5, "X"]]},
        {"text": "🔧冷却泵漏油", "label": [[1, 4, "X"]]},
        {"text": "冷却泵🔧", "label": [[0, 3, "X"]]},
        {"text": "🔧🔧冷却泵漏油了", "entities": [{"start": 2, "end": 5, "label": "X"}]},
    ]
    assert words(save(tmp_path, records)) == [("冷却泵", "X")] * 4


def test_b2_crlf_counted_as_one_character(tmp_path):
    text = "巡检\r\n记录\r\n风机异响"
    records = [marked(text, 6, 8, "风机"), marked(text, 8, 10, "风机"), marked(text, 1, 3, "风机") | {"id": "T9"}]
    path = save(tmp_path, records)
    assert [found for _, found in spans(path)] == [[(8, 10, "X")], [(8, 10, "X")], []]
    assert "id T9" in finding(path, "does not match").places[0]


def test_b3_ends_are_decided_by_the_stored_text_or_the_format(tmp_path):
    records = [
        {"text": TEXT, "label": {"设备": {"冷却泵": [[0, 2]]}}},
        {"text": TEXT, "entities": [{"start_idx": 0, "end_idx": 2, "type": "设备", "entity": "冷却泵"}]},
        {"text": TEXT, "entities": [{"start_idx": 0, "end_idx": 3, "type": "设备", "entity": "冷却泵"}]},
        {"text": TEXT, "label": [[0, 3, "设备"]]},
    ]
    assert spans(save(tmp_path, records)) == EXPECTED * 4


def test_b3_ends_are_never_guessed(tmp_path):
    path = save(tmp_path, [{"body": TEXT, "marks": [{"from": 0, "to": 2, "kind": "设备"}]}])
    fields = {"text_field": "body", "entities_field": "marks", "start_field": "from", "end_field": "to"}
    with pytest.raises(InputError, match="--span_end"):
        read(path, **fields, label_field="kind")
    assert spans(path, **fields, label_field="kind", span_end="inclusive") == EXPECTED


def test_b4_stored_text_that_differs_harmlessly(tmp_path):
    assert spans(save(tmp_path, [marked("型号ABB  ACS510故障", 2, 13, "ABB ACS510")]))[0][1] == [(2, 13, "X")]


@pytest.mark.parametrize(
    "record",
    [
        OURS,
        {"text": TEXT, "label": [[0, 3, "设备"]], "Comments": [{"text": "?"}]},
        {"data": TEXT, "labels": [[0, 3, "设备"]]},
        {"text": TEXT, "entities": [{"id": 4, "label": "设备", "start_offset": 0, "end_offset": 3}], "relations": []},
        {"text": TEXT, "entities": [[0, 3, "设备"]], "label": []},
        {"text": TEXT, "entities": [], "label": [[0, 3, "设备"]]},
        {"Text": TEXT, "Entities": [{"Start": "0", "End": 3.0, "Label": "设备"}] * 2},
        {"text": TEXT, "entities": {"start": [0], "end": [3], "label": ["设备"]}},
        {"text": TEXT, "my_marks": [{"start": 0, "end": 3, "text": "冷却泵", "labels": ["设备"]}], "annotation_id": 1},
        task(1, result(0, 3), result(0, 3)),
        {"data": {"ticket": TEXT}, "completions": [result(0, 3)]},
        {"tokens": ["冷却", "泵", "漏油"], "ner_tags": ["B-设备", "I-设备", "O"]},
        {"text": TEXT, "labels": ["B-设备", "I-设备", "I-设备", "O", "O"]},
        {"text": " ".join(TEXT), "labels": "B-设备 I-设备 I-设备 O O"},
    ],
)
@pytest.mark.parametrize("layout", ["lines", "array", "indented", "wrapped"])
def test_b7_export_shapes_give_the_same_spans(tmp_path, record, layout):
    content = {
        "lines": [record, record],
        "array": json.dumps([record, record]),
        "indented": json.dumps([record, record], indent=2),
        "wrapped": json.dumps({"version": 1, "data": [record, record]}, indent=1),
    }[layout]
    assert spans(save(tmp_path, content)) == EXPECTED * 2


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "marks": [{"from": 0, "to": 3, "kind": "设备"}]},
        {"text": TEXT, "label": "故障单"},
        {"text": TEXT, "label": ["故障单"]},
        {"text": TEXT, "label": {"设备": ["冷却泵"]}},
        {"text": TEXT, "entities": [{"word": "冷却泵"}]},
        {"text": TEXT, "found": {"设备": ["冷却泵"]}},
        {"body": TEXT, "label": [[0, 3, "设备"]]},
    ],
)
def test_b7_an_unknown_shape_is_an_error(tmp_path, record):
    with pytest.raises(InputError, match=r"line 1.*--\w+_field"):
        read(save(tmp_path, [record]))


def test_labels_of_any_shape_can_be_ignored(tmp_path):
    (document,), _ = read(save(tmp_path, [{"id": 0, "text": TEXT, "label": "故障单"}]), ignore_labels=True)
    assert (document.id, document.text, document.labelled) == ("0", TEXT, False)


@pytest.mark.parametrize("record", [{"text": TEXT, "label": []}, {"text": TEXT}])
def test_b8_data_with_no_label_anywhere_is_refused(tmp_path, record):
    with pytest.raises(InputError, match="here or in any later record"):
        list(labelled_only(read_documents(save(tmp_path, [record] * 3)), Findings()))


def test_b8_skipped_and_unopened_tasks_are_left_out_and_counted(tmp_path):
    tasks = [
        task(1, result(0, 3)),
        task(2, {"result": [], "was_cancelled": True}),
        task(3, predictions=[result(0, 3)]),
        task(4, {"result": []}),
        task(5, result(0, 3), result(2, 3)),
    ]
    findings = Findings()
    documents = labelled_only(read_documents(save(tmp_path, json.dumps(tasks))), findings)
    assert [(d.id, len(d.entities)) for d in documents] == [("1", 1), ("4", 0), ("5", 1), ("5#2", 1)]
    assert [found.count for found in findings] == [2]


def test_b10_white_space_at_the_edge_of_a_span(tmp_path):
    path = save(tmp_path, [{"text": "更换 轴承 后正常", "label": [[2, 6, "X"], [2, 3, "Y"]]}])
    assert spans(path)[0][1] == [(3, 5, "X")]
    assert finding(path, "trimmed").count == finding(path, "only white space").count == 1


def test_broken_records_in_a_large_file_are_counted_or_with_strict_refused(tmp_path):
    good = json.dumps(OURS) + "\n"
    path = save(tmp_path, good * 50 + good[:30] + '\n{"text": "泵", "label": [[0, 9, "X"], [-1, 1, "X"]]}\n')
    assert len(spans(path)) == 51
    assert "line 51" in finding(path, "not JSON").places[0]
    assert finding(path, "outside its text").count == 2
    with pytest.raises(InputError, match="line 51"):
        list(read_documents(path, findings=Findings(strict=True)))


def test_findings_are_logged_when_nobody_collects_them(tmp_path, caplog):
    list(read_documents(save(tmp_path, [{"text": "泵", "label": [[0, 9, "X"]]}])))
    assert "outside its text" in caplog.text


def test_a_long_array_is_read_across_buffers_and_must_be_whole(tmp_path):
    content = json.dumps([OURS | {"id": number, "done": True} for number in range(3000)], indent=1)
    documents, _ = read(save(tmp_path, content))
    assert [document.id for document in documents] == [str(number) for number in range(3000)]
    assert "line 35990, record 3000" in documents[-1].place
    for cut in (1, 40):
        with pytest.raises(InputError, match="cut short"):
            read(save(tmp_path, content[:-cut]))


def test_scores_and_unknown_regions_are_kept(tmp_path):
    record = {"text": TEXT, "entities": [{"start": 1, "end": 3, "label": "设备", "score": 0.5}]}
    documents, _ = read(save(tmp_path, [record | {"unknown": "outside"}, record | {"unknown": [[3, 4]]}]))
    assert [document.unknown for document in documents] == [[(0, 1), (3, 5)], [(3, 4)]]
    assert documents[0].entities[0].score == 0.5
    with pytest.raises(InputError, match="unknown"):
        read(save(tmp_path, [record | {"unknown": [[3, 9]]}]))


def test_half_an_emoji_is_replaced_so_that_the_text_can_be_written(tmp_path):
    assert spans(save(tmp_path, '{"text": "泵\\ud83d", "label": [[0, 1, "X"]]}')) == [("泵\ufffd", [(0, 1, "X")])]


def test_numbered_tags_need_their_names():
    rows = [{"tokens": ["Ann", "ran"], "ner_tags": [1, 0]}, {"tokens": ["Hi"], "ner_tags": [-1]}]
    first, hidden = documents_from_rows(rows, ReadOptions(tag_names=("O", "B-PER")))
    assert (first.text, first.entities[0][:3], hidden.labelled) == ("Ann ran", (0, 3, "PER"), False)
    with pytest.raises(InputError, match=r"row 1.*--tag_names"):
        list(documents_from_rows(rows))


def test_parquet_brings_the_names_of_its_tags(tmp_path):
    features = {"ner_tags": {"feature": {"names": ["O", "B-设备", "I-设备"], "_type": "ClassLabel"}, "_type": "List"}}
    table = pa.table({"tokens": [list(TEXT)], "ner_tags": [[1, 2, 2, 0, 0]]})
    table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, tmp_path / "train")
    assert spans(tmp_path / "train") == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        lambda: "x" * (MAX_RECORD_CHARACTERS + 1),
        lambda: '[{"text": "' + "x" * MAX_RECORD_CHARACTERS + '"}]',
        lambda: '{"text": "x", "meta": ' + "[" * 100_000 + "]" * 100_000 + "}",
        lambda: [{"text": "x" * 200, "label": [[0, end, "X"] for end in range(1, 200)]}],
    ],
    ids=["line", "record", "json nesting", "entity nesting"],
)
def test_input_past_a_limit_is_refused(tmp_path, content):
    with pytest.raises(InputError, match="limit"):
        read(save(tmp_path, content()))
