"""Spell out a command so that it works as typed, however the course was started."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from lessons_lib.language import choose_language, command_language

_CHECKOUT = Path(__file__).resolve().parents[1]


def command(*arguments: str | Path, with_lang: bool = True) -> str:
    """What to type for the course's command with these arguments.

    --lang is added if the command would otherwise speak another language than is spoken now.
    Pass `with_lang=False` where a working copy settles that.
    """
    return _typed([*_program(), *arguments, *(_lang_option() if with_lang else [])])


def launcher(*arguments: str) -> str:
    """What to type for run.py with these arguments."""
    return _typed([*_launcher(), *arguments, *_lang_option()])


def pip_install(*arguments: str) -> str:
    """What to type to install into the Python that is running now."""
    return _typed([sys.executable, "-m", "pip", "install", *arguments])


def installed_by_launcher() -> bool:
    """Whether this is the Python in run.py's .venv. If not, run.py cannot change it."""
    return Path(sys.prefix).resolve() == (_CHECKOUT / ".venv").resolve()


def _program() -> list[str]:
    if Path(sys.argv[0]).stem == "lessons":
        return ["lessons" if shutil.which("lessons") else sys.argv[0]]
    if sys.flags.safe_path and installed_by_launcher():
        return _launcher()
    return [sys.executable, "-m", "lessons_lib"]  # right in any folder, and so in a notebook


def _launcher() -> list[str]:
    python = next(filter(shutil.which, ["python", "python3"]), sys.executable)
    return [python, "run.py" if Path.cwd() == _CHECKOUT else str(_CHECKOUT / "run.py")]


def _lang_option() -> list[str]:
    return [] if choose_language() == command_language() else ["--lang", choose_language()]


def _typed(arguments: list[str | Path]) -> str:
    words = list(map(str, arguments))
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
