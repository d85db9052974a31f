import json
import shutil

import pytest
from browser import Browser

from hf_crf_ner.data.document import Document
from hf_crf_ner.evaluation.errors import analyse_errors
from hf_crf_ner.evaluation.highlight import write_highlights
from hf_crf_ner.evaluation.html_report import write_report
from hf_crf_ner.model.entity import Entity

MARKUP = "</script><!--<img src=x onerror=\"document.title='ran'\"> & 'a'"
NESTED = Document("nested", "🔧液压泵漏油", [Entity(1, 6, "故障"), Entity(1, 4, "设备")])
TRICKY = Document(MARKUP, MARKUP, [Entity(0, 20, MARKUP)])
MARKS = "[...document.querySelectorAll('{}mark')].map(mark => [mark.textContent, mark.dataset.label])"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (executable := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    browser = Browser(executable, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


def show_report(browser, folder, gold, predicted):
    write_report(folder / "report.html", gold, predicted, analyse_errors(gold, predicted))
    browser.open(folder / "report.html")


def shown_after(browser, **filters):
    for name, value in filters.items():
        control = f"document.getElementById('{name}')"
        browser.run(
            f"{control}.value = {json.dumps(value)}; {control}.dispatchEvent(new Event('input', {{bubbles: true}}))"
        )
    return browser.run("[...document.querySelectorAll('article h3')].map(id => id.textContent)")


def test_filters_and_pages(browser, tmp_path):
    pump = [Entity(0, 2, "设备", 0.9)]
    cases = {"type": [Entity(0, 2, "故障", 0.4)], "edge": [Entity(0, 3, "设备", 0.6)], "none": []}
    cases |= {f"fine {number}": pump for number in range(60)}
    gold = [NESTED, *(Document(name, "水泵异响PLC", pump) for name in cases)]
    show_report(browser, tmp_path, gold, [[*NESTED.entities, Entity(0, 1, "设备", 0.2)], *cases.values()])

    assert shown_after(browser) == ["nested", "type", "edge", "none"]
    assert shown_after(browser, kind="wrong_boundary") == ["edge"]
    assert shown_after(browser, kind="error", type="故障") == ["type"]
    assert shown_after(browser, kind="all", type="", search="液压泵漏") == ["nested"]
    assert browser.run(MARKS.format(".gold ")) == [["液压泵漏油", "故障"], ["液压泵", "设备"]]
    assert browser.run(MARKS.format(".predicted mark ")) == [["液压泵", "设备"]]
    assert shown_after(browser, search="齿轮") == []
    assert len(shown_after(browser, search="plc")) == 50
    browser.run("document.getElementById('next').click()")
    assert shown_after(browser)[-1] == "fine 59"
    assert browser.run("document.getElementById('count').textContent") == "51–63 of 63"

    cells = "[...document.querySelectorAll('#confusion tr')].map(row => [...row.cells].map(cell => cell.textContent))"
    assert browser.run(cells)[2] == ["设备", "1", "61", "1", "1"]
    assert browser.run("document.querySelectorAll('#reliability:not([hidden]) circle').length") == 4
    assert not {"Runtime.exceptionThrown", "Log.entryAdded"} & set(browser.events)


def test_users_text_stays_text_in_the_report(browser, tmp_path):
    show_report(browser, tmp_path, [TRICKY], [[]])
    assert shown_after(browser, type=MARKUP) == [MARKUP]
    assert browser.run("document.querySelector('.predicted').textContent") == MARKUP
    assert browser.run(MARKS.format("")) == [[MARKUP[:20], MARKUP]]
    assert browser.run("[document.title, document.images.length]") == ["Evaluation report", 0]


def test_users_text_stays_text_in_highlights(browser, tmp_path):
    write_highlights(iter([NESTED, TRICKY]), tmp_path / "entities.html")
    browser.open(tmp_path / "entities.html")
    assert shown_after(browser) == ["nested", MARKUP]
    assert browser.run(MARKS.format("")) == [["液压泵漏油", "故障"], ["液压泵", "设备"], [MARKUP[:20], MARKUP]]
    assert browser.run("[document.title, document.images.length]") == ["Entities", 0]


def test_pages_hold_no_markup_of_the_users(tmp_path):
    write_highlights([TRICKY], tmp_path / "entities.html")
    write_report(tmp_path / "report.html", [TRICKY], [[]], analyse_errors([TRICKY], [[]]))
    for page in tmp_path.iterdir():
        assert "<img" not in page.read_text(encoding="utf-8")
