"""The lessons as an nbgrader course: one assignment a lesson, one graded test an exercise."""

import ast
import re
from typing import Any

from nbconvert.preprocessors import Preprocessor
from nbformat import NotebookNode
from traitlets import Bool

from lessons_lib.course.editions import (
    edition_folder,
    find_exercises,
    lesson_bytes,
    lesson_files,
    read_lesson,
)
from lessons_lib.paths import NOTEBOOKS

POINTS = {"easy": 1, "medium": 2, "hard": 3}
CONFIG = """\
# nbgrader reads this file when it is run in this folder.
c = get_config()

c.CourseDirectory.course_id = "transformer-lessons"

# A cell still running after this many seconds is interrupted, and marking goes on with the next.
c.Execute.timeout = 60

# Cells tagged "slow" train models. Students keep them, but no exercise needs them to be marked.
c.Execute.skip_cells_with_tag = "slow"

# A test that was deleted is put back, and one that was tagged "slow" runs all the same.
c.OverwriteCells.add_missing_cells = True
c.Autograde.sanitize_preprocessors.append("lessons_lib.course.grading.RunEveryTest")
"""


def assignment_files(lang: str) -> dict[str, bytes]:
    """The content of each file of the course folder, by its path within that folder."""
    files = {"nbgrader_config.py": CONFIG.encode()}
    for path in lesson_files(edition_folder(lang)):
        lesson = read_lesson(path)
        mark_up(lesson, points=exercise_points(read_lesson(NOTEBOOKS / path.name)))
        files[f"source/{path.stem}/{path.name}"] = lesson_bytes(lesson)
    return files


def exercise_points(english_lesson: NotebookNode) -> dict[str, int]:
    """What each exercise is worth, by the id of its first cell, which states its difficulty."""
    return {
        cell.id: POINTS[stated[1]]
        for cell in english_lesson.cells
        if (stated := re.search(r"^\*Difficulty: (\w+)", cell.source, re.MULTILINE))
    }


def mark_up(lesson: NotebookNode, *, points: dict[str, int]) -> None:
    """Clear the lesson's outputs, and tell nbgrader which cells are answers and which are tests."""
    cells = {cell.id: cell for cell in lesson.cells}
    for cell in lesson.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
        else:  # each assignment has a folder of its own, so a link to another lesson leads nowhere
            cell.source = re.sub(r"\[([^]]+)\]\(\w+\.ipynb\)", r"\1", cell.source)
    for exercise in find_exercises(lesson):
        answer, test = cells[exercise.code_id], cells[exercise.check_id]
        worth = points[exercise.code_id.removesuffix("-code")]
        common = {"schema_version": 3, "task": False}
        answer.metadata.nbgrader = dict(
            common, grade_id=answer.id, solution=True, grade=False, locked=False
        )
        test.metadata.nbgrader = dict(
            common, grade_id=test.id, solution=False, grade=True, locked=True, points=worth
        )
        test.source = as_test(test.source)


def as_test(check: str) -> str:
    """A check ends with its report. nbgrader takes marks off only for an error, so raise it."""
    lines = check.splitlines()
    last = ast.parse(check).body[-1].lineno - 1
    lines[last] = f"_report = {lines[last]}"
    return "\n".join([*lines, "assert _report.ok, _report", "print(_report)"])


class RunEveryTest(Preprocessor):
    """Take the tags off a submission's tests: one that is skipped would earn full marks."""

    enabled = Bool(True)

    def preprocess_cell(
        self, cell: NotebookNode, resources: Any, index: int
    ) -> tuple[NotebookNode, Any]:
        if cell.metadata.get("nbgrader", {}).get("grade"):
            cell.metadata.pop("tags", None)
        return cell, resources
