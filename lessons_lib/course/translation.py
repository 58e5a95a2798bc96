"""`lessons translate`: keep the Chinese edition in step with the English one.

Code is written once, in the English lessons, and is copied across by cell id. Prose is translated
in notebooks/zh/, where each cell holds a hash of the English that it was translated from. The
code's comments and strings are looked up in the .toml file beside each Chinese lesson.
"""

import copy
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path

import nbformat
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

from lessons_lib.course.code_words import essence, find_words, in_chinese
from lessons_lib.course.editions import (
    LANGUAGE_KEY,
    fingerprint,
    lesson_bytes,
    lesson_files,
    read_lesson,
)
from lessons_lib.course.kernel import own_client
from lessons_lib.errors import InputError
from lessons_lib.invocation import command
from lessons_lib.language import say, translate
from lessons_lib.paths import NOTEBOOKS

HASH_KEY = "translated_from"
SETUP_ID = "language"
SETUP = 'from lessons_lib.course import {}\n\nset_language("zh")  # 检查报告和图表都用中文'
CELL_SECONDS = 600
_ASK = "import json, lessons_lib.language as _l; print(json.dumps(sorted(_l.untranslated)))"


def translate_course(
    numbers: Sequence[str], *, run: bool, accept: Sequence[str] = (), course: Path = NOTEBOOKS
) -> int:
    """Update the numbered lessons, or all. Print what is left to do, and return 1 if any is."""
    lessons = _choose(numbers, course)
    if accept and len(lessons) != 1:
        example = command("translate", "03", "--accept", "ID")
        raise InputError(f"Cell ids belong to one lesson. Name it: {example}")
    status = 0
    for path in lessons:
        target = course / "zh" / path.name
        english, table = _read(path), read_table(target)
        chinese = merge(english, _read(target) if target.exists() else new_notebook(), table)
        accept_translations(english, chinese, accept)
        left = differences(english, chinese, table)
        if run:
            say(f"Running {target}", file=sys.stderr)
            chinese, failures = _run(chinese, target.parent)
            left += failures
        _save(chinese, target)
        say(f"{path.name}: {len(left)} to do" if left else f"{path.name}: up to date")
        print("".join(f"  {translate(line)}\n" for line in left), end="", flush=True)
        status |= bool(left)
    return status


def read_table(lesson: Path) -> dict[str, str]:
    """The Chinese for the comments and strings of this Chinese lesson's code."""
    path = lesson.with_suffix(".toml")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} cannot be read: {error}") from None


def merge(english: NotebookNode, chinese: NotebookNode, table: dict[str, str]) -> NotebookNode:
    """The English lesson's cells in order, with the translations in place of their prose.

    New prose stays English. A translation whose English cell has gone moves to the end.
    """
    prose = {cell.id: cell for cell in chinese.cells if cell.cell_type != "code"}
    code = {cell.id: cell for cell in chinese.cells if cell.cell_type == "code"}
    merged = copy.deepcopy(english)
    merged.metadata[LANGUAGE_KEY] = "zh"
    cells = [cell for cell in merged.cells if cell.cell_type == "code"]
    for cell in cells:
        cell.source = in_chinese(cell.source, table)
    names = "set_language" + ", translate" * any("translate(" in text for text in table.values())
    first = merged.cells.index(cells[0]) if cells else 0
    merged.cells.insert(first, new_code_cell(SETUP.format(names), id=SETUP_ID))
    for place, cell in enumerate(merged.cells):
        if cell.cell_type == "code":
            ran = code.get(cell.id)
            if not ran or essence(ran.source) != essence(cell.source):
                ran = new_code_cell(cell.source)
            cell.update(source=ran.source, outputs=ran.outputs, execution_count=ran.execution_count)
        elif cell.id in prose:
            translated = merged.cells[place] = copy.deepcopy(prose.pop(cell.id))
            made_from = {k: v for k, v in translated.metadata.items() if k == HASH_KEY}
            translated.metadata = cell.metadata | made_from
    taken = {cell.id for cell in merged.cells}
    for orphan in map(copy.deepcopy, prose.values()):
        if orphan.id in taken:  # its id now belongs to a code cell
            orphan.id = f"old-{fingerprint([orphan.id, orphan.source])}"
        merged.cells.append(orphan)
    return merged


