import os
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from nbformat.v4 import new_code_cell, new_notebook

from lessons_lib import invocation, language
from lessons_lib.course.kernel import own_client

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


def test_a_command_keeps_the_language_that_is_spoken(monkeypatch):
    monkeypatch.setattr(language, "_language", "zh")
    assert invocation.command("doctor").endswith(" doctor --lang zh")
    assert invocation.command("doctor", with_lang=False).endswith(" doctor")
    monkeypatch.setenv("LESSONS_LANG", "zh")
    assert invocation.command("doctor").endswith(" doctor")


def test_a_command_from_a_notebook_works_in_a_shell_without_the_environment(tmp_path):
    source = "from lessons_lib.invocation import command; print(command('train', '--help'))"
    notebook = new_notebook(cells=[new_code_cell(source)])
    own_client(notebook, tmp_path).execute(cwd=str(tmp_path), cleanup_kc=True)
    typed = notebook.cells[0].outputs[0].text.strip()
    env = os.environ | {"PATH": ""}
    shell = subprocess.run(typed, shell=True, cwd=tmp_path, env=env, capture_output=True)
    assert shell.returncode == 0 and b"--preset" in shell.stdout
