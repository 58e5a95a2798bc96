"""Requests to the Hugging Face hub, or to the mirror that HF_ENDPOINT names.

huggingface_hub makes the addresses and the connections. Its own download starts a file from
nothing after Ctrl-C, and tries an unreachable hub for a long time, so the transfer is ours.
"""

import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from huggingface_hub import HfApi, constants, get_hf_file_metadata, get_session, hf_hub_url
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

from lessons_lib.errors import InputError
from lessons_lib.pretrained.catalogue import File, Published

ANSWER_SECONDS = 8.0
TRIES, PAUSE_SECONDS = 4, 1.0  # a try that brings more bytes is not counted
# No pickled weights and no Python files: nothing that could run.
_WANTED = re.compile(
    r"(generation_|tokenizer_)?config\.json|tokenizer\.json|chat_template\.jinja"
    r"|model(-\d+-of-\d+)?\.safetensors(\.index\.json)?"
)


def address(name: str, revision: str, file: str) -> str:
    return hf_hub_url(name, file, revision=revision)


def reach(name: str, revision: str) -> None:
    """Raise within ANSWER_SECONDS unless the hub offers this model."""
    if constants.HF_HUB_OFFLINE:
        raise ConnectionError("HF_HUB_OFFLINE is set")
    answer: Future[object] = Future()

    def ask() -> None:
        try:
            url = address(name, revision, "config.json")
            answer.set_result(get_hf_file_metadata(url, timeout=2 * ANSWER_SECONDS))
        except Exception as error:
            answer.set_exception(error)

    # A request's own timeout starts anew for each address of a host, and leaves out DNS.
    threading.Thread(target=ask, daemon=True).start()
    try:
        answer.result(timeout=ANSWER_SECONDS)
    except TimeoutError:
        raise ConnectionError(f"no answer in {ANSWER_SECONDS:g} seconds") from None


def look_up(name: str, revision: str) -> Published:
    """The commit that a branch or tag stands for now, and the files that we need of it."""
    info = HfApi().model_info(
        name, revision=revision, files_metadata=True, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT
    )
    if not info.sha or not re.fullmatch("[0-9a-f]{40}", info.sha):
        raise ValueError("its answer names no commit")
    files = []
    for file in info.siblings or []:
        if _WANTED.fullmatch(file.rfilename):  # a mirror may leave sizes out of its list
            size = file.size or get_hf_file_metadata(address(name, info.sha, file.rfilename)).size
            files.append(File(file.rfilename, size or 0, file.lfs.sha256 if file.lfs else None))
    if not any(file.name.endswith(".safetensors") for file in files):
        raise InputError(f"{name} has no safetensors weights. Other formats can run code.")
    return Published(name, info.sha, tuple(sorted(files, key=lambda file: file.size)))


def transfer(url: str, part: Path, size: int, show: Callable[[int], object]) -> None:
    """Bring `part` up to `size` bytes, from where it ends. `show` is told how far it is."""
    part.touch()
    furthest, failures = part.stat().st_size, 0
    while part.stat().st_size < size:
        try:
            _append(url, part, show)
            if part.stat().st_size < size:
                raise ConnectionError("the file ended early")
        except Exception:  # a connection can break in many ways
            failures = 0 if part.stat().st_size > furthest else failures + 1
            furthest = max(furthest, part.stat().st_size)
            if failures == TRIES:
                raise
            time.sleep(PAUSE_SECONDS * failures)


def _append(url: str, part: Path, show: Callable[[int], object]) -> None:
    start = part.stat().st_size
    headers = build_hf_headers() | {"Accept-Encoding": "identity"}
    headers |= {"Range": f"bytes={start}-"} if start else {}
    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
    with get_session().stream("GET", url, headers=headers, timeout=timeout) as response:
        hf_raise_for_status(response)
        # 206 means "the part that you asked for". Some servers send the whole file regardless.
        with part.open("ab" if response.status_code == 206 else "wb") as file:
            for chunk in response.iter_bytes():
                file.write(chunk)
                show(file.tell())
