"""The student's copy in a real JupyterLab with fresh settings, on localhost, in Chromium.

Import the fixture `lab` into a test module. Its tests then share one server.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import Browser, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
PATIENCE = 120_000  # milliseconds: a busy machine is slow to start a kernel and import torch
ROOT = Path(__file__).parents[1]


@dataclass
class Lab:
    folder: Path  # the student's copy
    settings: Path  # the user's own Jupyter settings
    address: str  # of a notebook, with {} for its name
    browser: Browser

    def open(self, name, cells):
        """Write a new notebook, and give its page once the kernel is ready."""
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(notebook, self.folder / name)
        page = self.browser.new_page(viewport={"width": 1300, "height": 3000})
        page.set_default_timeout(PATIENCE)
        page.goto(self.address.format(name))
        # The page can show "idle" before it has a kernel, and would then run no cell.
        deadline = time.monotonic() + PATIENCE / 1000
        while not _has_kernel(page, name):
            assert time.monotonic() < deadline, f"{name} got no kernel"
            page.wait_for_timeout(200)
        wait_until_idle(page)
        return page


def _has_kernel(page, name):
    sessions = page.evaluate("fetch('/api/sessions').then(answer => answer.json())")
    kernels = [session["kernel"] for session in sessions if session["path"] == name]
    return any(one["connections"] and one["execution_state"] == "idle" for one in kernels)


def wait_until_idle(page):
    page.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]").wait_for()


def run_all(page):
    """Run every cell, of which the last must be code, and wait for the end."""
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
    page.locator(".jp-CodeCell").last.locator(
        ".jp-InputPrompt", has_text=re.compile(r"\d")
    ).wait_for()


def save(page):
    with page.expect_response(lambda r: r.request.method == "PUT" and "/api/contents/" in r.url):
        page.keyboard.press("ControlOrMeta+s")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("no browser: install chromium to run this")
    home = tmp_path_factory.mktemp("lab")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    variables = {
        "JUPYTER_CONFIG_DIR": str(home / "settings"),
        "JUPYTER_DATA_DIR": str(home / "data"),
        "IPYTHONDIR": str(home / "ipython"),
        "JUPYTER_PORT": str(port),
        "JUPYTER_TOKEN": (token := os.urandom(16).hex()),
        "BROWSER": "true",  # the command that does nothing
        "PYTHONPATH": str(ROOT),  # a notebook may import from tests
    }
    with (home / "log").open("wb") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "lessons_lib", "start", home / "course"],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM)
            deadline = time.monotonic() + PATIENCE / 1000
            while not _listening(port):
                assert server.poll() is None and time.monotonic() < deadline, f"see {log.name}"
                time.sleep(0.1)
            # /doc shows one notebook alone, so no test sees the tabs of another.
            address = f"http://127.0.0.1:{port}/doc/tree/{{}}?token={token}"
            yield Lab(home / "course", home / "settings", address, browser)
    finally:
        # Asked politely while a kernel restarts, the server can hang. Kernels end when it is gone.
        server.kill()
        server.wait()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
