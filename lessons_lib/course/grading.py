"""The lessons as an nbgrader course: one assignment a lesson, one graded test an exercise."""

import re
from typing import Any

from nbconvert.preprocessors import Preprocessor
from nbformat import NotebookNode
from traitlets import Bool

from lessons_lib.course.editions import (
    edition_folder,
    lesson_bytes,
    lesson_files,
    read_lesson,
    unanswered,
)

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
        lesson = unanswered(read_lesson(path))
        for cell in lesson.cells:
            if cell.cell_type == "markdown":  # a link to another lesson would lead nowhere
                cell.source = re.sub(r"\[([^]]+)\]\(\w+\.ipynb\)", r"\1", cell.source)
        files[f"source/{path.stem}/{path.name}"] = lesson_bytes(lesson)
    return files


class RunEveryTest(Preprocessor):
    """Take the tags off a submission's tests: one that is skipped would earn full marks."""

    enabled = Bool(True)

    def preprocess_cell(
        self, cell: NotebookNode, resources: Any, index: int
    ) -> tuple[NotebookNode, Any]:
        if cell.metadata.get("nbgrader", {}).get("grade"):
            cell.metadata.pop("tags", None)
        return cell, resources
