import os
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from lessons_lib import invocation

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.skipif(os.name == "nt", reason="POSIX quoting")
@pytest.mark.parametrize(
    ("started_as", "by_launcher", "on_path", "cwd", "program"),
    [
        ("/env/bin/lessons", False, ["lessons"], ROOT, ["lessons"]),
        ("course/bin/lessons", False, [], ROOT, ["course/bin/lessons"]),
        ("__main__.py", True, ["python", "python3"], ROOT, ["python", "run.py"]),
        ("__main__.py", True, ["python3"], ROOT / "docs", ["python3", str(ROOT / "run.py")]),
        ("__main__.py", False, ["python"], ROOT, [sys.executable, "-m", "lessons_lib"]),
    ],
)
def test_a_command_is_spelt_as_the_course_was_started(
    monkeypatch, started_as, by_launcher, on_path, cwd, program
):
    process = SimpleNamespace(
        argv=[started_as],
        flags=SimpleNamespace(safe_path=by_launcher),
        prefix=str(ROOT / ".venv"),
        executable=sys.executable,
    )
    monkeypatch.setattr(invocation, "sys", process)
    monkeypatch.setattr("shutil.which", lambda name: name in on_path)
    monkeypatch.chdir(cwd)
    typed = invocation.command("start", Path("学生's work"))
    assert shlex.split(typed) == [*program, "start", "学生's work"]