def accept_translations(english: NotebookNode, chinese: NotebookNode, ids: Sequence[str]) -> None:
    """Record that these Chinese cells say what their English cells now say."""
    originals = {cell.id: cell.source for cell in english.cells if cell.cell_type != "code"}
    if unknown := [name for name in ids if name not in originals]:
        raise InputError(f"The English lesson has no prose cell with the id {unknown[0]}.")
    for cell in chinese.cells:
        if cell.id in ids:
            cell.metadata[HASH_KEY] = fingerprint(originals[cell.id])


def differences(english: NotebookNode, chinese: NotebookNode, table: dict[str, str]) -> list[str]:
    """One line for each way in which the Chinese lesson has fallen behind."""
    merged, found = merge(english, chinese, table), []
    if _outline(merged) != _outline(chinese):
        found.append(
            f"The code, its tags or the order of cells differs. Run: {command('translate')}"
        )
    originals = {cell.id: cell.source for cell in english.cells}
    for cell in (cell for cell in merged.cells if cell.cell_type != "code"):
        start = f"{cell.id} ({cell.source.strip()[:30]!r})"
        if cell.id not in originals:
            found.append(f"{start} has no English cell. Move its text, then delete it.")
        elif HASH_KEY not in cell.metadata:
            found.append(f"{start} is new. Translate it, then --accept {cell.id}")
        elif cell.metadata[HASH_KEY] != fingerprint(originals[cell.id]):
            found.append(f"{start}: the English has changed. Revise it, then --accept {cell.id}")
    words = [w for c in english.cells if c.cell_type == "code" for w in find_words(c.source)]
    for text in dict.fromkeys(w.text for w in words if w.is_english and w.text not in table):
        found.append(f"The lesson's .toml lacks {json.dumps(text, ensure_ascii=False)}")
    for text in table.keys() - {w.text for w in words}:
        found.append(f"The code no longer has {json.dumps(text, ensure_ascii=False)}")
    return found


def _outline(lesson: NotebookNode) -> list[tuple[object, ...]]:
    return [(c.id, c.cell_type, c.source, c.metadata.get("tags", [])) for c in lesson.cells]


def _run(lesson: NotebookNode, folder: Path) -> tuple[NotebookNode, list[str]]:
    """The lesson with new outputs, and its labels that lack Chinese. If it fails, as it was."""
    ran = copy.deepcopy(lesson)
    ran.cells.append(new_code_cell(_ASK))
    client = own_client(
        ran, folder, timeout=CELL_SECONDS, record_timing=False, coalesce_streams=True
    )
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            client.execute(
                cwd=scratch,
                env=os.environ | {"LESSONS_SLIDE_FIGURES": "1"},
                cleanup_kc=True,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        return lesson, [f"It did not run to its end, so its outputs are not renewed.\n{error}"]
    labels = json.loads(ran.cells.pop().outputs[0].text)
    ran.metadata = lesson.metadata  # without this machine's versions
    return ran, [f"{label!r} has no entry in lessons_lib/chinese.toml." for label in labels]


def _choose(numbers: Sequence[str], course: Path) -> list[Path]:
    lessons = {path.name[:2]: path for path in lesson_files(course)}
    if unknown := [number for number in numbers if number.zfill(2) not in lessons]:
        raise InputError(f"There is no lesson {unknown[0]}. Choose from: {' '.join(lessons)}")
    return [lessons[number.zfill(2)] for number in numbers or lessons]


def _read(path: Path) -> NotebookNode:
    try:
        return read_lesson(path)
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise InputError(f"{path} is not a notebook, and was left alone. Fix it first.") from None


def _save(lesson: NotebookNode, path: Path) -> None:
    """Replace the file in one step, so that an interruption cannot cost a translation."""
    path.parent.mkdir(exist_ok=True)
    draft = path.with_suffix(".part")
    draft.write_bytes(lesson_bytes(lesson))
    draft.replace(path)
