"""Downloads, from a hub that the test serves on this machine."""

import hashlib
import json
import os
import random
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import HfApi, constants, try_to_load_from_cache

from lessons_lib.cli import main
from lessons_lib.errors import InputError
from lessons_lib.pretrained import (
    PUBLISHED,
    NotDownloadedError,
    downloads,
    fetch,
    hub,
    load_decoder,
)
from lessons_lib.pretrained.catalogue import File, Published

NAME, COMMIT, WEIGHTS = "course/tiny", "a" * 40, "model.safetensors"
FILES = {"config.json": b'{"model_type": "gpt2"}', WEIGHTS: random.Random(0).randbytes(300_000)}
RUNNABLE = {"pytorch_model.bin": b"pickle", "modeling.py": b"code"}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.rpartition("/")[2]
        server.awake.wait()
        if self.path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in server.files]
            return self.answer(
                200, json.dumps({"id": NAME, "sha": server.main, "siblings": siblings}).encode()
            )
        if not self.path.startswith("/course/") or name not in server.files:
            return self.answer(404, b"")
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.ranges else 0
        if self.command == "GET":
            server.sent.append((self.path.split("/")[-2], name, start))
        cut = server.cuts.pop(0) if server.cuts and name == WEIGHTS else None
        self.answer(206 if start else 200, server.files[name][start:], cut)

    do_HEAD = do_GET

    def answer(self, status, body, cut=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:cut])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files, server.main, server.ranges = FILES | RUNNABLE, COMMIT, True
    server.sent, server.cuts, server.awake = [], [], threading.Event()
    server.awake.set()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    # huggingface_hub works both of these out from HF_ENDPOINT when it is imported.
    here = f"http://127.0.0.1:{server.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, here)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", here)
    assert hub.address(NAME, COMMIT, WEIGHTS).startswith(here) and HfApi().endpoint == here
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(hub, "PAUSE_SECONDS", 0)
    files = [File(name, len(x), hashlib.sha256(x).hexdigest()) for name, x in FILES.items()]
    for name in list(PUBLISHED):
        monkeypatch.delitem(PUBLISHED, name)
    monkeypatch.setitem(PUBLISHED, NAME, Published(NAME, COMMIT, tuple(files)))
    yield server
    server.awake.set()
    server.shutdown()
    server.server_close()


def content(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_pinned_revision_comes_once_and_its_size_is_said_first(server, capsys, monkeypatch):
    server.main = "b" * 40
    folder = fetch(NAME)
    assert content(folder) == FILES and server.sent == [(COMMIT, name, 0) for name in FILES]
    said = capsys.readouterr().err
    assert said.startswith(f"Downloading {NAME}: 300kB") and "100%" in said
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert fetch(NAME) == folder and not capsys.readouterr().err
    shared = try_to_load_from_cache(NAME, WEIGHTS, constants.HF_HUB_CACHE, revision=COMMIT)
    assert (folder / WEIGHTS).samefile(shared)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_connection_that_keeps_dropping_still_gets_there(server, ranges):
    server.ranges, server.cuts = ranges, [40_000] * (7 if ranges else 2)
    assert content(fetch(NAME)) == FILES
    assert server.sent[-1][2] == (280_000 if ranges else 0)


def test_a_download_that_died_carries_on_from_where_it_was(server):
    server.cuts = [100_000, *[0] * hub.TRIES]
    with pytest.raises(NotDownloadedError, match="carries on"):
        fetch(NAME)
    server.sent.clear()
    assert content(fetch(NAME)) == FILES and server.sent == [(COMMIT, WEIGHTS, 100_000)]


def test_ctrl_c_loses_nothing(server, monkeypatch):
    def update(self, n):
        if n > 1000:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(downloads.tqdm, "update", update)
        assert main(["download"]) == 130
    assert content(fetch(NAME)) == FILES and server.sent[-1][2] > 0


def test_wrong_bytes_are_never_kept_and_a_damaged_copy_is_replaced(server):
    server.files = FILES | {WEIGHTS: FILES[WEIGHTS][::-1]}
    with pytest.raises(NotDownloadedError, match="arrived damaged"):
        fetch(NAME)
    server.files = FILES
    (fetch(NAME) / WEIGHTS).write_bytes(FILES[WEIGHTS][::-1])
    assert content(fetch(NAME)) == FILES


def test_another_model_is_pinned_at_first_use_and_nothing_runnable_comes(server):
    folder = fetch("course/other")
    assert folder.name == COMMIT and content(folder) == FILES
    server.main = "b" * 40
    assert fetch("course/other") == folder
    assert fetch("course/other", revision="v2").name == "b" * 40
    server.files = RUNNABLE | {"config.json": b"{}"}
    with pytest.raises(InputError, match="no safetensors"):
        fetch("course/pickled")
    with pytest.raises(NotDownloadedError, match=r"404.*\n.*Check the name"):
        fetch("nobody/model")


def test_a_model_that_we_cannot_run_is_refused_before_its_weights_come(server):
    with pytest.raises(InputError, match="gpt2"):
        load_decoder("course/other")
    assert [name for _, name, _ in server.sent] == ["config.json"]


def test_a_silent_hub_and_an_absent_one_get_advice(server, monkeypatch):
    monkeypatch.setattr(hub, "ANSWER_SECONDS", 0.2)
    server.awake.clear()
    with pytest.raises(NotDownloadedError, match=r"(?s)no answer in 0.2 .*HF_ENDPOINT.*--from"):
        fetch(NAME)
    server.shutdown()
    server.socket.close()
    with pytest.raises(NotDownloadedError, match="download`"):
        fetch(NAME)


def test_a_carried_folder_serves_a_machine_with_no_network(server, tmp_path, monkeypatch, capsys):
    stick = tmp_path / "stick"
    assert main(["download", "--to", str(stick)]) == 0
    assert content(stick / "tiny") == FILES and not (stick / "tiny" / WEIGHTS).is_symlink()
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "classroom"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert main(["download"]) == 1
    assert main(["download", "--from", str(stick)]) == 0
    assert content(fetch(NAME)) == FILES

    (stick / "tiny" / WEIGHTS).write_bytes(b"my own")
    assert main(["download", "--from", str(stick)]) == main(["download", "--to", str(stick)]) == 1
    assert "missing or damaged" in capsys.readouterr().err
    assert (stick / "tiny" / WEIGHTS).read_bytes() == b"my own"


def test_the_environment_names_the_mirror_and_switches_it_off(server, tmp_path):
    def download(offline):
        variables = {"HF_ENDPOINT": constants.ENDPOINT, "HF_HUB_OFFLINE": offline}
        variables |= {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "hub")}
        command = [sys.executable, "-m", "lessons_lib", "download", "course/other"]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, timeout=120)

    refused = download("1")
    assert refused.returncode == 1 and b"HF_HUB_OFFLINE is set" in refused.stderr
    assert download("0").returncode == 0 and len(server.sent) == len(FILES)
