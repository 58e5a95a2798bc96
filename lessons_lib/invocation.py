"""Spell out a command so that it works as typed, however the course was started."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

_CHECKOUT = Path(__file__).resolve().parents[2]


def command(*arguments: str | Path) -> str:
    """What to type for `lessons ARGUMENTS`."""
    words = [*_program(), *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _program() -> list[str]:
    if Path(sys.argv[0]).stem == "lessons":
        return ["lessons" if shutil.which("lessons") else sys.argv[0]]
    if sys.flags.safe_path and Path(sys.prefix).resolve() == (_CHECKOUT / ".venv").resolve():
        python = next(filter(shutil.which, ["python", "python3"]), sys.executable)
        return [python, "run.py" if Path.cwd() == _CHECKOUT else str(_CHECKOUT / "run.py")]
    return [sys.executable, "-m", "lessons_lib"]
