import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading_helpers import finding, read, save, spans, words

from hf_crf_ner.data.findings import InputError
from hf_crf_ner.data.reading import read_tag_pairs
from hf_crf_ner.data.tagged import SCHEMES, decode_tags, encode_tags

CLEAN = "风 B-DEV\n机 I-DEV\n响 O\n\n泵 B-DEV\n坏 O\n"
EXPECTED = [("风机响", [(0, 2, "DEV")]), ("泵坏", [(0, 1, "DEV")])]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "   "),
        CLEAN.replace(" ", "\u3000"),
        CLEAN.replace("\n", " \n"),
        CLEAN.replace("\n", "\r"),
        "\n\n" + CLEAN.replace("\n\n", "\n\n \n\n") + "\n\n",
        CLEAN.replace(" ", ",").replace("\n\n", "\n,\n"),
        CLEAN.replace(" ", "\t").replace("\n", "\t\t\n"),
        "```\n" + CLEAN + "```\n",
        re.sub(r"(\S+) (\S+)", r'"\1"\t"\2"', CLEAN),
        re.sub(r"(\S+) (\S+)", r'"\1","\2"', CLEAN),
        "word tag\n" + CLEAN,
        "设备工单标注\n\n" + CLEAN,
        "# a comment\n" + CLEAN,
        CLEAN.replace(" ", " -X- _ "),
    ],
)
def test_columns_read_alike_however_they_are_saved(tmp_path, content):
    assert spans(save(tmp_path, content)) == EXPECTED


@pytest.mark.parametrize("ids", [["s1", "s1", "s1", "s2", "s2"], ["s1", "", "", "s2", ""]])
def test_a_column_of_sentence_ids_stands_in_for_blank_lines(tmp_path, ids):
    rows = [f"{name},{row.replace(' ', ',')}\n" for name, row in zip(ids, filter(None, CLEAN.split("\n")), strict=True)]
    path = save(tmp_path, "sentence,word,tag\n" + "".join(rows), "data.csv")
    assert spans(path) == EXPECTED
    assert [document.id for document in read(path)[0]] == ["s1", "s2"]


def test_documents_have_running_ids_and_places(tmp_path):
    documents, findings = read(save(tmp_path, CLEAN))
    assert [(d.id, d.place.rpartition("/")[2]) for d in documents] == [
        ("1", "data.txt, line 1"),
        ("2", "data.txt, line 5"),
    ]
    assert not findings


def test_sentences_and_line_numbers_survive_the_edges_of_read_buffers(tmp_path):
    documents, _ = read(save(tmp_path, (CLEAN + "\n") * 5000))
    assert [document.text for document in documents] == ["风机响", "泵坏"] * 5000
    assert documents[-1].place.endswith("line 34998")


def test_b5_a_whole_sentence_as_one_token_is_refused(tmp_path):
    content = "-DOCSTART- -X- O\n液压泵漏油，已更换密封圈。 -X- _ B-设备\n\n风机异响。 -X- _ B-设备\n"
    with pytest.raises(InputError, match=r"line 2: the whole sentence.*JSON"):
        read(save(tmp_path, content))


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_b11_data_that_looks_like_syntax(tmp_path, separator):
    rows = [("1", "B-DEV"), ("#", "I-DEV"), ("风", "I-DEV"), ("机", "I-DEV")]
    rows += [(" ", "O"), ("\u3000", "O"), ('"', "O"), ("泵", "B-DEV"), ('"', "O")]
    content = "-DOCSTART- -X- O O\n\n" + "\n".join(map(separator.join, rows)) + f"\n\n#{separator}B-DEV\n"
    assert spans(save(tmp_path, content)) == [
        ('1#风机 \u3000"泵"', [(0, 4, "DEV"), (7, 8, "DEV")]),
        ("#", [(0, 1, "DEV")]),
    ]


