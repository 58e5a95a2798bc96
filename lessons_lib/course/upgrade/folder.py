"""Upgrade the files of a folder: work out every change, back them all up, and only then write."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from lessons_lib.course.copies import is_worked, make_copy
from lessons_lib.course.editions import edition_folder, language_of, lesson_files
from lessons_lib.course.upgrade.documents import upgrade_notebook, upgrade_script
from lessons_lib.course.upgrade.library import Library
from lessons_lib.errors import InputError
from lessons_lib.invocation import command
from lessons_lib.language import say, translate

BACKUPS = "before-upgrade"
ADVICE = """\
If a lesson is open in JupyterLab, close its tab without saving, or it may overwrite the new file.
Then open it, restart the kernel and run all cells."""


def upgrade_folder(folder: Path, course: Path) -> None:
    """Upgrade the lessons that the folder holds, and the imports of its other Python files."""
    if folder.resolve().is_relative_to(course.resolve()):
        raise InputError(f"{folder} holds the course's own files. Name your working copy.")
    if not any((folder / lesson.name).exists() for lesson in lesson_files(course)):
        raise InputError(
            f"There are no lessons in {folder} to upgrade. Name the folder that holds your "
            f"notebooks, or make one: {command('start', folder)}"
        )
    changes, report = _plan(folder, course)
    if not changes:
        print(report + translate("Nothing needs an upgrade."))
        return
    try:
        backup = _back_up(folder, list(changes), report)
        for path, content in changes.items():
            _replace(path, content)
    except OSError as error:
        raise InputError(
            f"Cannot upgrade {folder}: {error}. No work is lost. Check that you can write there "
            "and that the disk has room, then run the same command again."
        ) from None
    print(report + translate(f"The old files and this report are in {backup}"))
    say(ADVICE)


def _plan(folder: Path, course: Path) -> tuple[dict[Path, bytes], str]:
    """The new content of each file that changes, and the report."""
    library, changes, report = Library(), {}, ""
    lessons = {folder / lesson.name for lesson in lesson_files(course)}
    own_files = set(_python_files(folder, skip=[folder / BACKUPS, course, library.root]))
    for path in sorted(own_files | set(filter(Path.exists, lessons))):
        source = edition_folder(language_of(path) or "en", course) / path.name
        lesson = make_copy(source, solutions=is_worked(path)) if path in lessons else None
        try:
            if path.suffix == ".py":
                content, notes = upgrade_script(path, library)
            else:
                content, notes = upgrade_notebook(path, lesson, library)
            if content != path.read_bytes():
                changes[path] = content
        except OSError as error:
            notes = [f"It cannot be read, and was left alone: {error.strerror}."]
        if notes or path in changes:
            done = translate("upgraded" if path in changes else "kept")
            report += f"  {done} {path.relative_to(folder)}\n"
            report += "".join(f"      {translate(note)}\n" for note in notes)
    return changes, report


def _python_files(folder: Path, *, skip: list[Path]) -> Iterator[Path]:
    """The notebooks and scripts below `folder`, but for links, hidden folders and environments."""
    skip = [path.resolve() for path in skip]
    for parent, folders, names in os.walk(folder):
        if Path(parent).resolve() in skip or "pyvenv.cfg" in names or "conda-meta" in folders:
            folders[:], names = [], []
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            if path.suffix in (".py", ".ipynb") and path.is_file() and not path.is_symlink():
                yield path


def _back_up(folder: Path, paths: list[Path], report: str) -> Path:
    (folder / BACKUPS).mkdir(exist_ok=True)
    backup = Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-%H%M-"), dir=folder / BACKUPS))
    for path in paths:
        saved = backup / path.relative_to(folder)
        saved.parent.mkdir(parents=True, exist_ok=True)
        _write(saved, path.read_bytes())
    _write(backup / "report.txt", report.encode(errors="backslashreplace"))
    return backup


def _replace(path: Path, content: bytes) -> None:
    """In one step, so that an interruption leaves either the old file or the new one."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.part")
    try:
        _write(draft, content)
        shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
