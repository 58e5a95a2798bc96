"""The workbook of predictions, and other systems' text files."""

import re
import zipfile
from xml.etree import ElementTree

import openpyxl
import pytest

from lessons_lib.data import Example, generate, load_templates
from lessons_lib.errors import InputError
from lessons_lib.evaluation import lead
from lessons_lib.evaluation.facts import facts_to_state
from lessons_lib.evaluation.scores import beside_lead
from lessons_lib.runs.headlines import one_for_each, read_headlines
from lessons_lib.runs.predictions import predictions_workbook, read_predictions

TEXTS = [
    "=1+1",
    "007",
    "1e5",
    "#N/A",
    "TRUE",
    " 甲\r\n乙\t",
    "\0\a\x1b\uffff",
    "_x0041_",
    "_x0041\a",
]
LONG = ["。" * 32_767, "。" * 32_768, "😀" * 20_000, "\a" * 6000]
EXAMPLES = generate(load_templates(), 200, seed=0)


def write(path, examples, headlines, name="test"):
    path.write_bytes(predictions_workbook({name: beside_lead(examples, headlines, 5)}))
    return path


def test_text_stays_text_within_excels_limits_and_reads_back_exactly(tmp_path):
    examples = [Example(text, text, text) for text in TEXTS + LONG]
    path = write(tmp_path / "p.xlsx", examples, [*TEXTS, *LONG[:-1], ""], name="=a/b")
    found = read_predictions(path)["=a/b"]
    assert [(e.article, e.summary, e.category) for e in found.examples] == [
        (text,) * 3 for text in TEXTS + LONG
    ]
    assert found.headlines == [*TEXTS, *LONG[:-1], ""]

    sheet = ElementTree.fromstring(zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml"))
    assert not sheet.findall(".//{*}f")  # no formula
    cells = {cell.get("r"): cell for cell in sheet.iterfind(".//{*}c")}
    assert {cells[f"C{row + 2}"].get("t") for row in range(len(examples))} == {"inlineStr"}
    assert max(len("".join(c.itertext()).encode("utf-16-le")) for c in cells.values()) == 2 * 32_767


def test_facts_and_order_survive_sorting_and_notes_in_a_spreadsheet(tmp_path, monkeypatch):
    monkeypatch.setattr("lessons_lib.runs.predictions.MAX_ROWS", 150)
    path = write(tmp_path / "p.xlsx", EXAMPLES, lead(EXAMPLES, 9))
    book = openpyxl.load_workbook(path)
    assert [sheet.max_row for sheet in book] == [151, 51]
    book.active.move_range("A2:K2", rows=155)
    book.active.insert_cols(1)
    book.create_sheet("notes").append(["mine"])
    book.save(path)
    found = read_predictions(path)["test"]
    assert (found.headlines, found.lead_length) == (lead(EXAMPLES, 9), 5)
    for ours, original in zip(found.examples, EXAMPLES, strict=True):
        assert sorted(facts_to_state(ours)) == sorted(facts_to_state(original))


def test_other_workbooks_are_refused(tmp_path):
    openpyxl.Workbook().save(path := tmp_path / "p.xlsx")
    with pytest.raises(InputError, match="lacks the columns"):
        read_predictions(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        read_predictions(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("final", [0, 1, 3])
def test_headlines_as_people_save_them(tmp_path, encoding, newline, final):
    lines = ["", "市图书馆开放夜间自习室", "", "球队\x0c夺得冠军,球迷庆祝"]
    (path := tmp_path / "h.txt").write_bytes(
        (newline.join(lines) + newline * final).encode(encoding)
    )
    assert one_for_each(EXAMPLES[:4], read_headlines(path), name=path) == lines


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("h.txt", "", "has 0 lines, but the test set has 2"),
        ("h.txt", "甲\n", "has 1 lines"),
        ("h.txt", "\n甲\n乙\n", "has 3 lines"),
        ("h.txt", "1\t甲\n2\t乙\n", "several columns"),
        ("h.csv", "1,甲\n2,乙\n", "several columns"),
        ("h.jsonl", '{"a": "甲"}\n{"a": "乙"}\n', "JSON"),
        ("h.xlsx", "甲\n乙\n", "no text file"),
    ],
)
def test_lines_that_cannot_be_the_headlines_are_refused(tmp_path, name, text, message):
    (path := tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=re.escape(message)):
        one_for_each(EXAMPLES[:2], read_headlines(path), name=path)


def test_lines_in_another_order_get_a_warning(caplog):
    headlines = lead(EXAMPLES, 20)
    one_for_each(EXAMPLES, headlines, name="h")
    assert not caplog.text
    one_for_each(EXAMPLES, sorted(headlines), name="h")
    assert "in its order" in caplog.text
