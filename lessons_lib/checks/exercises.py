"""A check as an exercise uses it: the answer must be the student's own, and stand on its own.

checks.exercise(without=["model.causal_mask"]).check_causal_mask(my_causal_mask)
"""

import dis
import inspect
import os
import pkgutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import numpy as np
from torch import Tensor, nn

from lessons_lib.checks.crashes import is_installed
from lessons_lib.checks.findings import Failed
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import word_fault
from lessons_lib.checks.wording import Wording
from lessons_lib.errors import InputError

_CHECKS = Path(__file__).parent
_TORCH = {"torch": "torch", "nn": "torch.nn", "F": "torch.nn.functional"}
_DATA = (Tensor, np.ndarray, nn.Module, int, float, str, list, tuple, set, dict)


@dataclass(frozen=True)
class Exercise:
    """Has every `check_...` of this package as a method."""

    banned: dict[object, str]  # a class, a function or its code, and what to call it

    def __getattr__(self, name: str) -> Callable[..., Report]:
        return partial(self._judge, getattr(sys.modules["lessons_lib.checks"], name))

    def _judge(self, check: Callable[..., Report], *answers: object, **options: Any) -> Report:
        watch = _Watch(self.banned)
        with watch.watching():
            report = check(*answers, **options)
        borrowed = [*(name for one in answers for name in self._aliases(one)), *watch.borrowed]
        if borrowed:
            fault = word_fault(Failed("borrowed", name=borrowed[0]), Wording("common", report.lang))
            report = replace(report, status="failed", faults=(fault,), checked=(), notes=())
        elif report.ok and report.idle:
            finding = Failed("part-idle", note=report.idle[0])
            fault = word_fault(finding, Wording("common", report.lang))
            report = replace(report, status="failed", faults=(fault,), notes=())
        elif report.status in ("failed", "unchecked") and (read := watch.outside_variables()):
            names = ", ".join(f"`{name}`" for name in dict.fromkeys(name for _, name in read))
            finding = Failed("outside-variable", function=read[0][0], name=read[0][1], names=names)
            fault = word_fault(finding, Wording("common", report.lang))
            report = replace(report, status="failed", faults=(fault, *report.faults))
        if not report.ok and "NBGRADER_EXECUTION" in os.environ:
            raise AssertionError(report)  # nbgrader takes marks off only for an error
        return report

    def _aliases(self, answer: object) -> Iterator[str]:
        """The name of what `answer` is, if it runs no line of the student's."""
        while isinstance(answer, partial):
            answer = answer.func
        kind: Any = type(answer) if isinstance(answer, nn.Module) else answer
        if getattr(kind, "__module__", "").startswith("lessons_lib."):
            yield getattr(kind, "__qualname__", type(kind).__name__)
        yield from (
            name
            for banned, name in self.banned.items()
            for each in getattr(kind, "__mro__", [kind])
            if each is banned
        )


def exercise(*, without: Sequence[str] = ()) -> Exercise:
    """The checks, for an answer that may not use what `without` names.

    A name is of the library, as "model.attention", or of torch, as "nn.LayerNorm" or "F.softmax".
    """
    banned: dict[object, str] = {}
    for name in without:
        package, _, rest = name.partition(".")
        try:
            found = pkgutil.resolve_name(f"{_TORCH.get(package, f'lessons_lib.{package}')}:{rest}")
        except (ImportError, AttributeError, ValueError):
            raise InputError(f"without= names {name}, which does not exist.") from None
        parts = vars(found).values() if isinstance(found, type) else [found]
        functions = [inspect.unwrap(part) for part in parts if inspect.isroutine(part)]
        codes = [getattr(function, "__code__", function) for function in functions]
        banned |= dict.fromkeys([found, *codes], rest)
    return Exercise(banned)


class _Watch:
    """Notes which of the student's functions run, and which banned ones they reach."""

    def __init__(self, banned: dict[object, str]) -> None:
        self.banned = banned
        self.borrowed: list[str] = []
        self.ran: dict[CodeType, dict[str, Any]] = {}  # each with its global variables

    @contextmanager
    def watching(self) -> Iterator[None]:
        before = sys.getprofile()
        sys.setprofile(self._note)
        try:
            yield
        finally:
            sys.setprofile(before)

    def _note(self, frame: FrameType, event: str, builtin: object) -> None:
        if event == "call":
            self.ran[frame.f_code] = frame.f_globals
        if event in ("call", "c_call"):
            name = self.banned.get(frame.f_code if event == "call" else builtin)
            if name and _is_for_the_student(frame):
                self.borrowed.append(name)

    def outside_variables(self) -> list[tuple[str, str]]:
        """Each function and a variable of the notebook that it reads. CONSTANTS do not count."""
        return [
            (code.co_qualname.partition(".<")[0], step.argval)
            for code, variables in self.ran.items()
            if _is_own(code, variables)
            for step in dis.get_instructions(code)
            if step.opname == "LOAD_GLOBAL" and not step.argval.isupper()
            if isinstance(variables.get(step.argval), _DATA)
        ]


def _is_own(code: CodeType, variables: dict[str, Any]) -> bool:
    """Code that a package made with `exec` has no file, but its global variables name one."""
    path = Path(variables.get("__file__") or code.co_filename)
    return not (is_installed(path) or path.is_relative_to(_CHECKS.parent))


def _is_for_the_student(frame: FrameType | None) -> bool:
    """Whether the student's code led to this call, and not the check's."""
    while frame:
        code = frame.f_code
        if code.co_name == "__torch_function__" or Path(code.co_filename).is_relative_to(_CHECKS):
            return False
        if _is_own(code, frame.f_globals):
            return True
        frame = frame.f_back
    return False
