import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from lessons_lib.course.copies import mark, origin_of
from lessons_lib.course.editions import edition_folder, language_of, read_lesson
from lessons_lib.course.progress import check_lesson
from lessons_lib.course.start import start_course
from lessons_lib.errors import InputError
from tests.course.tiny_course import tiny_lesson, write_course

FIRST_RELEASE = Path(__file__).with_name("first_release_04_masks.json")  # an untouched copy
OLD, NEW = (f"from lessons_lib.{module} import InputError" for module in ("errors.old", "errors"))


@pytest.fixture
def course(tmp_path):
    return write_course(tmp_path / "course")


@pytest.fixture
def folder(tmp_path, course):
    """A copy with an answer in it, after which both lessons changed and a third came."""
    folder = tmp_path / "我的 课程"
    start_course(folder, solutions=False, open_lab=False, course=course)
    path = folder / "01_second.ipynb"
    path.write_bytes(path.read_bytes().replace(b"raise NotImplementedError", b"return 1", 1))
    for number, name in enumerate(["00_first", "01_second", "02_third"]):
        nbformat.write(tiny_lesson(number, exercises=3), course / f"{name}.ipynb")
    return folder


def upgrade(folder, course):
    return start_course(folder, solutions=False, open_lab=False, upgrade=True, course=course)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_backs_up_upgrades_and_then_has_nothing_to_do(folder, course, capsys):
    before = contents(folder)
    assert upgrade(folder, course) == 0
    (backup,) = (folder / "before-upgrade").iterdir()
    saved, printed = contents(backup), capsys.readouterr().out
    assert saved.pop("report.txt").decode() in printed and saved == before
    assert "added 02_third.ipynb" in printed and "close its tab" in printed
    after = contents(folder)
    assert b"return 1" in after["01_second.ipynb"] and b"def f3" in after["01_second.ipynb"]

    upgrade(folder, course)
    start_course(folder, solutions=False, open_lab=False, course=course)
    assert contents(folder) == after and "Nothing needs an upgrade" in capsys.readouterr().out


def test_the_worked_edition_stays_worked(tmp_path, course):
    start_course(tmp_path / "worked", solutions=True, open_lab=False, course=course)
    for name in ("01_second.ipynb", "02_third.ipynb"):
        nbformat.write(tiny_lesson(1, exercises=3), course / name)
    upgrade(tmp_path / "worked", course)
    for path in course.iterdir():
        assert read_lesson(tmp_path / "worked" / path.name).cells == read_lesson(path).cells


def test_the_students_own_files_get_working_imports(folder, course):
    def script(line):
        return f"# coding: gbk\r\n{line}  # 注释\r\n".encode("gbk")

    for name in ("code/mine.py", ".hidden/a.py", "env/lib/a.py", "env/pyvenv.cfg", "notes.txt"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(script(OLD))
    (folder / "marked.py").write_text(OLD, encoding="utf-8-sig")
    nbformat.write(new_notebook(cells=[new_code_cell(OLD)]), folder / "01_second-Copy1.ipynb")
    (folder / "fine.ipynb").write_text(json.dumps(new_notebook(cells=[new_code_cell(NEW)])))
    before = contents(folder)
    upgrade(folder, course)
    after = contents(folder)
    assert after["code/mine.py"] == script(NEW) and after["marked.py"] == NEW.encode("utf-8-sig")
    assert [cell.source for cell in read_lesson(folder / "01_second-Copy1.ipynb").cells] == [NEW]
    for name in (".hidden/a.py", "env/lib/a.py", "notes.txt", "fine.ipynb"):
        assert after[name] == before[name]
    upgrade(folder, course)
    assert contents(folder) == after


@pytest.mark.parametrize("content", [b"", b"\xff", b"[]", b"{}", b'{"nbformat": 4, "cells": [1]}'])
def test_a_damaged_notebook_is_named_and_left_alone(folder, course, capsys, content):
    (folder / "00_first.ipynb").write_bytes(content)
    upgrade(folder, course)
    assert (folder / "00_first.ipynb").read_bytes() == content
    assert "kept 00_first.ipynb\n      It is damaged" in capsys.readouterr().out
    assert b"def f3" in (folder / "01_second.ipynb").read_bytes()


@pytest.mark.parametrize("writes", range(5))
@pytest.mark.parametrize("mishap", [KeyboardInterrupt, OSError])
def test_an_upgrade_that_is_cut_short_loses_nothing(folder, course, monkeypatch, writes, mishap):
    before, allowed = contents(folder), [None] * writes

    def sync(_):
        if not allowed:
            raise mishap
        allowed.pop()

    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, InputError)):
        patch.setattr(os, "fsync", sync)
        upgrade(folder, course)
    assert set(before.values()) <= set(contents(folder).values())
    assert {path.name for path in folder.iterdir()} == {*before, "before-upgrade"}
    upgrade(folder, course)
    sources = [cell.source for cell in read_lesson(folder / "01_second.ipynb").cells]
    assert len(sources) == 10 and "return 1" in sources[2]


def test_a_missing_folder_and_the_courses_own_are_refused(tmp_path, course):
    with pytest.raises(InputError, match="no lessons in"):
        upgrade(tmp_path / "typo", course)
    with pytest.raises(InputError, match="course's own files"):
        upgrade(course, course)
    assert list(tmp_path.iterdir()) == [course]


def test_the_cells_of_the_first_release_are_known():
    copy = read_lesson(FIRST_RELEASE)
    assert list(origin_of(copy).items()) == [(cell.id, mark(cell)) for cell in copy.cells]


@pytest.mark.skipif(os.name == "nt", reason="POSIX quoting")
def test_a_copy_of_the_first_release_is_told_a_command_after_which_its_answers_pass(tmp_path):
    copy, path = read_lesson(FIRST_RELEASE), tmp_path / "my course" / "04_masks.ipynb"
    cells = {cell.id: cell for cell in copy.cells}
    cells["exercise-4-1-code"].source = (
        "from lessons_lib.model.linear import linear, Linear\n"
        "from lessons_lib.model.positions import sinusoidal_positions\n"
        "def my_causal_mask(length):\n"
        "    return torch.ones_like(Linear(length, length).weight).tril() > math.sin(0)"
    )
    path.parent.mkdir()
    nbformat.write(copy, path)

    start = [sys.executable, "-m", "lessons_lib", "start", path.parent, "--no-open"]
    refused = subprocess.run(start, capture_output=True, encoding="utf-8")
    assert refused.returncode == 1 and "需要升级" in refused.stderr  # the copy is Chinese
    advised = shlex.split(refused.stderr.splitlines()[-1])
    done = subprocess.run([*advised, "--no-open"], capture_output=True, encoding="utf-8")
    assert "linear.linear 已不存在" in done.stdout and "你的版本已保留" not in done.stdout
    assert {language_of(lesson) for lesson in path.parent.glob("*.ipynb")} == {"zh"}
    results = check_lesson(edition_folder("zh") / path.name, path.parent)
    assert [result.status for result in results].count("passed") == 1
