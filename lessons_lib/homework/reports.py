"""What marking writes: the workbook, the class's page, and a page for each student."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import jinja2
import openpyxl
from markupsafe import Markup, escape
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from lessons_lib.homework.roster import Student
from lessons_lib.homework.sheets import Mark
from lessons_lib.language import choose_language, translate, width

COMMONEST = 4  # mistakes shown for each exercise
AGAIN = 5  # exercises to teach again, at most
GOOD_SHARE = 0.75  # an exercise that this many pass needs no more teaching
NO_TRY = ("unsolved", "missing")


@dataclass
class StudentMarks:
    student: Student
    marks: list[Mark] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # the titles of sheets
    doubts: list[str] = field(default_factory=list)

    @property
    def total(self) -> int:
        return sum(mark.points for mark in self.marks)

    @property
    def out_of(self) -> int:
        return sum(mark.exercise.points for mark in self.marks)

    @property
    def handed_in(self) -> bool:
        return any(mark.outcome.status != "absent" for mark in self.marks)

    def __str__(self) -> str:
        return f"{self.student.id} {self.student.name}".strip()


class Tally:
    """How the class did on one exercise. A notebook that is absent or damaged does not count."""

    def __init__(self, marks: Sequence[Mark]) -> None:
        self.sheet, self.exercise = marks[0].sheet, marks[0].exercise
        self.lesson = self.sheet.key.removeprefix("H")
        outcomes = [one.outcome for one in marks if one.outcome.status not in ("absent", "damaged")]
        wrong = [one for one in outcomes if one.status not in ("passed", *NO_TRY)]
        self.count, self.wrong = len(outcomes), len(wrong)
        self.blank = sum(one.status in NO_TRY for one in outcomes)
        self.passed = self.count - self.wrong - self.blank
        self.share = self.passed / self.count if self.count else 1
        self.mistakes = Counter(one.mistake or one.summary for one in wrong).most_common(COMMONEST)
        # Students get different planted mistakes, so each is counted among those who met it.
        planted = any(one.topic for one in outcomes if one.status == "passed")
        among = Counter(one.topic for one in outcomes if planted)
        missed = Counter(one.topic for one in wrong if one.topic)
        topics = [(topic, count, among.get(topic, self.count)) for topic, count in missed.items()]
        self.topics = sorted(topics, key=lambda row: (-row[1] / row[2], -row[1]))[:2]


def write_reports(
    out: Path, name: str, everyone: list[StudentMarks], unused: list[tuple[str, str]]
) -> None:
    _workbook(everyone, unused).save(out / "marks.xlsx")
    tallies = [Tally(marks) for marks in zip(*(one.marks for one in everyone), strict=True)]
    weakest = sorted((one for one in tallies if one.share < GOOD_SHARE), key=lambda one: one.share)
    totals = [one.total for one in everyone if one.handed_in]
    page = {"tallies": tallies, "again": weakest[:AGAIN], "size": len(everyone), "totals": totals}
    middle = {"median": median(totals), "out_of": everyone[0].out_of}
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    pages.globals.update(t=translate, lang=choose_language(), name=name)
    pages.filters["code"] = _with_code
    _write(out / "class.html", pages.get_template("class.html.jinja").render(page | middle))
    (out / "feedback").mkdir()
    for one in everyone:
        file = re.sub(r"[^\w.@ -]", "_", one.student.id)  # without a roster, it is a folder's name
        text = pages.get_template("feedback.html.jinja").render(one=one)
        _write(out / "feedback" / f"{file}.html", text)


def _with_code(text: str) -> Markup:
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", errors="replace")


def _workbook(everyone: list[StudentMarks], unused: list[tuple[str, str]]) -> openpyxl.Workbook:
    """An exercise that was not handed in has an empty cell, and one that is wrong has 0."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    numbers = [mark.exercise.number for mark in everyone[0].marks]
    marks, answers = [], []
    for one in everyone:
        who = one.student.id, one.student.name
        points = [None if mark.outcome.status == "absent" else mark.points for mark in one.marks]
        notes = ", ".join(one.missing), " ".join(one.doubts)
        marks.append([*who, one.total if one.handed_in else None, one.out_of, *points, *notes])
        for mark in one.marks:
            status = translate(mark.outcome.status, context="status")
            answers.append([*who, mark.exercise.number, mark.points, status, mark.outcome.summary])
    _add(book, "marks", ["id", "name", "total", "maximum", *numbers, "missing", "notes"], marks)
    _add(book, "answers", ["id", "name", "exercise", "points", "status", "reason"], answers)
    _add(book, "files", ["file", "reason"], unused)
    return book


def _add(
    book: openpyxl.Workbook, title: str, header: list[str], rows: Iterable[Sequence[object]]
) -> None:
    sheet, widths = book.create_sheet(title), Counter[int]()
    sheet.freeze_panes = "A2"
    for number, row in enumerate([header, *rows], start=1):
        for column, value in enumerate(row, start=1):
            cell = sheet.cell(number, column)
            if isinstance(value, str):  # or =1+1 would be a formula, and 007 a number once edited
                cell.value = ILLEGAL_CHARACTERS_RE.sub("?", value).encode(errors="replace").decode()
                cell.data_type, cell.number_format = "s", "@"
                widths[column] = max(widths[column], width(value))
            else:
                cell.value = value
    for cell in sheet[1]:
        cell.font = Font(bold=True)
        sheet.column_dimensions[get_column_letter(cell.column)].width = (
            min(widths[cell.column], 70) + 3
        )
