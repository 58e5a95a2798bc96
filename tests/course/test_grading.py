"""The course folder, and real nbgrader marking five students' work in it."""

import csv
import json
import os
import subprocess
import sys
import sysconfig
from importlib.util import find_spec

import nbformat
import pytest

from lessons_lib.course.editions import find_exercises, lesson_files, read_lesson, student_edition
from lessons_lib.course.grading import assignment_files
from lessons_lib.paths import NOTEBOOKS

needs_nbgrader = pytest.mark.skipif(
    not find_spec("nbgrader"), reason="no nbgrader: install the `grading` extra to run this"
)
LESSON = "04_masks"  # it has an exercise worth 1 point, 4.1, and cells that train models
# The student who never finishes waits in this one cell. The other cells keep the usual limit.
IMPATIENT = 'c.Execute.timeout_func = lambda cell: 4 if cell.id == "exercise-4-1-check" else 60\n'


@pytest.mark.parametrize(("lang", "folder"), [("en", NOTEBOOKS), ("zh", NOTEBOOKS / "zh")])
def test_every_exercise_has_an_answer_and_a_locked_test(lang, folder):
    files = assignment_files(lang)
    assert len(files) == 1 + len(lesson_files(folder))
    for path in lesson_files(folder):
        cells = json.loads(files[f"source/{path.stem}/{path.name}"])["cells"]
        marked = {c["id"]: c["metadata"]["nbgrader"] for c in cells if "nbgrader" in c["metadata"]}
        for exercise in find_exercises(read_lesson(path)):
            assert marked.pop(exercise.code_id)["solution"]
            test = marked.pop(exercise.check_id)
            assert test["grade"] and test["locked"] and test["points"] in (1, 2, 3)
        assert not marked
        assert not any(cell.get("outputs") for cell in cells)


def nbgrader(course, *arguments):
    """nbgrader calls another program by name, so it needs the PATH of an active environment."""
    active = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    command = [sys.executable, "-m", "nbgrader", *arguments]
    done = subprocess.run(command, cwd=course, env=active, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")


def cells_of(course, *folders):
    notebook = read_lesson(course.joinpath(*folders, LESSON, f"{LESSON}.ipynb"))
    return notebook, {cell.id: cell for cell in notebook.cells}


def submit(course, student, *, causal_mask=None, blank=False):
    """Hand in the released notebook with the course's solutions, or another answer to 4.1."""
    notebook, cells = cells_of(course, "release")
    for cell in [] if blank else cells_of(course, "source")[0].cells:
        if cell.id.endswith("-code"):
            cells[cell.id].source = cell.source
    if causal_mask:
        cells["exercise-4-1-code"].source = f"def my_causal_mask(length):\n    {causal_mask}"
    if blank:  # no way of avoiding a test may earn its marks
        cells["exercise-4-1-check"].metadata.tags = ["slow"]
        cells["exercise-4-2-check"].source = "pass"
        notebook.cells.remove(cells["exercise-4-3-check"])
    folder = course / "submitted" / student / LESSON
    folder.mkdir(parents=True)
    nbformat.write(notebook, folder / f"{LESSON}.ipynb")


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = tmp_path_factory.mktemp("grading") / "课程 one"
    subprocess.run([sys.executable, "-m", "lessons_lib", "assignments", course], check=True)
    with (course / "nbgrader_config.py").open("a", encoding="utf-8") as config:
        config.write(IMPATIENT)
    nbgrader(course, "generate_assignment", LESSON)
    submit(course, "right")
    submit(course, "blank", blank=True)
    submit(course, "wrong", causal_mask="return torch.ones(length, length).bool().triu()")
    borrowed = "from lessons_lib.model import causal_mask as made; return made(length)"
    submit(course, "borrowed", causal_mask=borrowed)
    submit(course, "endless", causal_mask="while True: pass")
    nbgrader(course, "autograde", LESSON)
    nbgrader(course, "export")
    return course


@needs_nbgrader
def test_students_get_the_whole_lesson_without_solutions(course):
    _, released = cells_of(course, "release")
    original = read_lesson(NOTEBOOKS / f"{LESSON}.ipynb")
    assert list(released) == [cell.id for cell in student_edition(original).cells]
    for exercise in find_exercises(original):
        assert "raise NotImplementedError" in released[exercise.code_id].source
        assert "return" not in released[exercise.code_id].source
        assert released[exercise.check_id].metadata.editable is False


@needs_nbgrader
def test_a_wrong_or_endless_answer_costs_only_its_own_marks(course):
    with (course / "grades.csv").open(encoding="utf-8", newline="") as file:
        marks = {
            row["student_id"]: (row["score"], row["max_score"]) for row in csv.DictReader(file)
        }
    full = sum(one.points for one in find_exercises(read_lesson(NOTEBOOKS / f"{LESSON}.ipynb")))
    expected = {"right": full, "blank": 0} | dict.fromkeys(
        ["wrong", "borrowed", "endless"], full - 1
    )
    assert marks == {student: (f"{score}.0", f"{full}.0") for student, score in expected.items()}


@needs_nbgrader
def test_the_marked_notebook_says_why(course):
    def errors(student):
        outputs = cells_of(course, "autograded", student)[1]["exercise-4-1-check"].outputs
        return " ".join(f"{output.get('ename')}: {output.get('evalue')}" for output in outputs)

    assert "Evidence:" in errors("wrong") and "Hint:" in errors("wrong")
    assert "ready-made" in errors("borrowed")
    assert "CellTimeoutError" in errors("endless")


@needs_nbgrader
def test_marking_trains_nothing(course):
    cells = cells_of(course, "autograded", "right")[0].cells
    slow = [cell for cell in cells if "slow" in cell.metadata.get("tags", [])]
    assert slow and all(cell.execution_count is None for cell in slow)


@needs_nbgrader
def test_validate_fails_each_blank_of_a_working_copy_and_passes_an_answer(tmp_path):
    from nbgrader.validator import Validator

    worked = read_lesson(NOTEBOOKS / "00_environment.ipynb")
    lesson, (first, *others) = student_edition(worked), find_exercises(worked)
    lesson.cells = [cell for cell in lesson.cells if "slow" not in cell.metadata.get("tags", [])]
    next(cell for cell in lesson.cells if cell.id == first.code_id).source = first.code_source
    nbformat.write(lesson, tmp_path / "mine.ipynb")
    failed = Validator().validate(str(tmp_path / "mine.ipynb"))["failed"]
    assert [cell["source"] for cell in failed] == [one.check_source for one in others]
