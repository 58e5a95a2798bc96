"""Run a student's answers in another process, and stop any that hangs or eats the memory.

This keeps order; it is no security boundary. The code runs with all the rights of its caller.
"""

import json
import multiprocessing
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from lessons_lib.course.editions import FILES
from lessons_lib.course.worker import Job, Outcome, serve
from lessons_lib.errors import InputError
from lessons_lib.language import choose_language, translate

GIGABYTES = 2.0  # that one answer may take
MAX_MESSAGE = 10**7  # bytes
# On Linux, one server imports these once, and each worker is a fork of it. Windows has no fork,
# and Python's manual calls it unsafe on macOS, so there each worker imports what it needs.
START_METHOD = "forkserver" if sys.platform == "linux" else "spawn"
PRELOAD = [
    *("lessons_lib.course.worker", "lessons_lib.checks", "lessons_lib.teaching.pieces"),
    "torch._dynamo",  # the first optimizer would import it
]
_starting = threading.Lock()  # or a worker could inherit the pipe that is meant for another


@dataclass(frozen=True)
class Workplace:
    """What a worker finds around it, and how much memory it may take."""

    course: Path | None = None  # its `files` folder is copied in
    modules: Mapping[str, bytes] = field(default_factory=dict)  # the student's, by file name
    folder: Path | None = None  # the student's own, with modules and earlier lessons
    gigabytes: float = GIGABYTES


def run_jobs(jobs: Sequence[Job | Outcome], place: Workplace) -> Iterator[Outcome]:
    """The outcome of each job, in turn. An outcome among the jobs stands for itself."""
    left = [job for job in jobs if isinstance(job, Job)]
    worker = None
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if place.course and (place.course / FILES).is_dir():
            shutil.copytree(place.course / FILES, Path(scratch, FILES))
        for name, content in place.modules.items():
            Path(scratch, name).write_bytes(content)
        folders = [scratch, *([str(place.folder.resolve())] if place.folder else [])]
        try:
            for job in jobs:
                if isinstance(job, Outcome):
                    yield job
                    continue
                worker = worker or _Worker(left, folders)
                try:
                    outcome = worker.wait(left.pop(0).seconds, place.gigabytes)
                except _Stopped as stopped:
                    worker.kill()
                    worker, reason = None, translate(str(stopped))
                    outcome = Outcome("error", reason, mistake=reason)
                yield outcome
        finally:
            if worker:
                worker.kill()


class _Stopped(Exception):
    pass


class _Worker:
    def __init__(self, jobs: list[Job], folders: list[str]) -> None:
        context: Any = multiprocessing.get_context(START_METHOD)
        if START_METHOD == "forkserver":
            context.set_forkserver_preload(PRELOAD)
        with _starting:
            self.pipe, its_end = context.Pipe(duplex=False)
            arguments = jobs, folders, choose_language(), its_end
            self.child = context.Process(target=serve, args=arguments, daemon=True)
            self.child.start()
            its_end.close()
        try:
            self.process = psutil.Process(self.child.pid)
        except psutil.NoSuchProcess:  # it was quick, and its outcomes wait in the pipe
            self.process = None
        try:
            self.pipe.recv_bytes()  # no answer's clock runs during the imports
        except (EOFError, OSError):
            raise InputError("The process that runs the answers could not start.") from None

    def wait(self, seconds: float, gigabytes: float) -> Outcome:
        end, most = time.monotonic() + seconds, self._memory(alone=True) + gigabytes * 1e9
        try:
            while not self.pipe.poll(0.05):
                if self._memory() > most:
                    raise _Stopped(
                        f"It took more than {gigabytes:g} GB of memory, and was stopped."
                    )
                if time.monotonic() > end:
                    raise _Stopped(
                        f"Still running after {seconds:g} seconds. Look for a loop that never ends."
                    )
            *texts, value = json.loads(self.pipe.recv_bytes(MAX_MESSAGE))
            status, summary, detail, mistake, topic = map(str, texts)
            return Outcome(status, summary, detail, mistake, topic, value)
        except (EOFError, OSError, ValueError, TypeError, RecursionError):
            raise _Stopped(
                "Python died while running this. It may have run out of memory."
            ) from None

    def kill(self) -> None:
        for process in self._family():
            with suppress(psutil.Error):
                process.kill()
        self.child.join()  # Windows cannot delete the folder of a process that lives
        self.pipe.close()

    def _family(self, *, alone: bool = False) -> list[psutil.Process]:
        """The worker, and every process that the student's code has started."""
        with suppress(psutil.Error):
            if self.process:
                return [self.process, *([] if alone else self.process.children(recursive=True))]
        return []

    def _memory(self, *, alone: bool = False) -> int:
        total = 0
        for process in self._family(alone=alone):
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total
