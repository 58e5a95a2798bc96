"""`lessons progress`: run a student's saved notebooks, and show which exercises pass."""

from dataclasses import dataclass
from pathlib import Path

from lessons_lib.course.answers import UNREADABLE, quick_cells
from lessons_lib.course.copies import course_option, refuse_old_copy
from lessons_lib.course.editions import edition_folder, language_of, lesson_files
from lessons_lib.course.judging import lesson_checks, lesson_jobs
from lessons_lib.course.watching import Workplace, run_jobs
from lessons_lib.course.worker import Job, Outcome
from lessons_lib.errors import InputError
from lessons_lib.invocation import command
from lessons_lib.language import choose_language, pad, say, translate
from lessons_lib.paths import NOTEBOOKS

SECONDS = 60  # for one answer and its check


@dataclass(frozen=True)
class Result:
    number: str  # "3.1"
    title: str
    status: str  # as an Outcome's
    summary: str


def show_progress(folder: Path, *, course: Path = NOTEBOOKS) -> int:
    """Print each exercise's result as its lesson finishes. Unfinished work is not an error."""
    lessons = lesson_files(course)
    if not any((folder / lesson.name).exists() for lesson in lessons):
        raise InputError(
            f"There are no lessons in {folder}. Name the folder that holds your notebooks, "
            f"or make one: {command('start', folder, *course_option(course))}"
        )
    refuse_old_copy(folder, course)
    statuses = []
    for lesson in lessons:
        edition = edition_folder(language_of(folder / lesson.name) or choose_language(), course)
        results = check_lesson(edition / lesson.name, folder, course=course)
        if results:
            print(lesson.name)
        for result in results:
            status = translate(result.status, context="status")
            print(f"  {pad(status, 10)}{result.number} {result.title}", flush=True)
            if result.status not in ("passed", "unsolved"):
                print(f"  {'':<10}{result.summary}", flush=True)
            statuses.append(result.status)
    if {"missing", "damaged"} & set(statuses):
        start = command("start", folder, *course_option(course), with_lang=False)
        say(f"\nFor a fresh copy of a lesson, rename the old one if it is there, and run: {start}")
    say(f"\n{statuses.count('passed')} of {len(statuses)} exercises pass.")
    return 0


def check_lesson(
    lesson: Path, folder: Path, *, course: Path = NOTEBOOKS, seconds: float = SECONDS
) -> list[Result]:
    """Judge the folder's copy of a lesson with the checks in `lesson`, the course's own file."""
    checks = lesson_checks(lesson)
    jobs: list[Job | Outcome]
    try:
        cells = quick_cells(folder / lesson.name)
    except FileNotFoundError:
        jobs = [Outcome("missing", translate("The notebook is not in this folder."))] * len(checks)
    except UNREADABLE:
        jobs = [Outcome("damaged", translate("The notebook cannot be read."))] * len(checks)
    else:
        jobs = lesson_jobs(checks, cells, seconds)
    outcomes = run_jobs(jobs, Workplace(course, folder=folder))
    return [
        Result(check.exercise.number, check.exercise.title, outcome.status, outcome.summary)
        for check, outcome in zip(checks, outcomes, strict=True)
    ]
