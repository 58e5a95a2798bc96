"""One lesson from three: what was handed out, the student's notebook, and the new lesson.

The new lesson gives the order. A student's own cell follows the cell that it followed before.
"""

from itertools import product

from nbformat import NotebookNode
from nbformat.v4 import new_raw_cell
from nbformat.v4.nbbase import random_cell_id

from lessons_lib.course.copies import Mark, mark, origin_of
from lessons_lib.course.editions import find_exercises
from lessons_lib.course.upgrade.statements import own_names
from lessons_lib.course.upgrade.supply import Note, supply_names
from lessons_lib.language import translate

COURSE_TAGS = ("slow", "download", "nbval-check-output")
MAX_PIECES = 6  # that one cell may have been split into
YOURS = "# Your version from before the upgrade. To run it, change this cell from Raw to Code."
THEIRS = "# The course's new version of the cell below. It does not run."


def merge_lesson(old: NotebookNode, new: NotebookNode) -> tuple[list[NotebookNode], list[Note]]:
    """The upgraded cells, and what the student should look at. It uses up both notebooks."""
    merge = _Merge(old, new)
    cells, notes = supply_names(merge.cells(), [merge.old, new.cells])
    return cells, merge.notes + notes


class _Merge:
    def __init__(self, old: NotebookNode, new: NotebookNode) -> None:
        self.origin = origin_of(old)
        self.new = {cell.id: cell for cell in new.cells}
        self.marks = {cell.id: mark(cell) for cell in new.cells}
        self.answers = [exercise.code_id for exercise in find_exercises(new)]
        self.notes: list[Note] = []
        self.old = self._restore_ids(old.cells)
        self.began_as = {id(cell): self.origin.get(cell.id) for cell in self.old}
        self.had = [cell.id for cell in self.old]  # before any answer gets a new number
        self._find_answers()

    def cells(self) -> list[NotebookNode]:
        followers: dict[str | None, list[NotebookNode]] = {None: []}
        anchor = None
        for cell in self.old:
            if cell.id in self.new:
                anchor = cell.id
                followers[anchor] = []
            else:
                followers[anchor] += self._extra(cell)
        kept = {cell.id: cell for cell in self.old}
        cells = followers[None]
        for key, cell in self.new.items():
            cells += self._both(kept[key], cell) if key in kept else self._only_new(cell)
            cells += followers.get(key, [])
        order = [key for key in self.had if key in self.origin]
        if order != [key for key in self.origin if key in self.had]:
            self.notes.append((cells[0], "Cells that you moved are back in the lesson's order."))
        return cells

    def _restore_ids(self, cells: list[NotebookNode]) -> list[NotebookNode]:
        """Give each cell an id of its own. One that was cut and pasted, or split, has lost its."""
        known, seen = self.origin or self.marks, set()
        for cell in cells:
            key = cell.get("id")
            if not key or key in seen or (key in self.new and key not in known):
                cell.id = random_cell_id()
            seen.add(cell.id)
        for key in known:
            is_replaced = key not in self.marks or self.marks[key].whole != known[key].whole
            _rejoin(cells, key, known, max_pieces=MAX_PIECES if is_replaced else 1)
        return cells

    def _find_answers(self) -> None:
        """Follow an answer that was typed in a new cell, or whose exercise has a new number."""
        work = [cell for cell in self.old if cell.cell_type == "code" and self._is_changed(cell)]
        names = {key: own_names(self.new[key].source) for key in self.answers}
        for cell in work:
            if cell.id in names and self._course_changed(cell, self.new[cell.id]):
                defined = own_names(cell.source)
                if defined and names[cell.id] and defined.isdisjoint(names[cell.id]):
                    cell.id = f"old-{cell.id}-{random_cell_id()}"
        for key, wanted in names.items():
            holder = next((cell for cell in self.old if cell.id == key), None)
            if holder and (self._is_changed(holder) or wanted <= own_names(holder.source)):
                continue
            for cell in reversed(work):
                if cell.id not in self.new and wanted and wanted <= own_names(cell.source):
                    if holder:
                        holder.id = random_cell_id()
                    cell.id = key
                    self.began_as[id(cell)] = self.began_as[id(cell)] or self.origin.get(key)
                    break

    def _is_changed(self, cell: NotebookNode) -> bool:
        origin = self.began_as[id(cell)]
        return origin is None or origin.whole != mark(cell).whole

    def _course_changed(self, old: NotebookNode, new: NotebookNode) -> bool:
        """Whether the new cell brings more than other imports."""
        origin = self.began_as[id(old)] or mark(old)
        return self.marks[new.id].body not in (origin.body, mark(old).body)

    def _both(self, old: NotebookNode, new: NotebookNode) -> list[NotebookNode]:
        course_changed = self._course_changed(old, new)
        if not self._is_changed(old):
            if not course_changed:
                new.metadata = _metadata(old, new)
                if new.cell_type == "code" and not new.outputs:
                    new.outputs, new.execution_count = old.outputs, old.execution_count
            return [new]
        if not course_changed:
            old.metadata = _metadata(old, new)
            return [old]
        if new.id in self.answers:
            old.metadata = _metadata(old, new)
            self.notes.append((old, "Your answer is kept. The exercise has changed: see above."))
            return [new_raw_cell(f"{translate(THEIRS)}\n{new.source}"), old]
        return [new, self._set_aside(old, "The course changed this cell too: see above.")]

    def _only_new(self, new: NotebookNode) -> list[NotebookNode]:
        if new.id not in self.origin or new.id in self.had:
            return [new]
        if self.origin[new.id].body == self.marks[new.id].body:
            return []
        self.notes.append((new, "You deleted this cell. It is back, as the course changed it."))
        return [new]

    def _extra(self, old: NotebookNode) -> list[NotebookNode]:
        """What becomes of a cell that the new lesson has no place for."""
        if not self._is_changed(old):
            return []
        if "exercise-" in old.id and "-code" in old.id:
            self.notes.append((old, "Your answer is kept, but no exercise asks for it now."))
        elif self.began_as[id(old)]:
            return [self._set_aside(old, "The course removed this cell.")]
        return [old]

    def _set_aside(self, old: NotebookNode, reason: str) -> NotebookNode:
        """The student's version of a course cell. As code, it could break the cells below."""
        if old.cell_type == "code":
            cell = new_raw_cell(f"{translate(YOURS)}\n{old.source}", metadata=old.metadata)
        else:
            cell = NotebookNode(old, id=random_cell_id())
        runs = ", as text that does not run" if old.cell_type == "code" else ""
        self.notes.append((cell, f"{reason} Yours is kept{runs}."))
        return cell


def _rejoin(cells: list[NotebookNode], key: str, known: dict[str, Mark], max_pieces: int) -> None:
    """If pieces in a row make up the cell `key`, make them that one cell again."""
    holder = [cell.id for cell in cells if cell.id == key]  # one piece may have kept the id
    for size, start in product(range(1, max_pieces + 1), range(len(cells))):
        pieces = cells[start : start + size]
        if [p.id for p in pieces if p.id in known] == holder and mark(*pieces) == known[key]:
            source = "\n".join(piece.source for piece in pieces)
            cells[start : start + size] = [NotebookNode(pieces[-1], id=key, source=source)]
            return


def _metadata(old: NotebookNode, new: NotebookNode) -> NotebookNode:
    """The course's metadata and tags, with what the student has added."""
    metadata = NotebookNode(old.metadata | new.metadata)
    own = [tag for tag in old.metadata.get("tags", []) if tag not in COURSE_TAGS]
    metadata.pop("tags", None)
    if tags := list(dict.fromkeys(new.metadata.get("tags", []) + own)):
        metadata.tags = tags
    return metadata
