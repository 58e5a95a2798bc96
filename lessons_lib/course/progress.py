"""`lessons progress`: run a student's saved notebooks, and show which exercises pass."""

import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

from lessons_lib.course.answers import UNREADABLE, answer_cells, quick_cells, with_checks
from lessons_lib.course.copies import refuse_old_copy
from lessons_lib.course.editions import (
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
        cells = quick_cells(folder / lesson.name)
    except FileNotFoundError:
        status, summary = "missing", f"The notebook is not in this folder; {FRESH_COPY}."
    except UNREADABLE:
        status, summary = "damaged", f"The notebook cannot be read. Rename it, and {FRESH_COPY}."
    else:
        parts = {one: [*answer_cells(cells, one), one.check_id] for one in exercises}
        cells = with_checks(cells, exercises)
        outputs, stopped = _run_past_failures(cells, list(parts.values()), folder, cell_seconds)
        return [Result(e.number, e.title, *_outcome(parts[e], outputs, stopped)) for e in exercises]
    return [Result(exercise.number, exercise.title, status, summary) for exercise in exercises]


def _run_past_failures(
    cells: dict[str, str], exercises: list[list[str]], folder: Path, seconds: int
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
            if culprit in exercise:
                stopped |= dict.fromkeys(exercise, reason)
    return outputs, stopped


def _run(cells: dict[str, str], folder: Path, seconds: int) -> Iterator[tuple[str, Outputs]]:
    """Run the cells in a new kernel, and yield each one's id and outputs."""
    notebook = new_notebook(cells=[new_code_cell(source) for source in cells.values()])
    client = own_client(notebook, folder, timeout=seconds, allow_errors=True)
    # The files that the cells save go to a scratch folder.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        client.setup_kernel(
            cwd=scratch, cleanup_kc=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ),
    ):
        for index, cell_id in enumerate(cells):
            yield cell_id, client.execute_cell(notebook.cells[index], index).outputs


def _outcome(
    exercise: list[str], outputs: dict[str, Outputs], stopped: dict[str, str]
) -> tuple[str, str]:
    """The status and summary of one exercise, given the ids of its answer's cells and its check."""
    *answer, check = exercise
    if check in stopped:
        return "error", stopped[check]
    if not answer:
        return "missing", f"Its code cell was deleted. Rename the notebook, and {FRESH_COPY}."
    for output in (output for key in exercise for output in outputs.get(key, [])):
        if output.output_type == "error":
            if output.ename == "NotImplementedError":
                return "unsolved", "Not done yet."
            return "error", f"{output.ename}: {output.evalue}".splitlines()[0]
    for output in outputs[check]:
        if output.output_type == "execute_result" and "lessons" in output.metadata:
            return output.metadata.lessons.status, output.metadata.lessons.summary
    return "unchecked", "The check gave no report."
