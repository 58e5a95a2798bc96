"""After a merge, give each cell the names that the cells above it used to define.

A student's answer may rely on an import that the lesson has dropped, and a new cell on one that
the student's version of a cell lacks. The missing statement is copied from the cell's own notebook.
"""

from collections.abc import Iterator
from itertools import groupby

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from lessons_lib.course.upgrade.imports import join_imports
from lessons_lib.course.upgrade.statements import Statement, statements
from lessons_lib.language import translate

Note = tuple[NotebookNode, str]  # a cell, and what its owner should know about it
Step = tuple[Statement, bool]  # a statement, and whether its cell is slow
HEADING = "# Added by the upgrade: the cells below use these names."


def supply_names(
    cells: list[NotebookNode], notebooks: list[list[NotebookNode]]
) -> tuple[list[NotebookNode], list[Note]]:
    """The cells with additions. Each cell is itself in one of `notebooks`, where it came from."""
    supplier = _Supplier()
    pasts = {key: past for notebook in notebooks for key, past in _pasts(notebook)}
    imports = new_code_cell(HEADING)
    result: list[NotebookNode] = []
    notes: list[Note] = []
    for cell in cells:
        had_imports = bool(supplier.imports)
        missing: list[Step] = []
        for statement, slow in _steps(cell):
            missing += supplier.find(statement, pasts.get(id(cell), []), slow=slow)
            supplier.define(statement, slow=slow)
        if supplier.imports and not had_imports:
            result.append(imports)
        for slow, group in groupby(missing, key=lambda step: step[1]):
            source = "\n".join([translate(HEADING), *(statement.source for statement, _ in group)])
            result.append(new_code_cell(source, metadata={"tags": ["slow"]} if slow else {}))
            notes.append((result[-1], "Added, as the cells below need what it defines."))
        result.append(cell)
    imports.source = "\n".join([translate(HEADING), *join_imports(supplier.imports)])
    return result, notes


class _Supplier:
    def __init__(self) -> None:
        self.imports: list[str] = []  # all go in one cell
        self._defined: set[str] = set()
        self._quickly_defined: set[str] = set()  # `lessons progress` skips slow cells

    def define(self, statement: Statement, *, slow: bool) -> None:
        self._defined |= statement.defines
        if not slow:
            self._quickly_defined |= statement.defines

    def find(self, statement: Statement, past: list[Step], *, slow: bool) -> Iterator[Step]:
        """The steps of the past that must run before the statement, apart from imports."""
        for name in sorted(statement.uses):
            places = [i for i, (earlier, _) in enumerate(past) if name in earlier.defines]
            if not places or name in (self._defined if slow else self._quickly_defined):
                continue
            definition, is_slow = past[places[-1]]
            if definition.is_import:
                self.imports.append(definition.source)
                self.define(definition, slow=False)
            elif name not in self._defined:
                yield from self.find(definition, past[: places[-1]], slow=is_slow)
                self.define(definition, slow=is_slow)
                yield definition, is_slow


def _pasts(notebook: list[NotebookNode]) -> Iterator[tuple[int, list[Step]]]:
    """For each cell, what ran before it. A function may also use an import that comes later."""
    steps = [_steps(cell) for cell in notebook]
    past = [step for cell_steps in steps for step in cell_steps if step[0].is_import]
    for cell, cell_steps in zip(notebook, steps, strict=True):
        yield id(cell), past
        past = past + cell_steps


def _steps(cell: NotebookNode) -> list[Step]:
    slow = "slow" in cell.metadata.get("tags", [])
    return [(found, slow) for found in statements(cell.source)] if cell.cell_type == "code" else []
