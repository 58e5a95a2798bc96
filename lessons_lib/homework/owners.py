"""Whose a file is, by its path.

A course system names the outer folder for whoever handed the file in. So the first id or name in
the path counts, and a classmate's notebook is marked against the paper of the one who sent it.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from lessons_lib.homework.roster import Student


class Owner(NamedTuple):
    student: Student
    depth: int  # how far down the path it is named


def find_owners(
    paths: Collection[PurePosixPath], root: str, roster: Sequence[Student], stems: Collection[str]
) -> dict[PurePosixPath, Owner]:
    """`stems` are the lessons' names. Without a roster, each folder or file is a student."""
    ours = ["homework-\\d\\d-", "my-course(-zh|-en)?", r"\.(ipynb|zip).*", *map(re.escape, stems)]
    noise = re.compile("|".join(ours), re.IGNORECASE)
    names = {
        path: [name for part in (root, *path.parts) if (name := noise.sub(" ", part).strip(" _-"))]
        for path in paths
    }
    match = _matcher(roster) if roster else Student

    def owners(start: int) -> dict[PurePosixPath, Owner]:
        found = {}
        for path, parts in names.items():
            matches = ((match(part), depth) for depth, part in enumerate(parts[start:]))
            if owner := next((Owner(one, depth) for one, depth in matches if one), None):
                found[path] = owner
        return found

    # Folders that hold everything are the class's, unless only one student's work is here.
    levels = zip(*names.values(), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    if len({owner.student for owner in owners(shared).values()}) > 1:
        return owners(shared)
    if roster:
        return owners(0)
    return owners(max(shared - 1, 0)) or dict.fromkeys(paths, Owner(Student(root), 0))


def _matcher(roster: Sequence[Student]) -> Callable[[str], Student | None]:
    """Finds the first id or name in a text. A name that two students have finds neither."""
    counts = Counter(_fold(student.name) for student in roster)
    by_id = {_fold(student.id): student for student in roster}
    by_name = {name: one for one in roster if (name := _fold(one.name)) and counts[name] == 1}

    def any_of(keys: Collection[str]) -> str:
        return "|".join(map(re.escape, sorted(keys, key=len, reverse=True))) or "(?!)"

    letter = r"[^\W\d_]"
    pattern = re.compile(
        rf"(?<![a-z0-9])({any_of(by_id)})(?![a-z0-9])|(?<!{letter})({any_of(by_name)})(?!{letter})"
    )

    def match(text: str) -> Student | None:
        found = pattern.search(_fold(text))
        return None if not found else by_id[found[1]] if found[1] else by_name[found[2]]

    return match


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
