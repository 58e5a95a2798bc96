"""The upgraded content of one file, and what its owner should know. Nothing is written here."""

import codecs
import copy
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from lessons_lib.course.copies import CELLS_KEY, VERSION_KEY, origin_of
from lessons_lib.course.upgrade.imports import ImportFixer
from lessons_lib.course.upgrade.library import Library
from lessons_lib.course.upgrade.merge import merge_lesson
from lessons_lib.course.upgrade.supply import Note
from lessons_lib.language import translate


def upgrade_script(path: Path, library: Library) -> tuple[bytes, list[str]]:
    """A .py file keeps its encoding and its line ends."""
    content = path.read_bytes()
    start = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    old = content.removeprefix(start).decode(errors="surrogateescape").replace("\r\n", "\n")
    new, notes = ImportFixer(library, [old]).fix(old)
    if new == old:
        return content, notes
    new = new.replace("\n", "\r\n") if b"\r\n" in content else new
    return start + new.encode(errors="surrogateescape"), notes


def upgrade_notebook(
    path: Path, lesson: NotebookNode | None, library: Library
) -> tuple[bytes, list[str]]:
    """Merge in the lesson, if the notebook is an older copy of one, and fix the imports."""
    content = path.read_bytes()
    try:
        notebook = _read(content)
    except (ValueError, LookupError, TypeError, AttributeError, nbformat.ValidationError):
        fix = " Rename it, and start again for a fresh copy." if lesson else ""
        return content, [f"It is damaged, and was left alone.{fix}"]
    before = copy.deepcopy(notebook)
    general: list[str] = []
    notes: list[Note] = []
    if lesson and notebook.metadata.get(VERSION_KEY) != lesson.metadata[VERSION_KEY]:
        if not origin_of(notebook):
            general.append("What it was made from is unknown, so each cell that differs is kept.")
        notebook.cells, notes = merge_lesson(notebook, copy.deepcopy(lesson))
        notebook.nbformat_minor = max(notebook.nbformat_minor, lesson.nbformat_minor)
        record = {key: lesson.metadata[key] for key in (VERSION_KEY, CELLS_KEY)}
        notebook.metadata = lesson.metadata | notebook.metadata | record
    notes += _fix_imports(notebook, library)
    if notebook != before:
        content = f"{nbformat.v4.writes(notebook)}\n".encode(errors="backslashreplace")
        if not lesson and VERSION_KEY in notebook.metadata:
            general.append("It is a renamed copy of a lesson, so only its imports are upgraded.")
    return content, general + _locate(notes, notebook.cells)


def _read(content: bytes) -> NotebookNode:
    """More forgiving than `read_lesson`: other editors repeat ids, or leave them out."""
    notebook = nbformat.convert(nbformat.reader.reads(content.decode("utf-8-sig")), 4)
    for cell in notebook.cells:
        texts = [cell.source, cell.cell_type, cell.get("id", ""), *cell.metadata.get("tags", [])]
        if not all(isinstance(text, str) for text in texts):
            raise TypeError
        if cell.cell_type == "code":
            cell.setdefault("execution_count", None)
            cell.setdefault("outputs", [])
    return notebook


def _fix_imports(notebook: NotebookNode, library: Library) -> list[Note]:
    cells = [
        cell for cell in notebook.cells if cell.cell_type != "markdown"
    ]  # raw ones may yet run
    fixer = ImportFixer(library, [cell.source for cell in cells])
    notes = []
    for cell in cells:
        cell.source, found = fixer.fix(cell.source)
        notes += [(cell, note) for note in found if cell.cell_type == "code"]
    return notes


def _locate(notes: list[Note], cells: list[NotebookNode]) -> list[str]:
    """Name each cell by its number, as JupyterLab's status bar does, and by its first words."""
    lines = []
    for number, cell in enumerate(cells, start=1):
        text = [line.strip() for line in cell.source.splitlines() if line.strip()] or [""]
        words = next((line for line in text if not line.startswith("#")), text[0])
        lines += [
            f"Cell {number} ({words[:40]}): {translate(note)}" for at, note in notes if at is cell
        ]
    return lines
