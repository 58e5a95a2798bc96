"""`carry_over`: bring the student's answers from earlier lessons into this one.

The saved notebook is the only copy of an answer. Of it, just the statements that the exercise's
check depends on are run. An answer is used if it passes; otherwise the library's piece stands in.
"""

import ctypes
import linecache
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lessons_lib.course.answers import UNREADABLE, quick_cells, with_checks
from lessons_lib.course.editions import Exercise, find_exercises, lesson_files, read_lesson
from lessons_lib.course.needs import needed
from lessons_lib.course.upgrade.statements import statements
from lessons_lib.errors import InputError
from lessons_lib.language import translate
from lessons_lib.paths import NOTEBOOKS

SECONDS = 20
WHOSE = {
    "passed": "**yours**",
    "unsolved": "the library's: yours is not written yet, or not saved",
    "failed": "the library's: yours does not pass its check yet",
    "missing": "the library's: that lesson is not in this folder",
}


def carry_over(*names: str) -> Any:
    """The named pieces, each the student's own or the library's, and a table that says which."""
    from IPython.display import display

    carrier = _Carrier()
    pieces = carrier.carry_over(*names)
    rows = [[translate(heading) for heading in ("Piece", "Exercise", "Whose")], ["---"] * 3]
    for name, (number, status, _) in sorted(carrier.found.items(), key=_in_order):
        rows.append([f"`{name}`", number, translate(WHOSE[status])])
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    display({"text/markdown": table, "text/plain": table}, raw=True)
    return pieces


def _in_order(item: tuple[str, tuple[str, str, Any]]) -> list[int]:
    return [int(part) for part in item[1][0].split(".")]


class _Carrier:
    def __init__(self) -> None:
        self.found: dict[str, tuple[str, str, Any]] = {}  # the exercise, its status, the piece
        self.asked: set[str] = set()

    def carry_over(self, *names: str) -> Any:
        pieces = tuple(map(self.get, names))
        return pieces[0] if len(pieces) == 1 else pieces

    def get(self, name: str) -> Any:
        from lessons_lib.teaching.pieces import PIECES  # it imports torch

        if name not in PIECES:
            raise InputError(f"{name} is not carried over. Choose from: {', '.join(PIECES)}")
        piece = PIECES[name]
        if name not in self.found:
            if name in self.asked:  # an answer that carries itself over
                return piece.library(self.get)
            self.asked.add(name)
            status, variables = self._run_answer(piece.exercise)
            own = status == "passed" and name in variables
            chosen = variables[name] if own else piece.library(self.get)
            self.found[name] = piece.exercise, status, chosen
        return self.found[name][2]

    def _run_answer(self, number: str) -> tuple[str, dict[str, Any]]:
        """The verdict on the saved answer, and the variables that running it left."""
        from lessons_lib.checks.isolation import isolated
        from lessons_lib.teaching.pieces import PIECES

        others = {name for name, piece in PIECES.items() if piece.exercise != number}
        lesson, exercise = _find(number)
        copies = (Path(folder, lesson.name) for folder in ["", *sys.path])
        try:
            cells = with_checks(quick_cells(next(filter(Path.is_file, copies))), [exercise])
        except (StopIteration, *UNREADABLE):
            return "missing", {}
        if not cells:
            return "unsolved", {}
        program = [found for code in cells.values() for found in statements(code)]
        *before, check = needed(program, [len(program) - 1])
        variables: dict[str, Any] = {"__name__": "__main__"}
        try:
            with isolated():
                for statement in before:
                    exec(_compile(statement.source, lesson, "exec"), variables)
                    variables["carry_over"] = self.carry_over
                    # An answer builds on the very pieces that the table lists.
                    variables |= {name: self.get(name) for name in statement.defines & others}
                with _time_limit():
                    status = eval(_compile(check.source, lesson, "eval"), variables).status
        except (Exception, SystemExit, _TooLate) as error:
            status = "unsolved" if isinstance(error, NotImplementedError) else "failed"
        return status if status in WHOSE else "failed", variables


def _find(number: str) -> tuple[Path, Exercise]:
    prefix = number.partition(".")[0].zfill(2)
    (lesson,) = (path for path in lesson_files(NOTEBOOKS) if path.name.startswith(prefix))
    (exercise,) = (one for one in find_exercises(read_lesson(lesson)) if one.number == number)
    return lesson, exercise


def _compile(source: str, lesson: Path, mode: str) -> Any:
    file = f"{lesson.name}: {source.splitlines()[0]}"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    return compile(source, file, mode)


class _TooLate(BaseException):
    """No `except Exception` in an answer or a check stops this."""


@contextmanager
def _time_limit() -> Iterator[None]:
    """An answer that never ends must not hang every later lesson.

    Windows has no alarm, and a background process ignores interrupts, so no signal is used.
    """
    target = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(_TooLate)
    timer = threading.Timer(SECONDS, ctypes.pythonapi.PyThreadState_SetAsyncExc, target)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
