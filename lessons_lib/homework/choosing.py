"""The lessons that --lessons names."""

import re
from collections.abc import Collection, Sequence

from lessons_lib.errors import InputError


def choose_lessons(given: Sequence[str], known: Collection[str]) -> list[str]:
    """Each is a number, as 4 or 04, a range, as 13-17, or a lesson's name, as 04_masks."""
    chosen = set()
    for word in re.findall(r"[^\s,，、]+", " ".join(given)):
        match = re.fullmatch(r"(\d\d?)(?:-(\d\d?)|_.*)?", word)
        numbers = range(int(match[1]), int(match[2] or match[1]) + 1) if match else ()
        lessons = {f"{number:02}" for number in numbers}
        if not lessons or not lessons <= set(known):
            raise InputError(f"There is no lesson {word}. Choose from: {', '.join(known)}")
        chosen |= lessons
    return sorted(chosen)
