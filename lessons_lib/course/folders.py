"""Which working copy a command means when it is given no folder, and that copy's language."""

from pathlib import Path

from lessons_lib.course.editions import language_of, lesson_files
from lessons_lib.language import LANGUAGES

FIRST = Path("my-course")  # the first copy, in either language


def copy_language(folder: Path) -> str | None:
    """The language of the lessons in a folder, or None if it holds none."""
    return next(filter(None, map(language_of, lesson_files(folder))), None)


def own_folder(lang: str) -> Path:
    """Where a copy goes when the first one is in the other language."""
    return Path(f"{FIRST}-{lang}")


def find_copy(lang: str | None) -> Path | None:
    """The working copy in this language, or for None in any."""
    wanted = [lang] if lang else LANGUAGES
    folders = [FIRST, *map(own_folder, wanted)]
    return next((folder for folder in folders if copy_language(folder) in wanted), None)


def default_folder(lang: str | None) -> Path:
    """The copy that `find_copy` finds, or else the place for a new one."""
    return find_copy(lang) or (own_folder(lang) if lang and copy_language(FIRST) else FIRST)