def test_b12_files_from_windows(tmp_path):
    assert spans(save(tmp_path, CLEAN.replace("\n", "\r\n"), encoding="utf-8-sig")) == EXPECTED
    for encoding in ("gb18030", "utf-16"):
        path = save(tmp_path, CLEAN, encoding=encoding)
        assert spans(path, encoding=encoding) == EXPECTED
        with pytest.raises(InputError, match="--encoding"):
            read(path)


@pytest.mark.parametrize(
    "tags",
    [
        "B_DEV I_DEV I_DEV O B_DEV B_DEV",
        "b-DEV i-DEV i-DEV o b-DEV b-DEV",
        "B-DEV M-DEV E-DEV 0 S-DEV S-DEV",
        "B-DEV I-DEV L-DEV O U-DEV U-DEV",
        "I-DEV I-DEV I-DEV O I-DEV B-DEV",
        "DEV-B DEV-I DEV-I O DEV-B DEV-B",
    ],
)
def test_b13_tag_spellings(tmp_path, tags):
    path = save(tmp_path, "".join(f"{token} {tag}\n" for token, tag in zip("冷却塔和泵阀", tags.split(), strict=True)))
    assert words(path) == [("冷却塔", "DEV"), ("泵", "DEV"), ("阀", "DEV")]
    assert not read(path)[1]


@pytest.mark.parametrize(
    "content", ["泵 O\n风 DEV\n机 DEV\n", "泵 O\n风 X-DEV\n机 I-DEV\n", "泵 0\n风 1\n机 2\n响 0\n"]
)
def test_b13_tags_of_no_scheme_are_refused_with_the_line(tmp_path, content):
    with pytest.raises(InputError, match="line 2: "):
        read(save(tmp_path, content))


def test_numbered_tags_are_read_with_their_names(tmp_path):
    path = save(tmp_path, "换 0\n风 1\n机 2\n了 0\n")
    assert words(path, tag_names=("O", "B-DEV", "I-DEV")) == [("风机", "DEV")]


def test_a_few_bad_rows_in_a_large_file_are_counted(tmp_path):
    path = save(tmp_path, (CLEAN + "\n") * 20 + "阀 ?\n0\n门 B-DEV\n")
    assert spans(path)[-1] == ("阀0门", [(2, 3, "DEV")])
    assert "line 141" in finding(path, "no known scheme").places[0]
    assert "line 142" in finding(path, "no tag").places[0]


def test_a_stray_inside_tag_starts_an_entity_and_is_counted(tmp_path):
    path = save(tmp_path, "机 I-DEV\n响 O\n\n" + CLEAN)
    assert spans(path)[0] == ("机响", [(0, 1, "DEV")])
    assert finding(path, "Illegal").count == 1


def test_characters_with_their_position_in_the_word(tmp_path):
    rows = ["买0\tO", "20\tO", "01\tO", "#0\tO", *(f"泵{at}\t{'I' if at else 'B'}-DEV" for at in range(12))]
    assert spans(save(tmp_path, "\n".join(rows))) == [("买20#" + "泵" * 12, [(4, 16, "DEV")])]


def test_one_long_symbol_does_not_turn_characters_into_words(tmp_path):
    assert spans(save(tmp_path, "o B-X\nk I-X\n❤️ O\n")) == [("ok❤️", [(0, 2, "X")])]


def test_a_quote_that_a_spreadsheet_escaped_is_one_character(tmp_path):
    assert spans(save(tmp_path, '""""\tO\n泵\tB-X\n","\tO\n')) == [('"泵,', [(1, 2, "X")])]


def test_numbered_words_with_comments_keep_their_id_and_text(tmp_path):
    rows = "1\t#号\tO\t-\t-\n2\tAir\tB-ORG\t-\tx\n3\tOne\tI-ORG\t-\tx\n4\t停飞\tO\t-\t-\n"
    (document,), _ = read(save(tmp_path, f"# newdoc id = a\n# sent_id = a-1\n# text = #号Air One停飞\n{rows}"))
    assert (document.id, document.text, document.entities[0][:3]) == ("a-1", "#号Air One停飞", (2, 9, "ORG"))


