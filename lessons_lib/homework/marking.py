"""`lessons homework mark`: run a class's answers, and write the marks and the pages."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psutil
from tqdm import tqdm

from lessons_lib.course.watching import GIGABYTES, Workplace, run_jobs
from lessons_lib.course.worker import Job, Outcome
from lessons_lib.errors import InputError
from lessons_lib.homework.assignment import Assignment
from lessons_lib.homework.choosing import choose_lessons
from lessons_lib.homework.reports import StudentMarks, write_reports
from lessons_lib.homework.roster import Student
from lessons_lib.homework.secret import read_secret
from lessons_lib.homework.sheets import LessonSheet, Mark, PaperSheet, Sheet, lesson_names
from lessons_lib.homework.submissions import Submissions, collect
from lessons_lib.language import say, translate
from lessons_lib.paths import NOTEBOOKS

LISTED = 15  # lines of a list in the terminal. The workbook has them all


@dataclass(frozen=True)
class Limits:
    seconds: float | None = None  # for one answer. None leaves it to the kind of sheet
    gigabytes: float = GIGABYTES
    workers: int | None = None

    def count_workers(self) -> int:
        """One for each core, as far as the memory would hold if every answer took its most."""
        room = psutil.virtual_memory().available / 1e9 // (self.gigabytes + 0.5)
        return self.workers or max(1, min(psutil.cpu_count(logical=False) or 1, int(room), 8))


def mark_class(
    source: Path,
    out: Path,
    *,
    homework: tuple[Assignment, Path] | None = None,  # with the file of its secret
    lessons: Sequence[str] = (),
    roster: Sequence[Student] = (),
    course: Path = NOTEBOOKS,
    limits: Limits = Limits(),
) -> list[StudentMarks]:
    """Mark the papers of a homework, or copies of these lessons, or both."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists, and is never overwritten. Name a new folder.")
    sheets: list[Sheet] = []
    name, known = "", lesson_names(course)
    if homework:
        assignment, secret = homework
        papers = assignment.papers(read_secret(secret)).values()
        sheets += [PaperSheet(lesson, papers, limits.seconds) for lesson in assignment.recipes]
        name, roster = assignment.name, assignment.students
    for lesson in choose_lessons(lessons, known):
        sheets.append(LessonSheet(known[lesson].name, course, limits.seconds))
    stems = [path.stem for path in known.values()]
    found = collect(source, roster, [sheet.key for sheet in sheets], stems, name)
    unused = [(path, translate(reason)) for path, reason in found.unused]
    if not found.notebooks:
        _list(translate("Files that were not marked:"), [": ".join(pair) for pair in unused])
        raise InputError(f"{source} holds no notebook to mark, or none that matches a student.")
    out.mkdir(parents=True, exist_ok=True)  # now, in case it cannot be written
    marked = _mark_all(found, sheets, course, limits)
    everyone = list(
        tqdm(marked, total=len(found.students), desc=translate("marking"), disable=None)
    )
    write_reports(out, name or source.resolve().stem, everyone, unused)
    _report(everyone, unused, out)
    return everyone


def _mark_all(
    found: Submissions, sheets: list[Sheet], course: Path, limits: Limits
) -> Iterator[StudentMarks]:
    """Each thread watches one student's worker. Only this thread works out what is right."""
    stopping = threading.Event()

    def run(student: Student) -> list[Outcome]:
        jobs = [job for sheet in sheets for job in _jobs(found, student, sheet)]
        notebooks = filter(None, (found.notebooks.get((student.id, one.key)) for one in sheets))
        beside = [found.modules.get(notebook.file.path.parent, {}) for notebook in notebooks]
        modules = {name: code for folder in beside for name, code in folder.items()}
        outcomes = []
        for outcome in run_jobs(jobs, Workplace(course, modules, gigabytes=limits.gigabytes)):
            outcomes.append(outcome)
            if stopping.is_set():
                break
        return outcomes

    with ThreadPoolExecutor(limits.count_workers()) as pool:
        try:
            for student, outcomes in zip(
                found.students, pool.map(run, found.students), strict=True
            ):
                yield _student_marks(found, student, sheets, iter(outcomes))
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)


def _jobs(found: Submissions, student: Student, sheet: Sheet) -> Sequence[Job | Outcome]:
    notebook = found.notebooks.get((student.id, sheet.key))
    if notebook is None:
        return [Outcome("absent", translate("It was not handed in."))] * len(sheet.exercises)
    if notebook.file.problem:
        return [Outcome("damaged", translate(notebook.file.problem))] * len(sheet.exercises)
    return sheet.jobs(student, notebook)


def _student_marks(
    found: Submissions, student: Student, sheets: list[Sheet], outcomes: Iterator[Outcome]
) -> StudentMarks:
    result = StudentMarks(student)
    for sheet in sheets:
        verdicts = sheet.verdicts(student, [next(outcomes) for _ in sheet.exercises])
        result.marks += [Mark(sheet, *pair) for pair in zip(sheet.exercises, verdicts, strict=True)]
        if not (notebook := found.notebooks.get((student.id, sheet.key))):
            result.missing.append(sheet.title)
        elif doubt := sheet.doubt(student, notebook):
            result.doubts.append(doubt)
    return result


def _report(everyone: list[StudentMarks], unused: list[tuple[str, str]], out: Path) -> None:
    missing = [f"{one}: {', '.join(one.missing)}" for one in everyone if one.missing]
    _list(translate("Not handed in:"), missing)
    _list(translate("Files that were not marked:"), [": ".join(pair) for pair in unused])
    _list(
        translate("Look at these:"), [f"{one}: {text}" for one in everyone for text in one.doubts]
    )
    present = sum(one.handed_in for one in everyone)
    say(f"Marked the work of {present} of {len(everyone)} students.")
    say(f"The marks: {out / 'marks.xlsx'}")
    say(f"The class's mistakes: {out / 'class.html'}")
    say(f"Each student's feedback: {out / 'feedback'}")


def _list(heading: str, lines: list[str]) -> None:
    if lines:
        print(heading)
    for line in lines[:LISTED]:  # a file's name may hold anything, a terminal's commands too
        print("  " + "".join(letter if letter.isprintable() else "?" for letter in line))
    if len(lines) > LISTED:
        say(f"  and {len(lines) - LISTED} more")
