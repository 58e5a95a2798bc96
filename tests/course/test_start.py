import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import nbformat
import pytest

from lessons_lib.course.editions import read_lesson
from lessons_lib.course.progress import show_progress
from lessons_lib.course.start import start_course
from lessons_lib.errors import InputError
from tests.course.tiny_course import tiny_lesson, write_course


@pytest.fixture
def course(tmp_path):
    return write_course(tmp_path / "course")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "新建" / "我的 课程"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_lays_out_the_student_edition(course, folder):
    assert start_course(folder, solutions=False, open_lab=False, course=course) == 0
    assert contents(folder).keys() == contents(course).keys()
    text = (folder / "01_second.ipynb").read_text(encoding="utf-8")
    assert "YOUR CODE HERE" in text and "返回它" in text and "the answer" not in text


def test_the_worked_edition_is_the_source_and_can_be_opened_again(course, folder):
    for _ in range(2):
        start_course(folder, solutions=True, open_lab=False, course=course)
    for name in contents(course):
        assert read_lesson(folder / name).cells == read_lesson(course / name).cells


def test_adds_what_is_missing_and_keeps_the_rest(course, folder, capsys):
    folder.mkdir(parents=True)
    (folder / "01_second.ipynb").write_bytes(b"\xff my work")
    start_course(folder, solutions=False, open_lab=False, course=course)
    assert (folder / "01_second.ipynb").read_bytes() == b"\xff my work"
    printed = capsys.readouterr().out
    assert "added 00_first.ipynb" in printed and "kept  01_second.ipynb" in printed


@pytest.mark.parametrize("solutions", [False, True])
def test_only_a_change_of_the_courses_cells_calls_for_an_upgrade(course, folder, solutions):
    def start():
        start_course(folder, solutions=solutions, open_lab=False, course=course)

    start()
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes().replace(b"class Check", b"class Mine"))
    edited = contents(folder)
    rerun = read_lesson(course / "00_first.ipynb")
    rerun.cells[0].execution_count = 7
    nbformat.write(rerun, course / "00_first.ipynb")
    start()

    nbformat.write(tiny_lesson(1, exercises=3), course / "01_second.ipynb")
    for attempt in (start, lambda: show_progress(folder, course=course)):
        with pytest.raises(InputError, match=r"(?s)newer version of lesson 01\..* --upgrade"):
            attempt()
    assert contents(folder) == edited

    (folder / "01_second.ipynb").rename(folder / "01_old.ipynb")
    start()


def test_solutions_are_not_mixed_into_a_students_folder(course, folder):
    start_course(folder, solutions=False, open_lab=False, course=course)
    (folder / "00_first.ipynb").unlink()
    before = contents(folder)
    with pytest.raises(InputError, match=r"holds the student edition.*own folder"):
        start_course(folder, solutions=True, open_lab=False, course=course)
    assert contents(folder) == before


def test_a_file_in_place_of_the_folder_is_refused(course):
    with pytest.raises(InputError, match="Cannot put the lessons"):
        start_course(course / "00_first.ipynb", solutions=False, open_lab=False, course=course)


def test_a_damaged_source_is_named_before_anything_is_written(course, folder):
    (course / "01_second.ipynb").write_text("{")
    with pytest.raises(InputError, match="01_second"):
        start_course(folder, solutions=False, open_lab=False, course=course)
    assert not folder.exists()


SERVE = """
import signal, sys
from pathlib import Path
from lessons_lib.course.start import start_course
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(start_course(Path(sys.argv[1]), solutions=False, open_lab=True, course=Path(sys.argv[2])))
"""


def wait_until_listening(port):
    """JupyterLab prints its link just before it starts to listen."""
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX Ctrl-C")
def test_jupyterlab_serves_the_first_lesson_with_this_kernel_until_ctrl_c(course, folder, tmp_path):
    home = tmp_path / "jupyter"
    stranger = home / "kernels" / "python3"
    stranger.mkdir(parents=True)
    (stranger / "kernel.json").write_text('{"argv": ["other"], "display_name": "Another Python"}')
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    variables = {
        "JUPYTER_DATA_DIR": str(home),
        "JUPYTER_CONFIG_DIR": str(home),
        "JUPYTER_PORT": str(port),
        "JUPYTER_PREFER_ENV_PATH": "0",
        "BROWSER": "true",  # the command that does nothing
    }
    server = subprocess.Popen(
        [sys.executable, "-c", SERVE, folder, course],
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        errors="replace",
    )
    try:
        pattern = r"(http://127\.0\.0\.1:\d+)(\S+)(\?token=\w+)"
        host, page, token = next(
            filter(None, (re.search(pattern, s) for s in server.stderr))
        ).groups()
        assert page == "/lab/tree/00_first.ipynb"
        wait_until_listening(port)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{host}/api/contents{token}", timeout=60) as reply:
            assert {file["name"] for file in json.load(reply)["content"]} == set(contents(course))
        with opener.open(f"{host}/api/kernelspecs{token}", timeout=60) as reply:
            assert json.load(reply)["kernelspecs"]["python3"]["spec"]["argv"][0] != "other"
        server.send_signal(signal.SIGINT)
        _, log = server.communicate(timeout=60)
        assert server.returncode == 0 and "Traceback" not in log
    finally:
        server.kill()
