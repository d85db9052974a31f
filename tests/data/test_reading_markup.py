"""brat, slash forms, Boson's marks, parallel files and archives."""

import zipfile

import pytest
from reading_helpers import finding, read, save, spans, words

from hf_crf_ner.data.findings import InputError

DAILY = (
    "20200101-01-001-001/m  [星河/ns  广播/vn  电台/n]nt  记者/n  "
    "欧阳/nr  青/nr  林/nr  小禾/nr  到/v  云州/ns  。/w  \r\n"
)


def test_b6_brat_fragments(tmp_path):
    save(tmp_path, "甲方：星河\n科技有限公司", "a.txt")
    save(tmp_path, "T1\t甲方-名称 3 5;6 12\t星河 科技有限公司\nR1\tIs Arg1:T1 Arg2:T1\n", "a.ann")
    save(tmp_path, "左侧及右侧肺叶", "b.txt")
    save(tmp_path, "T1\t部位 0 2;5 7\t左侧 肺叶\nT2\t部位 3 7\t右侧肺叶\n", "b.ann")
    save(tmp_path, "未标注", "c.txt")
    assert [found for _, found in spans(tmp_path)] == [[(3, 12, "甲方-名称")], [(3, 7, "部位")], []]
    assert [(d.id, d.labelled) for d in read(tmp_path)[0]] == [("a", True), ("b", True), ("c", False)]
    assert "b.ann, line 1" in finding(tmp_path, "Discontinuous").places[0]
    assert spans(tmp_path / "a.ann") == spans(tmp_path / "a.txt") == spans(tmp_path)[:1]


@pytest.mark.parametrize("fragments", ["3 5;6 8", "4 6;8 10"])
def test_b2_brat_text_with_crlf(tmp_path, fragments):
    save(tmp_path, "巡检\r\n冷却\r\n水泵异响", "a.txt")
    save(tmp_path, f"T1\t设备 {fragments}\t冷却 水泵\r\n", "a.ann")
    assert spans(tmp_path)[0][1] == [(4, 10, "设备")]


@pytest.mark.parametrize("offsets", ["1 3", "2 4"])
def test_brat_text_with_a_byte_order_mark_counted_or_not(tmp_path, offsets):
    save(tmp_path, "换水泵了", "A.TXT", "utf-8-sig")
    save(tmp_path, f"T1\t设备 {offsets}\t水泵\n", "A.ANN")
    assert words(tmp_path) == [("水泵", "设备")]


def test_brat_marks_need_their_text(tmp_path):
    save(tmp_path, "T1\t设备 0 1\t泵\n", "a.ann")
    with pytest.raises(InputError, match=r"Put a\.txt beside it"):
        read(tmp_path)


def test_stretches_of_text_with_a_slash_and_a_type(tmp_path):
    path = save(tmp_path, "在/o 云州/ns 以1/2的 价格/o 林/nr 叶/nr \r\n\r\n好。/o \r\n")
    assert spans(path) == [("在云州以1/2的 价格林叶", [(1, 3, "ns"), (11, 12, "nr"), (12, 13, "nr")]), ("好。", [])]


def test_words_with_a_slash_and_a_tag_of_a_scheme(tmp_path):
    assert spans(save(tmp_path, "Ann/B-PER Lee/I-PER left/O")) == [("Ann Lee left", [(0, 7, "PER")])]


def test_parts_of_speech_with_bracket_groups_in_a_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "daily.zip", "w") as archive:
        archive.writestr("daily.txt", DAILY.encode("gbk"))
    path = tmp_path / "daily.zip"
    names = [("星河广播电台", "nt"), ("欧阳青", "nr"), ("林小禾", "nr"), ("云州", "ns")]
    assert words(path, encoding="gbk") == names
    assert read(path, encoding="gbk")[0][0].id == "20200101-01-001-001"
    assert words(path, encoding="gbk", inner_names=True) == [("星河", "ns"), *names]
    assert words(path, encoding="gbk", task="pos")[:3] == [("星河", "ns"), ("广播", "vn"), ("电台", "n")]
    assert words(path, encoding="gbk", task="segmentation")[-2:] == [("云州", "WORD"), ("。", "WORD")]


@pytest.mark.parametrize(
    "people", [["林 禾", "叶 青山"], ["林 叶 青山"], ["约翰逊", "玛丽亚"], ["青山", "林 禾"], ["林", "约翰逊"]]
)
def test_a_run_of_name_words_is_divided_into_people(tmp_path, people):
    line = " ".join(f"{word}/nr" for person in people for word in person.split()) + " 说/v"
    assert words(save(tmp_path, line)) == [(person.replace(" ", ""), "nr") for person in people]


def test_boson_marks(tmp_path):
    path = save(tmp_path, "{{time:8:30}}，{{name:{{name:林禾}}}}到了}}\n\n没有实体\n{{org:{{place:云州}}大学}}{{x:坏\n")
    assert spans(path) == [
        ("8:30，林禾到了}}", [(0, 4, "time"), (5, 7, "name")]),
        ("没有实体", []),
        ("云州大学坏", [(0, 2, "place"), (0, 4, "org")]),
    ]
    assert finding(path, "never closed").count == 1


@pytest.mark.parametrize("sentence", ["风 机 响", "风机响"])
def test_parallel_files(tmp_path, sentence):
    sentences = save(tmp_path, f"{sentence}\n", "sentences.txt")
    save(tmp_path, "B-DEV I-DEV O\n", "tags.txt")
    assert spans(sentences) == spans(tmp_path) == [("风机响", [(0, 2, "DEV")])]
    assert words(sentences, tags_file=str(save(tmp_path, "O O B-X", "other"))) == [("响", "X")]


@pytest.mark.parametrize(("tags", "message"), [("B-X O O\n", "2 tokens, but 3 tags"), ("B-X O\nO O\n", "has ended")])
def test_parallel_files_that_are_out_of_step(tmp_path, tags, message):
    save(tmp_path, tags, "dev.tags.txt")
    with pytest.raises(InputError, match=message):
        read(save(tmp_path, "泵 响\n", "dev.words.txt"))


def test_what_cannot_be_opened_is_one_clear_line(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read(tmp_path / "missing")
    with pytest.raises(InputError, match="damaged"):
        read(save(tmp_path, "PK\x03\x04 and no more", "a.zip"))
    with pytest.raises(InputError, match="not an encoding"):
        read(save(tmp_path, "泵"), encoding="chinese!?x")
    with pytest.raises(InputError, match="several files"):
        read(tmp_path)
