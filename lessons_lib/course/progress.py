"""`lessons progress`: run a student's saved notebooks, and show which exercises pass."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

from lessons_lib.course.copies import refuse_old_copy
from lessons_lib.course.editions import (
    Exercise,
    edition_folder,
    find_exercises,
    language_of,
    lesson_files,
    read_lesson,
)
from lessons_lib.course.kernel import own_client
from lessons_lib.errors import InputError
from lessons_lib.invocation import command
from lessons_lib.language import choose_language, pad, say, translate
from lessons_lib.paths import NOTEBOOKS

CELL_SECONDS = 60
FRESH_COPY = "the command below adds a fresh copy"

Outputs = list[NotebookNode]


@dataclass(frozen=True)
class Result:
    number: str  # "3.1"
    title: str
    # From the check: "passed", "failed", "unsolved" or "unchecked".
    # If it gave no answer: "error", "missing" (the notebook or the cell) or "damaged".
    status: str
    summary: str


def show_progress(folder: Path, *, course: Path = NOTEBOOKS) -> int:
    """Print each exercise's result as its lesson finishes. Unfinished work is not an error."""
    lessons = lesson_files(course)
    if not any((folder / lesson.name).exists() for lesson in lessons):
        raise InputError(
            f"There are no lessons in {folder}. Name the folder that holds your notebooks, "
            f"or make one: {command('start', folder)}"
        )
    refuse_old_copy(folder, course)
    statuses = []
    for lesson in lessons:
        edition = edition_folder(language_of(folder / lesson.name) or choose_language(), course)
        results = check_lesson(edition / lesson.name, folder)
        if results:
            print(lesson.name)
        for result in results:
            status = translate(result.status, context="status")
            print(f"  {pad(status, 10)}{result.number} {result.title}", flush=True)
            if result.status not in ("passed", "unsolved"):
                print(f"  {'':<10}{translate(result.summary)}", flush=True)
            statuses.append(result.status)
    if {"missing", "damaged"} & set(statuses):
        start = command("start", folder, with_lang=False)
        say(f"\nTo add the lessons that the folder lacks: {start}")
    say(f"\n{statuses.count('passed')} of {len(statuses)} exercises pass.")
    return 0


def check_lesson(lesson: Path, folder: Path, *, cell_seconds: int = CELL_SECONDS) -> list[Result]:
    """Judge the folder's copy of a lesson with the checks in `lesson`, the course's own file."""
    exercises = find_exercises(read_lesson(lesson))
    if not exercises:
        return []
    try:
        cells = _cells_to_run(folder / lesson.name, exercises)
    except FileNotFoundError:
        status, summary = "missing", f"The notebook is not in this folder; {FRESH_COPY}."
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        status, summary = "damaged", f"The notebook cannot be read. Rename it, and {FRESH_COPY}."
    else:
        outputs, stopped = _run_past_failures(cells, exercises, folder, cell_seconds)
        return [
            Result(exercise.number, exercise.title, *_outcome(exercise, outputs, stopped))
            for exercise in exercises
        ]
    return [Result(exercise.number, exercise.title, status, summary) for exercise in exercises]


def _cells_to_run(path: Path, exercises: list[Exercise]) -> dict[str, str]:
    """The student's code by cell id, with the course's checks, up to the last of those checks."""
    cells: dict[str, str] = {}
    for position, cell in enumerate(json.loads(path.read_bytes())["cells"]):
        if cell["cell_type"] == "code" and "slow" not in cell["metadata"].get("tags", []):
            has_own_id = "id" in cell and cell["id"] not in cells
            cells[cell["id"] if has_own_id else f"cell {position}"] = "".join(cell["source"])
    order, checks = list(cells), []
    for exercise in exercises:
        code, check = exercise.code_id, exercise.check_id
        if code in order:
            if check not in order[order.index(code) :]:  # deleted, or moved above the code
                order = [cell_id for cell_id in order if cell_id != check]
                order.insert(order.index(code) + 1, check)
            cells[check] = exercise.check_source
            checks.append(check)
    end = max((order.index(check) + 1 for check in checks), default=0)
    return {cell_id: cells[cell_id] for cell_id in order[:end]}


def _run_past_failures(
    cells: dict[str, str], exercises: list[Exercise], folder: Path, seconds: int
) -> tuple[dict[str, Outputs], dict[str, str]]:
    """Run the cells. If one hangs or kills the kernel, start again without it.

    Returns, by cell id, the outputs of the cells that finished and why the others did not.
    """
    outputs: dict[str, Outputs] = {}
    stopped: dict[str, str] = {}
    while remaining := {key: source for key, source in cells.items() if key not in stopped}:
        finished = 0
        try:
            for cell_id, cell_outputs in _run(remaining, folder, seconds):
                outputs[cell_id] = cell_outputs
                finished += 1
            break
        except CellTimeoutError:
            reason = f"Still running after {seconds} seconds. Look for a loop that never ends."
        except DeadKernelError:
            reason = "Python died while running this. It may have run out of memory."
        culprit = list(remaining)[finished]
        stopped[culprit] = reason
        for exercise in exercises:  # drop the whole exercise, or later cells would call it again
            if culprit in (exercise.code_id, exercise.check_id):
                stopped[exercise.code_id] = stopped[exercise.check_id] = reason
    return outputs, stopped


def _run(cells: dict[str, str], folder: Path, seconds: int) -> Iterator[tuple[str, Outputs]]:
    """Run the cells in a new kernel, and yield each one's id and outputs."""
    notebook = new_notebook(cells=[new_code_cell(source) for source in cells.values()])
    client = own_client(notebook, timeout=seconds, allow_errors=True)
    # The cells may import the student's modules, but the files they save go to a scratch folder.
    prelude = f"import sys; sys.path.append({str(folder.resolve())!a}); sys.dont_write_bytecode = 1"
    client.extra_arguments = [f"--IPKernelApp.exec_lines={prelude}"]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        client.setup_kernel(
            cwd=scratch, cleanup_kc=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ),
    ):
        for index, cell_id in enumerate(cells):
            yield cell_id, client.execute_cell(notebook.cells[index], index).outputs


def _outcome(
    exercise: Exercise, outputs: dict[str, Outputs], stopped: dict[str, str]
) -> tuple[str, str]:
    """The status and summary of one exercise."""
    if exercise.code_id in stopped:
        return "error", stopped[exercise.code_id]
    if exercise.code_id not in outputs:
        return "missing", f"Its code cell was deleted. Rename the notebook, and {FRESH_COPY}."
    for output in outputs[exercise.code_id] + outputs[exercise.check_id]:
        if output.output_type == "error":
            if output.ename == "NotImplementedError":
                return "unsolved", "Not done yet."
            return "error", f"{output.ename}: {output.evalue}".splitlines()[0]
    for output in outputs[exercise.check_id]:
        if output.output_type == "execute_result" and "lessons" in output.metadata:
            return output.metadata.lessons.status, output.metadata.lessons.summary
    return "unchecked", "The check gave no report."
