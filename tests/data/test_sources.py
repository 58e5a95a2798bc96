"""Every file and sheet is used, or is named."""

import os

import pytest

from lessons_lib.data.corpus import load_all, load_splits, load_test
from lessons_lib.errors import InputError
from tests.data.readers.samples import NEWS, save
from tests.data.readers.test_workbooks import workbook
from tests.data.test_corpus import folder, load, numbers

ARTICLE = "图书馆开放\n整修结束，今天开放。\n"


def book(path, **sheets):
    tables = {
        name: [["标题", "正文"], *([str(n), f"第{n}条新闻"] for n in members)]
        for name, members in sheets.items()
    }
    workbook(**tables).save(path / "新闻.xlsx")
    return path / "新闻.xlsx"


@pytest.mark.parametrize("name", ["testA.csv", "validate.csv", "测试数据.csv", "holdout.txt"])
def test_no_split_is_drawn_beside_a_file_that_may_be_that_split(tmp_path, name):
    save(folder(tmp_path, train=range(20)) / name, "标题,正文\n题,文。\n")
    with pytest.raises(InputError, match=f"split of {name}.*--test"):
        load_splits(tmp_path)


def test_nor_beside_such_a_folder(tmp_path):
    for name in ("train", "testA"):
        save(tmp_path / name / "1.txt", ARTICLE)
    with pytest.raises(InputError, match="split of testA"):
        load_splits(tmp_path)


def test_what_lies_beside_the_splits_is_named(tmp_path, caplog):
    names = ["notes.txt", "README.md", "train.py", ".DS_Store", "runs/a/model.json"]
    for name in names:
        save(tmp_path / name, ARTICLE)
    assert load(folder(tmp_path, train=range(20), test=[99]))[2] == [99]
    assert all(name.split("/")[0] in caplog.text for name in names)
    assert load(folder(tmp_path, validation=[98], extra=[97]))[1] == [98]
    assert "extra.jsonl" in caplog.text and "train.jsonl" not in caplog.text
    load_test(tmp_path)
    assert "train.jsonl" in caplog.text


def test_what_lies_beside_the_only_corpus_is_named(tmp_path, caplog):
    for name in ("x.src", "x.tgt", "more.parquet", "说明.txt"):
        save(tmp_path / name, "文\n")
    assert len(load_all(tmp_path)) == 1
    assert "more.parquet" in caplog.text and "说明.txt" in caplog.text
    assert "x.tgt" not in "".join(r.message for r in caplog.records if r.levelname == "WARNING")


@pytest.mark.parametrize("below", ["", "社会"])
def test_a_title_is_not_taken_for_a_split_or_a_note(tmp_path, caplog, below):
    titles = ["1", "Night train returns", "Eye test, free", "说明会召开", "License fees", "测试"]
    for title in titles:
        save(tmp_path / below / f"{title}.txt", f"{title}\nIt opens, at last.\nAll may come.\n")
    assert sorted(example.summary for example in load_all(tmp_path)) == sorted(titles)
    assert not caplog.text


@pytest.mark.parametrize("header", ["标题,正文\n", ""])
def test_tables_in_txt_files_are_splits_beside_a_note(tmp_path, header):
    save(tmp_path / "notes.txt", ARTICLE)
    save(tmp_path / "test.txt", header + "".join(f"{e.summary},{e.article}\n" for e in NEWS))
    assert len(load_test(tmp_path)[0]) == 3


@pytest.mark.skipif(os.name == "nt", reason="links need special rights")
def test_a_table_or_a_linked_folder_among_articles_is_named(tmp_path, caplog):
    save(tmp_path / "news" / "1.txt", ARTICLE)
    save(tmp_path / "news" / "more.txt", "标题,正文\n题,文。\n")
    (tmp_path / "news" / "体育").symlink_to(save(tmp_path / "other" / "2.txt", ARTICLE).parent)
    assert len(load_all(tmp_path / "news")) == 1
    assert "more.txt" in caplog.text and "体育" in caplog.text


def test_sheets_named_for_splits_are_splits(tmp_path):
    path = book(tmp_path, 测试集=[5], train1=[1], train2=[2, 3], Dev=[4])
    assert load(path) == load(tmp_path) == [[1, 2, 3], [4], [5]]
    assert numbers(*load_test(path)) == [[5], [4]]


@pytest.mark.parametrize("sheets", [{"五月": range(9), "六月": [9]}, {"test": range(10)}])
def test_other_sheets_are_pooled(tmp_path, sheets):
    assert list(map(len, load(book(tmp_path, **sheets)))) == [8, 1, 1]


def test_a_sheet_of_no_split_beside_splits_is_refused(tmp_path):
    with pytest.raises(InputError, match="but not testA"):
        load_splits(book(tmp_path, train=range(20), testA=[99]))


def test_sheets_that_are_pooled_into_one_split_are_named(tmp_path, caplog):
    book(tmp_path, train=range(20), test=[99]).rename(tmp_path / "train.xlsx")
    load_splits(tmp_path)
    assert "every sheet is in the train set, even test" in caplog.text


def test_format_1_runs_get_the_rows_that_they_began_with(tmp_path):
    path = book(tmp_path, train=range(20), test=range(20, 30))
    assert len(load_splits(path, format_1=True).train) == 24
    assert len(load_splits(folder(tmp_path, train=range(20)), format_1=True).train) == 16
