"""Sort the files of a class into each student's notebooks, and say what could not be placed."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from lessons_lib.course.answers import UNREADABLE, code_cells
from lessons_lib.course.copies import VERSION_KEY
from lessons_lib.homework.files import File, read_files
from lessons_lib.homework.notebooks import PAPER_KEY
from lessons_lib.homework.owners import Owner, find_owners
from lessons_lib.homework.roster import Student

MAX_CODE = 300_000  # characters in a notebook. The longest lesson has a tenth of that


@dataclass(frozen=True)
class Notebook:
    file: File  # without its content
    sheet: str | None  # "04" for a copy of that lesson, and "H04" for the homework on it
    cells: dict[str, str] = field(default_factory=dict)
    made_for: str = ""  # the id on a homework paper
    homework: str = ""  # and the homework's name
    version: str = ""  # of a lesson


@dataclass
class Submissions:
    students: list[Student]
    notebooks: dict[tuple[str, str], Notebook] = field(default_factory=dict)  # by id and sheet
    modules: dict[PurePosixPath, dict[str, bytes]] = field(default_factory=dict)  # by folder
    unused: list[tuple[str, str]] = field(default_factory=list)  # each file, and why


def collect(
    source: Path,
    roster: Sequence[Student],
    sheets: Collection[str],
    stems: Collection[str],
    homework: str = "",
) -> Submissions:
    """Of two files for one sheet, the newer counts. `stems` are the lessons' names."""
    found, files = Submissions(list(roster)), []
    for file in read_files(source):
        if re.fullmatch(r"\w{1,60}\.py", file.path.name) and not file.problem:
            found.modules.setdefault(file.path.parent, {})[file.path.name] = file.content
        files.append(_read(file, stems))
    root = source.resolve().name if source.is_dir() else source.resolve().parent.name
    owners = _owners(files, source.stem if source.suffix == ".zip" else root, roster, stems)
    if not roster:
        named = (owners.get(one.file.path) for one in files if one.sheet in sheets)
        found.students = list(dict.fromkeys(owner.student for owner in named if owner))

    def surest_first(one: Notebook) -> tuple[bool, int, float]:
        owner = owners.get(one.file.path)
        return bool(one.file.problem), owner.depth if owner else 0, -one.file.saved

    extras = []
    for one in sorted(files, key=surest_first):
        path, owner = str(one.file.path), owners.get(one.file.path)
        if not owner:
            found.unused.append((path, one.file.problem or "It matches no student."))
        elif one.homework not in ("", homework) and one.sheet in sheets:
            found.unused.append((path, f"It belongs to the homework {one.homework}."))
        elif one.sheet is None or one.sheet not in sheets:
            extras.append((owner.student.id, path, one.file.problem))
        elif (first := found.notebooks.setdefault((owner.student.id, one.sheet), one)) is not one:
            found.unused.append((path, f"{first.file.path} was marked in its place."))
        elif one.file.problem:
            found.unused.append((path, one.file.problem))
    # The rest of a working copy is of no interest, unless something that is wanted is missing.
    counts = Counter(student for student, _ in found.notebooks)
    for student, path, problem in extras:
        if counts[student] < len(sheets):
            found.unused.append((path, problem or "It is not a notebook that is being marked."))
    found.unused.sort()
    return found


def _owners(
    files: list[Notebook], root: str, roster: Sequence[Student], stems: Collection[str]
) -> dict[PurePosixPath, Owner]:
    """Where the path names nobody, the id inside a homework paper does."""
    by_id = {student.id: student for student in roster}
    inside = {
        one.file.path: Owner(by_id[one.made_for], 99) for one in files if one.made_for in by_id
    }
    return inside | find_owners([one.file.path for one in files], root, roster, stems)


def _read(file: File, stems: Collection[str]) -> Notebook:
    content, file = file.content, replace(file, content=b"")
    if not file.is_notebook:
        return Notebook(file, None)
    homework = re.search(r"homework-(\d\d)-", file.path.name)
    lessons = (stem[:2] for stem in stems if stem in file.path.name)
    by_name = f"H{homework[1]}" if homework else next(lessons, None)
    if file.problem:
        return Notebook(file, by_name)
    try:
        notebook = json.loads(content)
        cells, metadata = code_cells(notebook), notebook.get("metadata", {})
        paper = metadata.get(PAPER_KEY, {})
        marks = paper.get("student", ""), paper.get("name", ""), metadata.get(VERSION_KEY, "")
        sheet = f"H{paper['lesson']}" if "lesson" in paper else by_name or _by_ids(cells)
    except UNREADABLE:
        return Notebook(replace(file, problem="The notebook cannot be read."), by_name)
    if sum(map(len, cells.values())) > MAX_CODE:
        problem = f"It holds more than {MAX_CODE} characters of code."
        return Notebook(replace(file, problem=problem), sheet)
    return Notebook(file, sheet, cells, *(str(mark)[:100] for mark in marks))


def _by_ids(cells: Mapping[str, str]) -> str | None:
    """What a notebook is, once it has been renamed."""
    ids = (re.match(r"(homework|exercise)-(\d+)-\d", key) for key in cells)
    counts = Counter("H" * (one[1] == "homework") + one[2].zfill(2) for one in ids if one)
    return counts.most_common(1)[0][0] if counts else None
