"""What can be marked: a homework paper, or a student's copy of a lesson."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from lessons_lib.course.copies import version_of
from lessons_lib.course.editions import Exercise, edition_folder, lesson_files
from lessons_lib.course.judging import lesson_checks, lesson_jobs, make_job
from lessons_lib.course.worker import Job, Outcome
from lessons_lib.errors import InputError
from lessons_lib.homework.assignment import Paper
from lessons_lib.homework.grading import grade, paper_items
from lessons_lib.homework.roster import Student
from lessons_lib.homework.submissions import Notebook
from lessons_lib.language import LANGUAGES, choose_language, translate

PAPER_SECONDS = 10  # a right answer takes a fraction of one
LESSON_SECONDS = 30  # some of these checks train a small model


class Sheet(Protocol):
    key: str  # as a Notebook's `sheet`
    title: str
    exercises: list[Exercise]

    def jobs(self, student: Student, notebook: Notebook) -> list[Job | Outcome]:
        """One for each exercise."""

    def verdicts(self, student: Student, outcomes: list[Outcome]) -> list[Outcome]:
        """What the jobs' outcomes earn."""

    def doubt(self, student: Student, notebook: Notebook) -> str:
        """What the instructor should know about this file, if anything."""


@dataclass
class Mark:
    sheet: Sheet
    exercise: Exercise
    outcome: Outcome

    @property
    def points(self) -> int:
        return self.exercise.points if self.outcome.status == "passed" else 0


class PaperSheet:
    def __init__(self, lesson: str, papers: Iterable[Paper], seconds: float | None) -> None:
        self.key, self.title = f"H{lesson}", translate(f"Homework on lesson {lesson}")
        self.papers = {paper.student.id: paper for paper in papers if paper.lesson == lesson}
        self.seconds = seconds or PAPER_SECONDS
        anyones = next(iter(self.papers.values()))
        self.exercises = [item.check.exercise for item in paper_items(anyones)]

    def jobs(self, student: Student, notebook: Notebook) -> list[Job | Outcome]:
        items, cells = paper_items(self.papers[student.id]), notebook.cells
        return [make_job(item.check, cells, cells, self.seconds) for item in items]

    def verdicts(self, student: Student, outcomes: list[Outcome]) -> list[Outcome]:
        paper = self.papers[student.id]
        pairs = zip(paper_items(paper), outcomes, strict=True)
        return [grade(item, paper, outcome) for item, outcome in pairs]

    def doubt(self, student: Student, notebook: Notebook) -> str:
        if notebook.made_for in ("", student.id):
            return ""
        return translate(f"{notebook.file.path} is the paper of {notebook.made_for}.")


class LessonSheet:
    def __init__(self, name: str, course: Path, seconds: float | None) -> None:
        editions = {lang: edition_folder(lang, course) / name for lang in LANGUAGES}
        self.key, self.title = name[:2], translate(f"The exercises of lesson {name[:2]}")
        self.checks = lesson_checks(editions[choose_language()])
        self.exercises = [check.exercise for check in self.checks]
        if not self.checks:
            raise InputError(f"{name} has no exercises to mark.")
        self.versions = {"", *(version_of(path) for path in editions.values())}
        self.seconds = seconds or LESSON_SECONDS

    def jobs(self, student: Student, notebook: Notebook) -> list[Job | Outcome]:
        return lesson_jobs(self.checks, notebook.cells, self.seconds)

    def verdicts(self, student: Student, outcomes: list[Outcome]) -> list[Outcome]:
        return outcomes

    def doubt(self, student: Student, notebook: Notebook) -> str:
        if notebook.version in self.versions:
            return ""
        return translate(f"{notebook.file.path} is from another version of the lesson.")


def lesson_names(course: Path) -> dict[str, Path]:
    """By number."""
    return {path.name[:2]: path for path in lesson_files(course)}
