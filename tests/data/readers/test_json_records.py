import json

import pytest

from lessons_lib.data.examples import Example
from lessons_lib.data.files import read_examples
from lessons_lib.errors import InputError
from tests.data.readers.samples import PAIRS, save

LAYOUTS = {
    "lines": lambda records: "\n".join(map(json.dumps, records)),
    "array": json.dumps,
    "indented array": lambda records: json.dumps(records, indent=2, ensure_ascii=False),
    "indented objects": lambda records: "\n".join(json.dumps(r, indent=2) for r in records),
    "wrapped": lambda records: json.dumps({"version": 1, "data": records}, indent=2),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "keys",
    ["content summary", "text summary", "article summarization", "article highlights", "src tgt"],
)
def test_layouts_and_keys(tmp_path, layout, keys):
    article, summary = keys.split()
    records = [{"id": "a1", summary: e.summary, article: e.article} for e in PAIRS]
    assert read_examples(save(tmp_path / "news.txt", LAYOUTS[layout](records))) == PAIRS


def test_paragraph_marks_and_lists_of_sentences(tmp_path):
    text = json.dumps({"article": "上。<Paragraph>下。", "highlights": ["One", "Two"]})
    assert read_examples(save(tmp_path / "a.json", text)) == [Example("上。\n下。", "One\nTwo")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('\n[\n{"text": "a", "title": "b"},\n{"text" "a"}\n]', "line 4: not valid JSON"),
        ('[{"text": "a", "title": "b"}, 7]', "item 2 of the array at line 1: not a JSON object"),
        ('{"text": "a", "title": "b", "summary": "c"}', "could be column 2 'title' or 3 'summary'"),
    ],
)
def test_unusable_json(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_examples(save(tmp_path / "a.json", text))


TITLES, TEXTS = [e.summary for e in PAIRS], [e.article for e in PAIRS]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "table",
    [
        {"version": 1, "title": TITLES, "content": TEXTS, "id": [7, 8, 9]},
        {"data": {"title": TITLES, "content": TEXTS}},
        {"title": dict(enumerate(TITLES)), "content": dict(enumerate(TEXTS))},
        {f"n{n}": {"title": e.summary, "content": e.article} for n, e in enumerate(PAIRS)},
    ],
    ids=["lists", "wrapped", "columns by index", "rows by id"],
)
def test_one_object_that_holds_a_table(tmp_path, table, indent):
    assert read_examples(save(tmp_path / "a.json", json.dumps(table, indent=indent))) == PAIRS


@pytest.mark.parametrize(
    ("table", "sizes"),
    [
        ({"title": TITLES[:2], "content": TEXTS}, '"title" has 2, "content" has 3'),
        ({"train": [{"text": "文"}], "test": [{"text": "文"}]}, '"train" has 1, "test" has 1'),
    ],
)
def test_lists_that_are_no_table(tmp_path, table, sizes):
    with pytest.raises(InputError, match=sizes):
        read_examples(save(tmp_path / "a.json", json.dumps(table)))


def test_rows_of_equally_long_lists_are_joined_aloud(tmp_path, caplog):
    line = json.dumps({"title": TITLES, "content": TEXTS}) + "\n"
    assert len(read_examples(save(tmp_path / "a.jsonl", line * 2))) == 2
    assert "If they are separate pairs" in caplog.text


@pytest.mark.parametrize(
    "row",
    [{"title": "题", "content": ["上", "下"], "tags": ["甲"]}, {"a": "题", "b": ["上", "下"]}],
)
def test_a_single_row_with_lists_is_no_table(tmp_path, row):
    assert read_examples(save(tmp_path / "a.json", json.dumps(row))) == [Example("上\n下", "题")]
