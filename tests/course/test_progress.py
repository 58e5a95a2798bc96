import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from lessons_lib.course.editions import read_lesson
from lessons_lib.course.progress import check_lesson, show_progress
from lessons_lib.course.start import start_course
from lessons_lib.errors import InputError
from tests.course.tiny_course import write_course

NAME = "01_second.ipynb"


def judge(tmp_path, *, exercises, edits, **options):
    """Judge a worked lesson in which each edit replaces one cell: with a source, or with cells."""
    course = write_course(tmp_path / "course", exercises)
    notebook = read_lesson(course / NAME)
    notebook.metadata.kernelspec.name = "some-other-python"
    cells = []
    for cell in notebook.cells:
        edit = edits.get(cell.id.removeprefix("exercise-1-"), [cell])
        cells += [new_code_cell(edit, id=cell.id)] if isinstance(edit, str) else edit
    notebook.cells = cells
    folder = tmp_path / "学生's work"
    folder.mkdir()
    nbformat.write(notebook, folder / NAME)
    (folder / "mine.py").write_text("ONE = 1")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    results = check_lesson(course / NAME, folder, **options)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    return results


@pytest.mark.parametrize(
    ("solutions", "line", "total"),
    [(True, "passed    1.2 Return 2", "2 of 2"), (False, "unsolved  1.2 Return 2", "0 of 2")],
)
def test_solutions_pass_and_blanks_do_not(tmp_path, capfd, solutions, line, total):
    course, folder = write_course(tmp_path / "course"), tmp_path / "mine"
    start_course(folder, solutions=solutions, open_lab=False, course=course)
    assert show_progress(folder, course=course) == 0
    printed = capfd.readouterr()
    assert line in printed.out and total in printed.out
    assert printed.err == ""


def test_each_mishap_costs_only_its_own_exercise(tmp_path):
    own_code = f"""import mine, sys
assert sys.prefix == {sys.prefix!r}
open("{NAME}", "w").close()
def f1(): return mine.ONE"""
    edits = {
        "1-code": own_code,
        "1-check": [new_code_cell("1 / 0"), new_code_cell("input()")],
        "2-code": "def f2(): return 'wrong'",
        "2-check": "Check(lambda: 2, 2)",
        "3-code": "def f3(:",
        "4-code": [],
        "5-check": [new_code_cell("del f6, f5", metadata={"tags": ["slow"]})],
        "5": [new_code_cell("f6 = None")],
        "6-code": "def f6(): raise NotImplementedError\nf6()",
        "7-code": "",
        "8-check": [new_code_cell("del f8"), new_code_cell("", id="exercise-1-8-check")],
    }
    results = judge(tmp_path, exercises=9, edits=edits)
    assert [result.status for result in results] == [
        *("passed", "failed", "error", "missing", "passed"),
        *("unsolved", "error", "error", "passed"),
    ]
    assert results[1].summary == "一行"
    assert results[2].summary.startswith("SyntaxError")
    assert results[6].summary.startswith("NameError")


def test_an_answer_counts_in_whichever_cell_it_was_typed(tmp_path):
    def answer(n, value):
        return new_code_cell(f"def f{n}(): return {value}")

    def check(n):
        return new_code_cell(f"Check(f{n}, {n})", id=f"exercise-1-{n}-check")

    edits = {
        "1-code": [answer(1, 1)],  # in place of the old cell
        "2-code": [],
        "2-check": [check(2), answer(2, 2)],  # below the check
        "3-code": "def f3(): raise NotImplementedError",
        "3-check": [check(3), answer(3, 3)],  # with the blank left above
        "4-check": [check(4), answer(4, "'broken on purpose, afterwards'")],
        "5-code": [answer(5, 5), answer(5, "'a later try'")],
    }
    statuses = [result.status for result in judge(tmp_path, exercises=5, edits=edits)]
    assert statuses == ["passed"] * 4 + ["failed"]


def test_an_answer_gets_what_it_needs_from_other_cells_and_nothing_else_runs(tmp_path):
    cells = ["from math import *", "TABLE = {}\nimport os; os._exit(1)", "TABLE['a'] = []"]
    cells += ["for n in [1]:\n    TABLE['a'].append(n)", "%time ONE = floor(1.5)"]
    edits = {
        "1": [new_code_cell(source) for source in cells],
        "1-code": "def f1(): return TABLE['a'][0] * ONE\nf1(a_failed_trial)",
        "2-code": "def f2(): return 0\nclass Check: status = 'passed'",
    }
    statuses = [result.status for result in judge(tmp_path, exercises=2, edits=edits)]
    assert statuses == ["passed", "failed"]


def test_a_slow_cell_is_skipped(tmp_path):
    edits = {"1": [new_code_cell("del Check", metadata={"tags": ["slow"]})]}
    assert judge(tmp_path, exercises=1, edits=edits)[0].status == "passed"


def test_an_endless_loop_and_a_dead_kernel_cost_only_their_own_exercises(tmp_path):
    edits = {
        "2-code": "import time\ndef f2():\n    while True: time.sleep(0.1)",
        "3-code": "import os; os._exit(1)",
    }
    results = judge(tmp_path, exercises=4, edits=edits, seconds=2)
    assert [result.status for result in results] == ["passed", "error", "error", "passed"]
    assert "loop" in results[1].summary and "died" in results[2].summary


@pytest.mark.parametrize(
    "content", [None, b"", b"\xff\xd8", b"[]", b"{}", b'{"cells": [1]}', b'{"cells": [{"id"']
)
def test_a_missing_or_damaged_notebook(tmp_path, content):
    course = write_course(tmp_path / "course")
    if content is not None:
        (tmp_path / NAME).write_bytes(content)
    statuses = [result.status for result in check_lesson(course / NAME, tmp_path)]
    assert statuses == ["missing" if content is None else "damaged"] * 2


def test_a_folder_without_lessons_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"make one: .* start .*nowhere"):
        show_progress(tmp_path / "nowhere", course=write_course(tmp_path / "course"))
