import io
import json

import pytest

from lessons_lib.cli import build_parser, main
from lessons_lib.commands.data import splits_from
from tests.data.readers.samples import NEWS, ROWS, lcsts, save, table


def test_convert_prints_what_it_can_read_again(tmp_path, capsys):
    path = save(tmp_path / "新闻.csv", table([["标题", "正文", "类别"], *ROWS]), "gbk")
    assert main(["data", "convert", str(path)]) == 0
    printed = capsys.readouterr().out
    assert [json.loads(line) for line in printed.splitlines()] == [
        {"article": e.article, "summary": e.summary, "category": e.category} for e in NEWS
    ]
    assert main(["data", "convert", str(save(tmp_path / "again.jsonl", printed))]) == 0
    assert capsys.readouterr().out == printed


def test_the_flag_in_the_message_settles_it(tmp_path, capsys):
    path = str(save(tmp_path / "a.csv", "标题,摘要,正文\n题,要,文\n"))
    assert main(["data", "convert", path]) == 1
    printed = capsys.readouterr()
    assert not printed.out and "--summary-column" in printed.err
    assert main(["data", "convert", path, "--summary-column", "摘要"]) == 0
    assert json.loads(capsys.readouterr().out)["summary"] == "要"


def test_train_takes_two_parallel_files(tmp_path):
    articles = save(tmp_path / "train.src", "".join(f"第{n}条新闻\n" for n in range(10)))
    summaries = save(tmp_path / "train.tgt", "题\n" * 10)
    arguments = ["train", "--data", str(articles), str(summaries), "--out", "run"]
    assert len(splits_from(build_parser().parse_args(arguments)).train) == 8


def test_output_that_is_not_valid_text_is_escaped(monkeypatch, capsys):
    """A GBK folder name reaches Python like this on a UTF-8 system."""
    monkeypatch.setattr("lessons_lib.commands.data._convert", lambda args: print("\udcd0"))
    assert main(["data", "convert", "x"]) == 0
    assert capsys.readouterr().out == "\\udcd0\n"


def test_swapped_names_are_refused_until_the_flags_settle_it(tmp_path, capsys):
    path = str(save(tmp_path / "a.csv", table([["正文", "标题", "类别"], *ROWS])))
    assert main(["data", "convert", path]) == 1
    assert "look swapped" in capsys.readouterr().err
    flags = ["--article-column", "标题", "--summary-column", "正文"]
    assert main(["data", "convert", path, *flags]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[0])["article"] == NEWS[0].article


def test_flags_name_the_splits_whatever_the_files_are_called(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "PART_III.txt", lcsts([("甲文", "甲", 1), ("乙文", "乙", 5)]))
    save(tmp_path / "a", "丙的正文")
    save(tmp_path / "b", "丙")
    save(tmp_path / "train.txt", lcsts([("丁文", "丁", 2), ("戊文", "戊", 3)]))
    command = "train --train PART_III.txt --validation a b --test train.txt --out run"
    splits = splits_from(build_parser().parse_args(command.split()))
    parts = splits.train, splits.validation, splits.tests["test"]
    assert ["".join(e.summary for e in part) for part in parts] == ["甲乙", "丙", "戊"]


@pytest.mark.parametrize("flags", ["--test a", "--data a --train b", "--data a --validation b"])
def test_splits_are_named_in_one_way(tmp_path, capsys, flags):
    assert main(["train", *flags.split(), "--out", str(tmp_path)]) == 1
    assert "either --data, or --train" in capsys.readouterr().err


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_summarize_writes_a_line_for_each_line(monkeypatch, capsys, newline):
    text = newline.join([NEWS[0].article, "", NEWS[1].article + "\u2028完。", ""])
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert main(["summarize"]) == 0
    assert list(map(bool, capsys.readouterr().out.split("\n"))) == [True, False, True, False]
