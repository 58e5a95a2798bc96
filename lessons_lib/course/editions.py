"""The lessons have one source, with solutions and outputs. The student edition has neither."""

import copy
import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from lessons_lib.course.predictions import withhold_answers
from lessons_lib.errors import InputError
from lessons_lib.paths import NOTEBOOKS

BEGIN, END = "### BEGIN SOLUTION", "### END SOLUTION"
BLANK = {"en": "# YOUR CODE HERE", "zh": "# 在这里写你的代码"}
POINTS = {"easy": 1, "medium": 2, "hard": 3, "简单": 1, "中等": 2, "困难": 3}
LANGUAGE_KEY = "lesson_language"  # in a notebook's metadata; without it, the lesson is English
FILES = "files"  # in an instructor's own course: the modules, data and pictures that lessons use
_HEADING = re.compile(r"### (?:Exercise|练习) (\d+\.\d+)(?:: |：)(.+)")


@dataclass(frozen=True)
class Exercise:
    number: str  # "3.1"
    title: str
    code_id: str  # the id of the cell that the student fills in
    code_source: str
    check_id: str
    check_source: str
    points: int


def lesson_files(folder: Path) -> list[Path]:
    """The notebooks named NN_name.ipynb, in order."""
    return sorted(folder.glob("[0-9][0-9]_*.ipynb"))


def read_lesson(path: Path) -> NotebookNode:
    """JupyterLab cannot set a cell's id, so an exercise's ids are filled in from its heading."""
    lesson = nbformat.read(path, as_version=4)
    lesson.nbformat_minor = max(lesson.nbformat_minor, 5)  # the first with ids
    taken = {cell.setdefault("id", f"cell-{place}") for place, cell in enumerate(lesson.cells)}
    for place, cell in enumerate(lesson.cells):
        heading = cell.cell_type == "markdown" and _HEADING.match(cell.source)
        if heading and (name := f"exercise-{heading[1].replace('.', '-')}") not in taken:
            code = [later for later in lesson.cells[place:] if later.cell_type == "code"]
            for part, suffix in zip([cell, *code], ("", "-code", "-check"), strict=False):
                part.id = name + suffix
    return lesson


def lesson_bytes(lesson: NotebookNode) -> bytes:
    """The content of a notebook's file, the same on every system."""
    return f"{nbformat.writes(lesson)}\n".encode()


def edition_folder(lang: str, course: Path = NOTEBOOKS) -> Path:
    """An instructor's own course may have only one edition."""
    return course / lang if lang != "en" and (course / lang).is_dir() else course


def fingerprint(value: object) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def read_metadata(path: Path) -> dict[str, Any]:
    """The metadata of a student's file, or none if it is missing or damaged."""
    try:
        return dict(json.loads(path.read_bytes())["metadata"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def language_of(path: Path) -> str | None:
    """The language of a student's copy, or None if it cannot be read."""
    metadata = read_metadata(path)
    if not metadata:
        return None
    return "zh" if metadata.get(LANGUAGE_KEY) == "zh" else "en"


def find_exercises(lesson: NotebookNode) -> list[Exercise]:
    """An exercise is three cells, with ids such as exercise-3-1, ...-code and ...-check."""
    sources = {cell.id: cell.source for cell in lesson.cells}
    names = dict.fromkeys(m[0] for key in sources if (m := re.match(r"exercise-\d+-\d+", key)))
    exercises = []
    for name in names:
        number = name.removeprefix("exercise-").replace("-", ".")
        heading = _HEADING.match(sources.get(name, ""))
        code_id, check_id = f"{name}-code", f"{name}-check"
        if not heading or heading[1] != number or not {code_id, check_id} <= sources.keys():
            raise InputError(
                f"Exercise {number} needs three cells, with the ids {name}, {code_id} and "
                f"{check_id}. The first must start with '### Exercise {number}: ' and a title."
            )
        stated = re.search(rf"^\*(?:Difficulty: |难度：)({'|'.join(POINTS)})", sources[name], re.M)
        code, check = (code_id, sources[code_id]), (check_id, sources[check_id])
        points = POINTS[stated[1]] if stated else 1
        exercises.append(Exercise(number, heading[2], *code, *check, points))
    return exercises


def remove_solutions(source: str, lang: str = "en") -> str:
    """Replace each region between the markers with a blank at the same indentation."""
    lines, inside = [], False
    for line in source.split("\n"):
        marker = line.strip()
        if marker == (BEGIN if inside else END):
            raise InputError(f"'{BEGIN}' and '{END}' must take turns, in that order.")
        if marker == BEGIN:
            indent = line[: line.index(BEGIN)]
            lines += [indent + BLANK[lang], f"{indent}raise NotImplementedError"]
            inside = True
        elif marker == END:
            inside = False
        elif not inside:
            lines.append(line)
    if inside:
        raise InputError(f"'{BEGIN}' has no '{END}' after it.")
    return "\n".join(lines)


def student_edition(lesson: NotebookNode, *, predictions: bool = True) -> NotebookNode:
    """A copy of the lesson with blanks for solutions, which has never been run.

    With `predictions`, their results and answers are withheld too.
    """
    student, lang = copy.deepcopy(lesson), lesson.metadata.get(LANGUAGE_KEY, "en")
    student.metadata["edition"] = "student"
    _mark_checks_as_tests(student)
    if predictions:
        withhold_answers(student, lang)
    for cell in (cell for cell in student.cells if cell.cell_type == "code"):
        cell.outputs, cell.execution_count = [], None
        cell.metadata.pop("execution", None)
        try:
            cell.source = remove_solutions(cell.source, lang)
        except InputError as error:
            raise InputError(f"In the cell {cell.id}: {error}") from None
    return student


def _mark_checks_as_tests(lesson: NotebookNode) -> None:
    """Where nbgrader is installed, its Validate button passes a notebook that has no tests."""
    cells = {cell.id: cell for cell in lesson.cells}
    for exercise in find_exercises(lesson):
        kind = {"grade": True, "solution": False, "locked": False, "task": False}
        name = {"grade_id": exercise.check_id, "points": exercise.points, "schema_version": 3}
        cells[exercise.check_id].metadata.nbgrader = kind | name
