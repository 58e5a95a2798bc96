"""The process in which one student's answers run. `watching` starts it, and stops it if need be."""

import builtins
import json
import linecache
import multiprocessing
import os
import signal
import sys
import threading
from dataclasses import astuple, dataclass
from multiprocessing.connection import Connection
from typing import Any

from lessons_lib.language import set_language, translate

MAX_TEXT = 4000  # characters
NO_TOPIC = ("crash", "exit", "unexplained")  # these faults name no idea


@dataclass(frozen=True)
class Job:
    """One answer and its check. They share no variables but `names`."""

    answer: list[str]  # the student's statements
    names: list[str]
    check: list[str]  # the course's statements. The last one gives the verdict
    seconds: float


@dataclass(frozen=True)
class Outcome:
    # From the check: "passed", "failed", "unsolved" or "unchecked".
    # If it gave no answer: "error", "missing", "damaged", or "absent" if it was not handed in.
    status: str
    summary: str = ""
    detail: str = ""
    mistake: str = ""  # in words that are the same for all who make it
    topic: str = ""  # the idea that the mistake, or a planted one that was found, turns on
    value: Any = None  # what a homework's answer gave. The worker never learns what is right


def serve(jobs: list[Job], folders: list[str], lang: str, pipe: Connection) -> None:
    """Say when the imports are done, and then send each job's outcome as JSON.

    The first folder is the one to work in. Modules and earlier lessons are found in all of them.
    """
    import torch

    from lessons_lib.checks.isolation import isolated

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    os.environ["MPLBACKEND"] = "agg"  # no window may open
    torch.set_num_threads(1)
    sys.path += folders
    sys.dont_write_bytecode = True
    vars(builtins)["display"] = print  # a notebook has it without an import
    pipe.send_bytes(b"")
    for job in jobs:
        os.chdir(folders[0])
        set_language(lang)
        with isolated():
            outcome = _judge(job)
        pipe.send_bytes(json.dumps(astuple(outcome)).encode())


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _judge(job: Job) -> Outcome:
    variables: dict[str, Any] = {"__name__": "__main__"}
    errors = []
    for number, source in enumerate(job.answer):
        try:
            exec(_compile(source, f"<answer {number}>", "exec"), variables)
        except BaseException as error:  # a failed trial beside a right answer costs nothing
            errors.append(error.with_traceback(None))
    answers = {name: variables[name] for name in job.names if name in variables}
    try:
        outcome = _check(job.check, answers)
    except AssertionError as error:  # an instructor's own check may be plain asserts
        reason = str(error)[:MAX_TEXT] or translate("An assertion failed.")
        outcome = Outcome("failed", reason, mistake=reason, topic=str(error)[:MAX_TEXT])
    except BaseException as error:
        outcome = _raised(errors[0] if errors and isinstance(error, NameError) else error)
    is_blank = any(isinstance(error, NotImplementedError) for error in errors)
    return _raised(NotImplementedError()) if is_blank and outcome.status == "failed" else outcome


def _check(program: list[str], variables: dict[str, Any]) -> Outcome:
    *before, last = program
    variables["__name__"] = "__main__"
    for number, source in enumerate(before):
        exec(_compile(source, f"<check {number}>", "exec"), variables)
    try:
        code = _compile(last, "<check>", "eval")
    except SyntaxError:
        code = _compile(last, "<check>", "exec")
    report = eval(code, variables)
    if isinstance(report, Outcome):
        return report
    if isinstance(report, bool):
        assert report
    elif hasattr(report, "status") and hasattr(report, "_repr_mimebundle_"):
        shown, metadata = report._repr_mimebundle_()
        status, summary = metadata["lessons"]["status"], metadata["lessons"]["summary"]
        fault = next(iter(getattr(report, "faults", ())), None)
        detail = shown["text/plain"].removeprefix(summary).strip("\n")
        cause = fault.cause if fault else ""
        topic = cause if fault and fault.id not in NO_TOPIC else ""
        return Outcome(status, *(text[:MAX_TEXT] for text in (summary, detail, cause, topic)))
    elif not any("assert" in source for source in program):
        return Outcome("unchecked", translate("The check gave no report."))
    return Outcome("passed")


def _raised(error: BaseException) -> Outcome:
    if isinstance(error, NotImplementedError):
        return Outcome("unsolved", translate("Not done yet."))
    kind = type(error).__name__
    summary = f"{kind}: {error}".splitlines()[0][:MAX_TEXT].removesuffix(": ")
    return Outcome("error", summary, mistake=translate(f"The code raises {kind}."))


def _compile(source: str, file: str, mode: str) -> Any:
    """So that a check can quote the line at fault."""
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    return compile(source, file, mode)
