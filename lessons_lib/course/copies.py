"""A working copy records what it was made from, so that an upgrade can tell who changed what."""

import re
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from nbformat import NotebookNode, ValidationError

from lessons_lib.course.editions import (
    BLANK,
    edition_folder,
    fingerprint,
    language_of,
    lesson_files,
    read_lesson,
    read_metadata,
    student_edition,
)
from lessons_lib.errors import InputError
from lessons_lib.invocation import command
from lessons_lib.paths import NOTEBOOKS

VERSION_KEY = "lesson_version"  # in a copy's metadata: a hash of the lesson that it was made from
CELLS_KEY = "lesson_cells"  # and "id:whole:body" for each cell, in order, as it was handed out
_IMPORT = re.compile(r"^(?:from \S+ import \([^)]*\)|from \S+ import |import ).*", re.MULTILINE)


class Mark(NamedTuple):
    """Two hashes of a cell. Blank lines count in neither."""

    whole: str
    body: str  # without the imports


def mark(*pieces: NotebookNode) -> Mark:
    """The mark of a cell, or of the cell that was split into these pieces."""
    kinds = sorted({piece.cell_type for piece in pieces})
    pictures = [name for piece in pieces for name in piece.get("attachments", {})]

    def digest(text: str) -> str:
        lines = [line.rstrip() for line in text.splitlines() if line.strip()]
        return fingerprint([kinds, pictures, lines])[:8]

    source = "\n".join(piece.source for piece in pieces).replace(BLANK["zh"], BLANK["en"])
    return Mark(digest(source), digest(_IMPORT.sub("", source) if kinds == ["code"] else source))


def make_copy(path: Path, *, solutions: bool) -> NotebookNode:
    """The course's lesson at `path`, as it is handed out."""
    try:
        lesson = read_lesson(path)
        if lesson.metadata.get("edition") == "student":  # an instructor's hand-out, as a course
            return lesson
        lesson.metadata[VERSION_KEY] = fingerprint([(c.id, c.source) for c in lesson.cells])
        if not solutions:  # `predict` can look an answer up only in the lessons that ship
            lesson = student_edition(lesson, predictions=path.resolve().is_relative_to(NOTEBOOKS))
    except (ValueError, AttributeError, ValidationError) as error:
        raise InputError(f"The course's own {path} needs fixing. {error}") from None
    lesson.metadata[CELLS_KEY] = " ".join(":".join([c.id, *mark(c)]) for c in lesson.cells)
    return lesson


def is_worked(path: Path) -> bool:
    """Whether the copy was handed out with its solutions."""
    metadata = read_metadata(path)
    return VERSION_KEY in metadata and metadata.get("edition") != "student"


def origin_of(copy: NotebookNode) -> dict[str, Mark]:
    """The marks of the cells that a copy began with, by id. Empty if they are unknown."""
    record = copy.metadata.get(CELLS_KEY)
    if record is None:
        text = (files("lessons_lib.course") / "first_release.toml").read_text(encoding="utf-8")
        entry = tomllib.loads(text).get(str(copy.metadata.get(VERSION_KEY)), {})
        solutions = "" if copy.metadata.get("edition") == "student" else entry.get("solutions", "")
        record = f"{entry.get('cells', '')} {solutions}"
    cells = re.findall(r"([\w-]+):(\w+)(?::(\w+))?", str(record))
    return {cell_id: Mark(whole, body or whole) for cell_id, whole, body in cells}


def refuse_old_copy(folder: Path, course: Path) -> None:
    """An old lesson may import what the library no longer has, so its failures would mislead."""
    old = [path.name[:2] for path in lesson_files(course) if _is_old(folder / path.name, course)]
    if old:
        upgrade = command("start", folder, "--upgrade", *course_option(course), with_lang=False)
        raise InputError(
            f"{folder} needs an upgrade: the course has a newer version of lesson "
            f"{', '.join(old)}. This keeps a backup, and carries your work over:\n"
            f"  {upgrade}"
        )


def course_option(course: Path) -> list[str | Path]:
    """What a command needs in order to mean this course."""
    return [] if course == NOTEBOOKS else ["--course", course]


def _is_old(copy: Path, course: Path) -> bool:
    lesson = edition_folder(language_of(copy) or "en", course) / copy.name
    version = read_metadata(copy).get(VERSION_KEY)
    return version is not None and lesson.exists() and version != version_of(lesson)


def version_of(lesson: Path) -> str:
    return make_copy(lesson, solutions=True).metadata[VERSION_KEY]


def own_course(folder: Path | None) -> Path:
    """The folder given to --course, once its lessons are known to be sound, or else our own."""
    if folder is None:
        return NOTEBOOKS
    if not lesson_files(folder):
        raise InputError(
            f"There are no lessons in {folder}. A lesson's name starts with two digits, "
            "as in 20_my_lesson.ipynb."
        )
    names, chinese = ([path.name for path in lesson_files(at)] for at in (folder, folder / "zh"))
    if len({name[:2] for name in names}) < len(names):
        raise InputError(f"Two lessons in {folder} have the same number.")
    if (folder / "zh").is_dir() and chinese != names:
        raise InputError(f"{folder / 'zh'} must hold the same lessons as the folder above it.")
    for path in [*lesson_files(folder), *lesson_files(folder / "zh")]:
        make_copy(path, solutions=False)
    return folder
