"""Turn a student's notebook into jobs: each answer with what it needs, and the course's check."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from lessons_lib.course.answers import answer_cells, code_cells, with_checks
from lessons_lib.course.editions import Exercise, find_exercises, read_lesson
from lessons_lib.course.needs import needed
from lessons_lib.course.upgrade.statements import Statement, own_names, statements
from lessons_lib.course.worker import Job, Outcome
from lessons_lib.errors import InputError
from lessons_lib.language import translate


@dataclass(frozen=True)
class Check:
    """An exercise's check, with all that it takes from the course's own lesson."""

    exercise: Exercise
    program: list[str]
    names: list[str]  # what it takes from the student


def lesson_checks(path: Path) -> list[Check]:
    """Nothing of a check comes from the student's copy, so editing it there changes no verdict."""
    lesson = read_lesson(path)
    exercises, cells = find_exercises(lesson), code_cells(lesson)
    answers: set[str] = set()
    checks = []
    for exercise in exercises:
        answers |= own_names(exercise.code_source)
        if not (own := statements(exercise.check_source)):
            raise InputError(f"In {path}, the check of exercise {exercise.number} is not Python.")
        above = _program(_above(cells, exercise.check_id).values())
        whole = [*above, *own]
        program = needed(whole, range(len(above), len(whole)), given=answers)
        names = sorted(answers & {name for statement in program for name in statement.uses})
        checks.append(Check(exercise, [statement.source for statement in program], names))
    return checks


def lesson_jobs(checks: list[Check], cells: dict[str, str], seconds: float) -> list[Job | Outcome]:
    """For each check, its job on the student's `cells`, or the reason why there is none."""
    ordered = with_checks(cells, [check.exercise for check in checks])
    return [make_job(one, _above(ordered, one.exercise.check_id), cells, seconds) for one in checks]


def make_job(
    check: Check, above: dict[str, str], cells: dict[str, str], seconds: float
) -> Job | Outcome:
    """The answer's cells run whole. Of the others `above` the check, only what it needs runs."""
    if not (own := answer_cells(cells, check.exercise)):
        return Outcome("missing", translate("Its code cell was deleted."))
    program: list[Statement] = []
    roots: list[int] = []
    for key, source in above.items():
        found = statements(source)
        if key in own:  # a cell that is not Python runs as it is, and its error says why
            found = found or (Statement(source, frozenset(), frozenset(), is_import=False),)
            roots += range(len(program), len(program) + len(found))
        program += found
    program.append(Statement("", frozenset(), frozenset(check.names), is_import=False))
    answer = [statement.source for statement in needed(program, [*roots, len(program) - 1])]
    return Job(answer, check.names, check.program, seconds)


def _above(cells: dict[str, str], key: str) -> dict[str, str]:
    end = list(cells).index(key) if key in cells else len(cells)
    return dict(list(cells.items())[:end])


def _program(sources: Collection[str]) -> list[Statement]:
    return [statement for source in sources for statement in statements(source)]
