import json
import os
import random

import pytest

from lessons_lib.data.examples import Example
from lessons_lib.data.files import read_examples, write_rows
from lessons_lib.data.readers import text as text_reader
from lessons_lib.errors import InputError

ROW = {
    "article": "青禾图书馆今天重新开放，藏书三万册。",
    "summary": "图书馆开放",
    "category": "文化",
}
LINE = json.dumps(ROW, ensure_ascii=False)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / "我的 新闻.jsonl"
        path.write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return read_examples(path)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_line_ends_and_blank_lines(read, encoding, newline):
    assert read(newline.join(["", LINE, " ", LINE]), encoding) == [Example(**ROW)] * 2


def test_files_joined_with_their_boms(read):
    assert len(read(f"\ufeff{LINE}\n" * 3)) == 3


def test_keys_in_any_case_and_optional_category(read):
    text = '{"Article": " a ", "SUMMARY": "b", "id": 1}\n{"article":"c","summary":"d","category":0}'
    assert read(text) == [Example("a", "b"), Example("c", "d", "0")]


def test_awkward_characters_survive_a_round_trip(tmp_path):
    rng = random.Random(0)
    alphabet = '新闻摘要，。ab "\\\n\t\u2028\u2029\x85😀★'
    for number in range(30):
        rows = [
            {"article": f"头{''.join(rng.choices(alphabet, k=30))}尾", "summary": "题"}
            for _ in range(rng.randint(1, 20))
        ]
        write_rows(tmp_path / str(number), rows)
        assert read_examples(tmp_path / str(number)) == [Example(**row) for row in rows]


def test_empty_rows_are_skipped_aloud(read, caplog):
    text = f'{LINE}\n\n{{"article": " ", "summary": "b"}}\n{{"article": "a", "summary": null}}'
    assert read(text) == [Example(**ROW)]
    assert "skipped 2 of 3 rows" in caplog.text and "line 3, line 4" in caplog.text


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (LINE[:-3], "not valid JSON"),
        ("1", "not a JSON object"),
        ('{"id": "a", "summary": "b"}', r'no "article" among the keys \(id, summary\)'),
        ('{"article": "a", "summary": {"b": 1}}', '"summary" is not text'),
        (r'{"article": "a\ud83d", "summary": "b"}', "a character is damaged"),
    ],
)
def test_broken_row_names_file_and_line(read, line, cause):
    with pytest.raises(InputError, match=rf"我的 新闻\.jsonl, line 3: {cause}"):
        read(f"{LINE}\n\n{line}\n")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b" \r\n", "is empty"),
        (b'{"article": "", "summary": ""}', "no row with both"),
        (random.Random(0).randbytes(5000), "is not text"),
        (bytes(5000), "is not text"),
    ],
    ids=["empty", "blank", "no-rows", "binary", "zeros"],
)
def test_unusable_file(read, data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent"):
        read_examples(tmp_path / "absent")
    with pytest.raises(InputError, match="holds nothing"):
        read_examples(tmp_path)


def test_size_limit(read, monkeypatch):
    monkeypatch.setattr(text_reader, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        read(LINE)


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
@pytest.mark.parametrize("size", range(150, 160))
def test_the_encoding_is_found_wherever_the_sample_ends(read, monkeypatch, encoding, size):
    monkeypatch.setattr(text_reader, "SAMPLE_BYTES", size)
    assert read(f"{LINE}\n" * 9, encoding) == [Example(**ROW)] * 9


def test_bad_byte_past_the_sample_names_its_line(read, monkeypatch):
    monkeypatch.setattr(text_reader, "SAMPLE_BYTES", 10)
    with pytest.raises(InputError, match="line 2: a character is damaged"):
        read(f"{LINE}\n".encode() + LINE.encode("gbk"))


@pytest.mark.parametrize(
    ("name", "data", "advice"),
    [
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", r"Save it as \.xlsx"),
        ("a.docx", b"PK\x03\x04", "is a document"),
        ("a.xlsx", b"PK\x03\x04", "is damaged"),
        ("a.pdf", b"%PDF-1.7", "is a PDF"),
        ("a.zip", b"PK\x03\x04", "Unpack it"),
        ("a.jsonl.gz", b"\x1f\x8b\x08", "Unpack it"),
        ("a.tar", b"news.csv" + bytes(500), "Unpack it"),
        ("a.txt", "今天下雨。\n明天放晴。\n".encode(), "no pairs of article and summary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_get_advice(tmp_path, name, data, advice):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=advice):
        read_examples(tmp_path / name)


def test_accents_in_english_are_not_taken_for_gbk(read):
    row = {"article": "The prize went to Rië Nôrä-Riçtögô on Monday.", "summary": "Prize won"}
    assert read(json.dumps(row, ensure_ascii=False)) == [Example(**row)]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_pipe_is_refused_since_it_can_be_read_only_once(tmp_path):
    os.mkfifo(tmp_path / "news.jsonl")
    with pytest.raises(InputError, match="is a pipe"):
        read_examples(tmp_path / "news.jsonl")


@pytest.mark.parametrize(
    "article",
    ["Müller won the race.", "The city’s cafés are open.", "El niño llegó el miércoles a España."],
)
def test_windows_1252_is_not_taken_for_gbk(read, article):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read(json.dumps({"article": article, "summary": "News"}, ensure_ascii=False), "cp1252")
