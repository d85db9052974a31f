import csv
import io

import openpyxl
import pytest
from reading_helpers import finding, read, save, spans, words

from hf_crf_ner.data.findings import InputError

ROWS = [["id", "text", "设备", "故障"], ["a", "风机和水泵异响", "风机、水泵", "异响"], ["b", '"正常",\n无事', "", "无"]]
EXPECTED = [("风机和水泵异响", [(0, 2, "设备"), (3, 5, "设备"), (5, 7, "故障")]), ('"正常",\n无事', [])]


def as_csv(folder, rows, name="data.csv", **dialect):
    content = io.StringIO()
    csv.writer(content, **dialect).writerows(rows)
    return save(folder, content.getvalue(), name, "utf-8-sig")


def as_xlsx(folder, rows):
    workbook = openpyxl.Workbook()
    workbook.active.append(["使用说明"])
    sheet = workbook.create_sheet("工单")
    for row in rows:
        sheet.append(row)
    workbook.save(folder / "data.xlsx")
    return folder / "data.xlsx"


@pytest.mark.parametrize("write", [as_csv, as_xlsx])
@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [["设备工单，一月"], [], *ROWS[:2], ["", "", "", ""], ROWS[2]],
        [[" ID", "Text ", "设备", "故障"], *ROWS[1:]],
        [["一月"], ["id", "工单描述", "设备", "故障"], *ROWS[1:]],
        [["", *row, date] for row, date in zip(ROWS, ["日期", "2024-01-02", "2024-01-03"], strict=True)],
    ],
)
def test_b14_a_text_column_and_a_column_a_type(tmp_path, write, rows):
    path = write(tmp_path, rows)
    assert spans(path) == EXPECTED
    assert [document.id for document in read(path)[0]] == ["a", "b"]


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
def test_any_separator_under_any_name(tmp_path, delimiter):
    assert spans(as_csv(tmp_path, ROWS, "export.txt", delimiter=delimiter)) == EXPECTED


def test_spaces_after_separators_and_ids_from_a_data_frame(tmp_path):
    (document,), _ = read(save(tmp_path, 'id, text, 设备\n7.0, "泵, 阀", 阀\n', "data.csv"))
    assert (document.id, document.text, document.entities[0][:2]) == ("7", "泵, 阀", (3, 4))


def test_a_quote_in_tab_separated_text_may_be_just_a_character(tmp_path):
    assert spans(save(tmp_path, 'text\t设备\n"泵"坏\t泵\n', "data.tsv")) == [('"泵"坏', [(1, 2, "设备")])]


def test_b14_escaped_carriage_returns(tmp_path):
    assert spans(as_xlsx(tmp_path, [["文本", "设备"], ["巡检_x000D_\n风机", "风机"]])) == [
        ("巡检\r\n风机", [(4, 6, "设备")])
    ]


def test_b14_missing_and_ambiguous_values_are_reported(tmp_path):
    rows = [
        ["text", "设备"],
        ["风机旁的风机", "风机"],
        ["水泵异响", "风机"],
        ["泵和泵", "泵;泵"],
        ["水泵旁的泵", "水泵，泵"],
    ]
    path = as_csv(tmp_path, rows)
    assert [[span[:2] for span in found] for _, found in spans(path)] == [
        [(0, 2), (4, 6)],
        [],
        [(0, 1), (2, 3)],
        [(0, 2), (4, 5)],
    ]
    assert [place.split("line ")[1] for place in finding(path, "Ambiguous").places] == ["2: 设备 '风机'"]
    assert [place.split("line ")[1] for place in finding(path, "not in its text").places] == ["3: 设备 '风机'"]


def test_a_value_may_hold_a_separator_and_is_not_found_inside_a_word(tmp_path):
    path = as_csv(tmp_path, [["text", "ORG"], ["Acme, Inc. and ABBA met ABB", "Acme, Inc.; ABB"]])
    assert spans(path)[0][1] == [(0, 10, "ORG"), (24, 27, "ORG")]


def test_columns_that_are_no_types_leave_the_text_unlabelled(tmp_path):
    path = as_csv(tmp_path, [["text", "作者"], ["风机异响", "林禾"]])
    assert not read(path)[0][0].labelled
    assert "作者" in finding(path, "not read").places[0]
    assert finding(path, "not in its text", type_columns=("作者",)).count == 1


@pytest.mark.parametrize(
    "cell",
    [
        '[[0, 2, "设备"]]',
        "[{'start': 0, 'end': 2, 'labels': ['设备']}]",
        "B-设备 I-设备 O",
        "['B-设备', 'I-设备', 'O']",
    ],
)
def test_a_column_of_spans_or_tags(tmp_path, cell):
    assert words(as_csv(tmp_path, [["text", "label"], ["风机响", cell]])) == [("风机", "设备")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("风机异响\n水泵漏油\n", "--text_field"),
        ("风机异响,风机\n水泵漏油,水泵\n", "--text_field"),
        ("text,设备\n,风机\n", "is empty"),
        pytest.param("text,设备\n泵," + "泵;" * 6000, "limit", id="too many values"),
        ("text,设备\n风机,异响,风机\n", "line 2: more cells"),
        ('text,设备\n泵,泵\n"风机异响,风机\n水泵,水泵\n', "line 3: not valid CSV"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(save(tmp_path, content, "data.csv"))
