"""`lessons start`: give the student a copy of the lessons, and open it in JupyterLab."""

import os
import shutil
import sys
from pathlib import Path
from urllib.parse import quote

from nbformat import NotebookNode

from lessons_lib.course.copies import is_worked, make_copy, refuse_old_copy
from lessons_lib.course.editions import (
    FILES,
    edition_folder,
    lesson_bytes,
    lesson_files,
    read_metadata,
)
from lessons_lib.course.folders import copy_language, own_folder
from lessons_lib.course.upgrade import upgrade_folder
from lessons_lib.errors import InputError
from lessons_lib.invocation import command
from lessons_lib.language import choose_language, pad, say, translate
from lessons_lib.paths import NOTEBOOKS

_NAMES = {"en": "English", "zh": "Chinese"}


def start_course(
    folder: Path,
    *,
    solutions: bool,
    open_lab: bool,
    lang: str | None = None,
    upgrade: bool = False,
    course: Path = NOTEBOOKS,
) -> int:
    """Add the lessons that the folder lacks, say what was done, and open JupyterLab if asked.

    Without `lang`, a folder keeps its language, and a new one gets the language that is spoken.
    An old copy is refused, unless `upgrade` is set.
    """
    copies = [folder / lesson.name for lesson in lesson_files(course)]
    edition = edition_folder(_language_for(folder, lang), course)
    lessons = lesson_files(edition)
    if not lessons:
        raise InputError(f"There are no lessons in {edition}. Download the course again.")
    if folder.resolve() in (course.resolve(), edition.resolve()) and course != NOTEBOOKS:
        raise InputError(f"{folder} holds the course's own files. Name your working copy.")
    if solutions and any(read_metadata(path).get("edition") == "student" for path in copies):
        raise InputError(
            f"{folder} holds the student edition, and your work is never overwritten. "
            f"Give the solutions their own folder: {command('start', 'solutions', '--solutions')}"
        )
    if upgrade:
        upgrade_folder(folder, course)
        solutions |= all(is_worked(path) for path in copies if path.exists())
    else:
        refuse_old_copy(folder, course)
    fresh = {folder / lesson.name: make_copy(lesson, solutions=solutions) for lesson in lessons}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        added = [path for path, lesson in fresh.items() if _create(path, lesson)]
        if (course / FILES).is_dir():
            shutil.copytree(course / FILES, folder / FILES, copy_function=_add, dirs_exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot put the lessons in {folder}: {error.strerror or error}. "
            "Name a folder that you can write to."
        ) from None

    say(f"Your lessons are in {folder.resolve()}")
    for path in added if upgrade else fresh:
        print(f"  {pad(translate('added' if path in added else 'kept'), 5)} {path.name}")
    if len(added) < len(fresh) and not upgrade:
        say("Kept files are unchanged. For a fresh copy of one, rename it and start again.")
    if open_lab:
        run_jupyterlab(folder, first_lesson=lessons[0].name)
    return 0


def run_jupyterlab(folder: Path, *, first_lesson: str) -> None:
    """Serve the folder from this process until Ctrl-C."""
    from jupyterlab.labapp import LabApp  # slow to import, and of no use with --no-open

    first = {
        # This environment's "python3" kernel comes before any that another Python has registered.
        "JUPYTER_PATH": Path(sys.prefix, "share", "jupyter"),
        # No question about Jupyter news. It is only a default, so the user's own choice stands.
        "JUPYTER_CONFIG_PATH": Path(__file__).with_name("jupyter"),
    }
    for name, path in first.items():
        os.environ[name] = os.pathsep.join(filter(None, [str(path), os.environ.get(name)]))
    say("Opening JupyterLab. If no browser appears, use the link below.", file=sys.stderr)
    say("To stop, save your work and press Ctrl-C here.", file=sys.stderr)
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


def _language_for(folder: Path, asked: str | None) -> str:
    held = copy_language(folder)
    if asked and held and asked != held:
        raise InputError(
            f"{folder} holds the {_NAMES[held]} edition, and your work is never "
            f"overwritten. Give the {_NAMES[asked]} one its own folder: "
            f"{command('start', own_folder(asked), '--lang', asked, with_lang=False)}"
        )
    return asked or held or choose_language()


def _add(source: str, target: str) -> None:
    if not Path(target).exists():
        shutil.copy(source, target)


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
