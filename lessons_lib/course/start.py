"""`lessons start`: give the student a copy of the lessons, and open it in JupyterLab."""

import os
import sys
from pathlib import Path
from urllib.parse import quote

from nbformat import NotebookNode

from lessons_lib.course.editions import (
    edition_folder,
    fingerprint,
    language_of,
    lesson_bytes,
    lesson_files,
    read_lesson,
    read_metadata,
    student_edition,
)
from lessons_lib.errors import InputError
from lessons_lib.paths import NOTEBOOKS

VERSION_KEY = "lesson_version"  # in a copy's metadata: a hash of the cells that it was made from
_NAMES = {"en": "English", "zh": "Chinese"}


def start_course(
    folder: Path,
    *,
    solutions: bool,
    open_lab: bool,
    lang: str | None = None,
    course: Path = NOTEBOOKS,
) -> int:
    """Add the lessons that the folder lacks, say what was done, and open JupyterLab if asked.

    Without `lang`, a folder keeps its language, and a new one is English.
    """
    copies = [folder / lesson.name for lesson in lesson_files(course)]
    edition = edition_folder(_language_for(copies, lang), course)
    lessons = lesson_files(edition)
    if not lessons:
        raise InputError(f"There are no lessons in {edition}. Download the course again.")
    if solutions and any(read_metadata(path).get("edition") == "student" for path in copies):
        raise InputError(
            f"{folder} holds the student edition, and your work is never overwritten. "
            "Give the solutions their own folder: lessons start NEW_FOLDER --solutions"
        )
    fresh = {folder / lesson.name: _copy(lesson, solutions=solutions) for lesson in lessons}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        added = [path for path, lesson in fresh.items() if _create(path, lesson)]
    except OSError as error:
        raise InputError(
            f"Cannot put the lessons in {folder}: {error.strerror}. "
            "Name a folder that you can write to."
        ) from None

    print(f"Your lessons are in {folder.resolve()}")
    _report(fresh, added)
    if open_lab:
        run_jupyterlab(folder, first_lesson=lessons[0].name)
    return 0


def run_jupyterlab(folder: Path, *, first_lesson: str) -> None:
    """Serve the folder from this process until Ctrl-C."""
    from jupyterlab.labapp import LabApp  # slow to import, and of no use with --no-open

    # Put this environment's "python3" kernel before any that another Python has registered.
    kernels = [str(Path(sys.prefix, "share", "jupyter")), os.environ.get("JUPYTER_PATH", "")]
    os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, kernels))
    print("Opening JupyterLab. If no browser appears, use the link below.", file=sys.stderr)
    print("To stop, save your work and press Ctrl-C here.", file=sys.stderr)
    sys.stdout.flush()
    LabApp.launch_instance(
        [
            f"--ServerApp.root_dir={folder.resolve()}",
            f"--LabApp.default_url=/lab/tree/{quote(first_lesson)}",
            "--allow-root",  # in a container, root is often the only user
            "--ServerApp.answer_yes=True",  # one Ctrl-C is enough
            # The course works offline, so JupyterLab has no cause to ask the internet anything.
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
        ]
    )


def _language_for(copies: list[Path], asked: str | None) -> str:
    held = next(filter(None, map(language_of, copies)), None)
    if asked and held and asked != held:
        raise InputError(
            f"{copies[0].parent} holds the {_NAMES[held]} edition, and your work is never "
            f"overwritten. Give the {_NAMES[asked]} one its own folder: "
            f"lessons start NEW_FOLDER --lang {asked}"
        )
    return asked or held or "en"


def _copy(path: Path, *, solutions: bool) -> NotebookNode:
    try:
        lesson = read_lesson(path)
        lesson.metadata[VERSION_KEY] = fingerprint([(c.id, c.source) for c in lesson.cells])
        return lesson if solutions else student_edition(lesson)
    except ValueError as error:
        raise InputError(f"The course's own {path} needs mending. {error}") from None


def _report(fresh: dict[Path, NotebookNode], added: list[Path]) -> None:
    outdated = [
        path
        for path, lesson in fresh.items()
        if read_metadata(path).get(VERSION_KEY) not in (None, lesson.metadata[VERSION_KEY])
    ]
    for path in fresh:
        note = "  (the course has a newer version)" * (path in outdated)
        print(f"  added {path.name}" if path in added else f"  kept  {path.name}{note}")
    if outdated:
        print("Kept files are unchanged. To get a newer version, rename your copy and start again;")
        print("then move your answers across.")
    elif len(added) < len(fresh):
        print("Kept files are unchanged. For a fresh copy of one, rename it and start again.")


def _create(path: Path, lesson: NotebookNode) -> bool:
    """Write a new file and return True, or leave an existing one alone and return False."""
    try:
        file = path.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(lesson_bytes(lesson))
    except BaseException:  # half a lesson would be kept for ever as the student's work
        path.unlink()
        raise
    return True
