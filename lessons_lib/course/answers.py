"""Find the answers in a student's saved notebook, wherever they were typed."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lessons_lib.course.editions import Exercise
from lessons_lib.course.upgrade.statements import own_names

UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


def quick_cells(path: Path) -> dict[str, str]:
    return code_cells(json.loads(path.read_bytes()))


def code_cells(notebook: Mapping[str, Any]) -> dict[str, str]:
    """The code of each cell that is not slow, by its id."""
    cells: dict[str, str] = {}
    for position, cell in enumerate(notebook["cells"]):
        if cell["cell_type"] == "code" and "slow" not in cell["metadata"].get("tags", []):
            has_own_id = "id" in cell and cell["id"] not in cells
            cells[cell["id"] if has_own_id else f"cell {position}"] = "".join(cell["source"])
    return cells


def answer_cells(cells: dict[str, str], exercise: Exercise) -> list[str]:
    """The ids of the cells that hold this answer, in order.

    For each name that the exercise asks for, that is the last cell above the check to fill it in,
    or else the first below. With neither, it is the exercise's own cell, if that is still there.
    """
    order = list(cells)
    end = order.index(exercise.check_id) if exercise.check_id in order else len(order)
    filled = [key for key in order if "raise NotImplementedError" not in cells[key]]
    defines = {key: own_names(cells[key]) for key in order}
    found = set()
    for name in own_names(exercise.code_source):
        places = [key for key in filled if name in defines[key]]
        blanks = [key for key in order if name in defines[key]]
        above = [key for key in places if order.index(key) < end]
        found.update(above[-1:] or places[:1] or blanks[:1])
    return [key for key in order if key in (found or {exercise.code_id})]


def with_checks(cells: dict[str, str], exercises: list[Exercise]) -> dict[str, str]:
    """The cells with the course's own checks, each below its answer, up to the last of them."""
    order, checks = list(cells), {}
    for exercise in exercises:
        if answer := answer_cells(cells, exercise):
            if exercise.check_id not in order[order.index(answer[-1]) :]:
                order = [key for key in order if key != exercise.check_id]
                order.insert(order.index(answer[-1]) + 1, exercise.check_id)
            checks[exercise.check_id] = exercise.check_source
    end = max((order.index(key) + 1 for key in checks), default=0)
    return {key: (cells | checks)[key] for key in order[:end]}
