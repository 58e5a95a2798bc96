"""Read the lessons that are to become slides, which may be an instructor's own."""

import base64
import mimetypes
import os
import re
from pathlib import Path
from subprocess import DEVNULL
from urllib.parse import unquote

import nbformat
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode

from lessons_lib.course.editions import edition_folder, lesson_files, read_lesson
from lessons_lib.course.kernel import own_client
from lessons_lib.errors import InputError

CELL_SECONDS = 600
_IMAGE = re.compile(r"""(!\[[^\]]*\]\(|<img [^>]*?src=["'])(?!https?:|data:)([^)"']+)""")


def find_lessons(course: Path, lang: str) -> list[Path]:
    """A course with one edition needs no folder for its language."""
    paths = lesson_files(edition_folder(lang, course)) or lesson_files(course)
    if not paths:
        raise InputError(
            f"{course} holds no lesson to make slides of. Name a folder of notebooks whose names "
            "start with two digits and _, such as 01_first.ipynb."
        )
    return paths


def open_lesson(path: Path, course: Path) -> NotebookNode:
    """The notebook, with an id on each cell and with its pictures inside it."""
    try:
        lesson = read_lesson(path)
        for number, cell in enumerate(lesson.cells):
            cell.setdefault("id", f"cell-{number}")
    except (OSError, ValueError, AttributeError, TypeError, nbformat.ValidationError):
        raise InputError("It cannot be read as a notebook. Save it again in JupyterLab.") from None
    for cell in lesson.cells:
        if cell.cell_type == "markdown":
            cell.source = _with_pictures(cell, path.parent, course)
    return lesson


def _with_pictures(cell: NotebookNode, folder: Path, course: Path) -> str:
    def inside(link: re.Match[str]) -> str:
        name = unquote(link[2].strip(" <>"))
        mime = mimetypes.guess_type(name)[0] or ""
        found = [each / name for each in (folder, course) if (each / name).is_file()]
        if pasted := cell.get("attachments", {}).get(name.removeprefix("attachment:")):
            mime, content = next(iter(pasted.items()))
        elif mime.startswith("image/") and found:
            content = base64.b64encode(found[0].read_bytes()).decode()
        else:
            raise InputError(f"Its picture {name} is not in {folder}. Put it there.")
        return f"{link[1]}data:{mime};base64,{''.join(content.split())}"

    return _IMAGE.sub(inside, cell.source)


def run_lesson(lesson: NotebookNode, folder: Path, course: Path) -> None:
    """Give it fresh outputs, with its figures drawn for slides. Its file stays as it is."""
    client = own_client(lesson, folder, timeout=CELL_SECONDS, coalesce_streams=True)
    asking = os.environ | {"LESSONS_SLIDE_FIGURES": "1"}
    try:
        client.execute(cwd=course, env=asking, cleanup_kc=True, stdout=DEVNULL, stderr=DEVNULL)
    except CellExecutionError as error:
        raise InputError(f"A cell stops with {error.ename}: {error.evalue}") from None
    except (CellTimeoutError, DeadKernelError):
        raise InputError(f"A cell ran over {CELL_SECONDS} seconds, or crashed Python.") from None
