"""The commands as a Chinese student types them, on a machine whose language is English."""

import re
from pathlib import Path

import pytest

from lessons_lib.cli import main
from lessons_lib.course.folders import copy_language
from lessons_lib.language import choose_language

COMMANDS = "start progress doctor translate train evaluate compare summarize slides homework"
ENGLISH = re.compile(r"\b[a-z]{2,} [a-z]{2,} [a-z]{2,}\b")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        "",
        *COMMANDS.split(),
        "data",
        "data tainan",
        "data convert",
        "homework make",
        "homework mark",
    ],
)
def test_help(command, capsys):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help", "--lang", "zh"])
    usage, rest = capsys.readouterr().out.split("\n\n", 1)
    assert usage.startswith("用法：") and "显示这段帮助" in rest and not ENGLISH.search(rest)
    assert choose_language() == "en"


@pytest.mark.parametrize(
    ("arguments", "refusal"),
    [
        ("train", "缺少必需的参数：--out"),
        ("train --out", "参数 --out：需要一个值"),
        ("train --out x --epochs 1 --minutes 1", "不能与参数 --epochs 同时使用"),
        ("doctor model", "无法识别的参数：model"),
        ("model", "'model' 无效"),
    ],
)
def test_argparses_refusals(arguments, refusal, capsys):
    with pytest.raises(SystemExit):
        main(["--lang", "zh", *arguments.split()])
    assert refusal in capsys.readouterr().err


def test_a_refusal_made_of_parts_keeps_the_users_words(capsys, monkeypatch):
    monkeypatch.setenv("LESSONS_LANG", "zh")
    Path("model").write_text('{"article": "甲乙丙丁", "summary": "甲"}\n{"test": 1}\n', "utf-8")
    assert main(["data", "convert", "model"]) == main(["data", "convert", "test"]) == 1
    first, second = capsys.readouterr().err.splitlines()[-2:]
    assert first == 'lessons: model, 第 2 行: 现有的键（test）中没有 "article"。请补上。'
    assert second == "lessons: 无法读取 test：文件或文件夹不存在。请检查路径。"


@pytest.mark.parametrize(("first", "second"), [("en", "zh"), ("zh", "en")])
def test_each_language_has_its_own_copy_and_later_commands_find_it(
    first, second, capsys, monkeypatch
):
    def printed(*arguments):
        assert main(arguments) == 0
        return capsys.readouterr().out

    seen = []
    monkeypatch.setattr(
        "lessons_lib.course.progress.check_lesson", lambda _, at, **__: seen.append(at) or []
    )
    words = {"en": ("Your lessons are in", "exercises pass"), "zh": ("你的课程位于", "道练习")}
    own = Path(f"my-course-{second}")
    printed("start", "--no-open", "--lang", first)
    assert words[second][0] in printed("start", "--no-open", "--lang", second)
    assert (copy_language(Path("my-course")), copy_language(own)) == (first, second)
    assert own.name in printed("start", "--no-open", "--upgrade", "--lang", second)
    assert words[second][1] in printed("progress", "--lang", second) and seen[-1] == own
    assert words[first][1] in printed("progress") and seen[-1] == Path("my-course")
    assert words[second][1] in printed("progress", own.name)
