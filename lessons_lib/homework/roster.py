"""A class list, as Excel saves it or a course system exports it."""

import csv
import logging
import re
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lessons_lib.data.readers.headers import plain
from lessons_lib.data.readers.tables import HEADER_ROWS, Row
from lessons_lib.data.readers.text import read_lines
from lessons_lib.data.readers.workbooks import is_workbook
from lessons_lib.errors import InputError
from lessons_lib.language import translate

logger = logging.getLogger(__name__)

MAX_STUDENTS = 5000
MAX_BYTES = 20 * 10**6
MAX_COLUMNS = 200
# The surest first: a list with 学号 may also have an "ID" that only counts its rows.
ID_HEADERS = [
    re.compile(
        r"(学生|學生)?(学号|學號|学籍号|学工号)|学生编号|student(id|number|no)|sisuserid|idnumber"
    ),
    re.compile(r"(user)?id|username|账号|用户名|编号"),
]
NAME_HEADER = re.compile(r"(学生|學生)?(姓名|名字)|(student|full)?name|student")
NAME_PARTS = re.compile(r"(first|last|given|family|sur)name|姓|名")
ID = re.compile(r"[A-Za-z0-9]([\w.@-]{0,62}[A-Za-z0-9])?", re.ASCII)  # it names a folder
RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|homework\.json", re.IGNORECASE)
ROUNDED = re.compile(r"\d(\.\d+)?e\+\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Student:
    id: str
    name: str = ""


def read_roster(path: Path) -> list[Student]:
    """The students of every visible sheet, in order."""
    places: dict[str, str] = {}
    students = []
    for rows in _tables(path):
        for place, student in _students(rows, path):
            if (key := student.id.casefold()) in places:
                raise InputError(f"{path} has the id {student.id} twice: {places[key]}, {place}.")
            places[key] = place
            students.append(student)
    if not students:
        raise InputError(
            f"{path} has no students under a header such as 学号, Student ID or ID. "
            "Put that above the ids, and 姓名 or Name above the names."
        )
    if len(students) > MAX_STUDENTS:
        raise InputError(f"{path} has more than {MAX_STUDENTS} students. Split it into classes.")
    return students


def _tables(path: Path) -> list[list[Row]]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is too large for a class list: over {MAX_BYTES // 10**6} MB.")
    if is_workbook(path):
        return _sheets(path)
    if path.suffix.lower() in (".xls", ".xlsx", ".et", ".ods", ".numbers"):
        raise InputError(f"{path} cannot be read. Save it as .xlsx or .csv, with no password.")
    lines = list(read_lines(path))
    tables = []
    for separator in "\t,;":
        with suppress(csv.Error):
            rows = enumerate(csv.reader(lines, delimiter=separator), start=1)
            tables.append([(translate(f"line {number}"), cells) for number, cells in rows])
    return [rows for rows in tables if _header(rows)][:1]


def _sheets(path: Path) -> list[list[Row]]:
    """Unlike in a corpus, a number's format counts: it may show leading zeros."""
    import openpyxl

    tables = []
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs record a wrong size
                rows = [
                    (translate(f"sheet {sheet.title} row {number}"), cells)
                    for number, row in enumerate(sheet.iter_rows(), start=1)
                    if any(cells := list(map(_shown, row[:MAX_COLUMNS])))
                ]
                if sheet.sheet_state == "visible" and _header(rows):
                    tables.append(rows)
                elif rows:
                    logger.warning(f"{path}: skipped the sheet {sheet.title}.")
        except Exception as error:  # damage surfaces as zip, XML, key, type or value errors
            raise InputError(f"{path} is damaged ({error}). Save it again as .xlsx.") from error
    return tables


def _shown(cell: Any) -> str:
    if isinstance(cell.value, int | float) and cell.value == int(cell.value):
        if cell.value >= 10**15:  # Excel has kept only 15 digits of it
            return f"{cell.value:e}"
        zeros = re.match("0*", cell.number_format or "")
        return str(int(cell.value)).zfill(len(zeros[0]) if zeros else 0)
    return "" if cell.value is None else str(cell.value)


def _header(rows: list[Row]) -> tuple[int, dict[int, list[int]]] | None:
    """The header's row, and each column of ids with its columns of names.

    A list that is made to be printed may have two blocks side by side.
    """
    for pattern in ID_HEADERS:
        for at, (_, cells) in enumerate(rows[:HEADER_ROWS]):
            names = [plain(re.sub(r"(?<=.)[(（].*[)）]", "", cell)) for cell in cells]
            if found := [i for i, name in enumerate(names) if pattern.fullmatch(name)]:
                ids = [i for i in found if names[i] == names[found[0]]]
                whole = [i for i, name in enumerate(names) if NAME_HEADER.fullmatch(name)]
                parts = [i for i, name in enumerate(names) if NAME_PARTS.fullmatch(name)]
                return at, {i: whole[n : n + 1] or parts for n, i in enumerate(ids)}
    return None


def _students(rows: list[Row], path: Path) -> Iterator[tuple[str, Student]]:
    header = _header(rows)
    assert header
    at, blocks = header
    for column, name_columns in blocks.items():
        for place, cells in rows[at + 1 :]:
            texts = dict(enumerate(cells))
            given = _clean(texts.get(column, ""))
            name = " ".join(" ".join(texts.get(i, "") for i in name_columns).split())
            if not (given or name) or _header([(place, cells)]):
                continue
            if ID.fullmatch(given) and not RESERVED.fullmatch(given):
                yield place, Student(given, name)
            elif ROUNDED.fullmatch(given):
                raise InputError(
                    f"{path}, {place}: Excel has rounded an id to {given}. "
                    "Set the column to Text, and put the ids in again."
                )
            elif not name and not given.isascii():
                logger.warning(f"{path}, {place}: skipped {given!r}, which is no id.")  # a total
            else:
                raise InputError(
                    f"{path}, {place}: {given!r} cannot be the id of {name!r}. "
                    "An id has letters and digits, with . _ - or @ between them."
                )


def _clean(cell: str) -> str:
    """Without what keeps an id from becoming a number: ="007", '007 or a tab."""
    text = unicodedata.normalize("NFKC", cell).strip(" \t\r\n\u200b\ufeff")
    return text.removeprefix("=").strip("\"'")