def test_chinese_words_are_joined_directly_and_english_ones_with_spaces(tmp_path):
    assert spans(save(tmp_path, "更换 O\nPLC B-DEV\n模块 I-DEV\n")) == [("更换PLC模块", [(2, 7, "DEV")])]
    english = save(tmp_path, "Ann NNP B-NP B-PER\nLee NNP I-NP I-PER\nleft VBD B-VP O\n. . O O\n")
    assert spans(english) == [("Ann Lee left .", [(0, 7, "PER")])]
    assert words(english, tag_column=3) == [("Ann Lee", "NP"), ("left", "VP")]
    assert words(english, task="pos") == [("Ann", "NNP"), ("Lee", "NNP"), ("left", "VBD"), (".", ".")]


def test_segmentation_and_parts_of_speech_are_spans_too(tmp_path):
    expected = [("风机", "WORD"), ("响", "WORD")]
    assert words(save(tmp_path, "风 B\n机 E\n响 S\n"), task="segmentation") == expected
    assert words(save(tmp_path, "风机  响\n"), task="segmentation") == expected
    assert words(save(tmp_path, "风 B-n\n机 E-n\n响 S-v\n"), task="pos") == [("风机", "n"), ("响", "v")]
    assert words(save(tmp_path, "三 m\n大 b\n"), task="pos") == [("三", "m"), ("大", "b")]


@pytest.mark.parametrize(
    "lines",
    [
        ["A B"],
        ["A B", "C D", "E F"],
        ["风机 异响", "", "  水泵 漏油 ", "\u3000"],
        ["We chose plan B", "Take the U-turn", "The score was 0"],
        ["Send an e-mail"],
        ["Buy T-shirts", "Send e-mail"],
        ["温度 0", "压力 0"],
        ["血型 O", "今天去了北京", "明天去上海"],
        ["[通知] 风机停机", "{a}"],
        ["限速 60 km/h", "and/or"],
        ["text, and more", "of it, and then, some"],
        ["# 标题", "1,2"],
    ],
)
def test_raw_text_is_not_mistaken_for_anything_else(tmp_path, lines):
    documents, findings = read(save(tmp_path, "\n".join(lines) + "\n"))
    assert [(d.id, d.text, d.labelled) for d in documents] == [(str(n), t, False) for n, t in enumerate(lines, 1)]
    assert not findings


@pytest.mark.parametrize(
    ("content", "text"), [("泵 B-DEV", "泵"), ("好 O\n的 O", "好的"), ("Ann B-PER\nran O", "Ann ran")]
)
def test_the_smallest_column_files_are_not_mistaken_for_raw_text(tmp_path, content, text):
    (document,), _ = read(save(tmp_path, content))
    assert (document.text, document.labelled) == (text, True)


def test_gold_and_predicted_tags(tmp_path):
    (sentence,) = read_tag_pairs(save(tmp_path, "\nAnn NNP B-PER I-PER\nran VBD O O\n"))
    assert (sentence.rows, list(sentence.lines)) == ([("Ann", "B-PER", "I-PER"), ("ran", "O", "O")], [2, 3])


def test_malformed_runs_are_read_as_conlleval_reads_them():
    entities, malformed = decode_tags(["I-A", "I-A", "I-B", "O", "B-A", "E-A", "E-A", "B-A"])
    assert [entity[:3] for entity in entities] == [(0, 2, "A"), (2, 3, "B"), (4, 6, "A"), (6, 7, "A"), (7, 8, "A")]
    assert [entity.start for entity in malformed] == [0, 2, 6, 7]


@given(st.lists(st.sampled_from(["O", "B-A", "I-A", "E-A", "S-A", "B-B-超", "I-B-超"])), st.sampled_from(list(SCHEMES)))
def test_every_scheme_holds_the_same_entities(tags, scheme):
    entities = decode_tags(tags).entities
    assert decode_tags(encode_tags(entities, len(tags), scheme)) == (entities, [])
