"""Call a student's code, and describe it if it raises."""

import dis
import linecache
import sysconfig
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from lessons_lib.checks.findings import Failed

_INSTALLED = (Path(torch.__file__).parent.parent, Path(sysconfig.get_path("stdlib")))


class Crash(Exception):
    """The student's code raised `error`. Catch this to look for an explanation, or let it go."""

    def __init__(
        self,
        error: BaseException,
        arguments: tuple[object, ...],
        again: Callable[[], object] = lambda: None,  # repeats the call
    ) -> None:
        self.error, self.arguments, self.again = error, arguments, again

    def describe(self) -> dict[str, object]:
        """The placeholders of a crash: the error, the call, the student's line and its shapes."""
        message = _shorten(str(self.error).strip().partition("\n")[0], 240)
        values: dict[str, object] = {
            "error": f"{type(self.error).__name__}: {message}".removesuffix(": "),
            "arguments": ", ".join(map(_describe_argument, self.arguments)),
        }
        if steps := _own_steps(self.error):
            frame, number = steps[-1].tb_frame, steps[-1].tb_lineno
            line = linecache.getline(frame.f_code.co_filename, number).strip()
            values |= {"function": frame.f_code.co_name, "number": number, "line": line or "?"}
            values["shapes"] = _shapes(frame.f_locals)
        return values

    def finding(self) -> Failed:
        """The fault to report when nothing explains the crash."""
        values: dict[str, Any] = self.describe()
        if isinstance(self.error, SystemExit):
            return Failed("exit", None, **{"line": "sys.exit()"} | values)
        with _Reversals() as reversals, suppress(Exception):
            if any("T" in step.tb_frame.f_code.co_names for step in _own_steps(self.error)):
                self.again()
        if reversals.shapes:
            before = reversals.shapes[0]
            return Failed("reversed-axes", before=before, after=before[::-1], **values)
        if "line" not in values:
            return Failed("crash.no-line", **values)
        return Failed("crash" if values["shapes"] else "crash.no-shapes", **values)


class _Reversals(TorchFunctionMode):
    """Notes the shape of each tensor of more than two axes whose `.T` is taken."""

    def __init__(self) -> None:
        super().__init__()
        self.shapes: list[tuple[int, ...]] = []

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(function, "__self__", None) is Tensor.T and args[0].ndim > 2:
            self.shapes.append(tuple(args[0].shape))
        return function(*args, **(kwargs or {}))


class Blank(Exception):
    """The student's code reached a blank that is still to be filled in."""


def call(function: Callable[..., Any], /, *arguments: object, **keywords: object) -> Any:
    """Call a student's function on copies of any tensors. It raises only `Crash` or `Blank`."""
    given = (*arguments, *keywords.values())

    def run() -> Any:
        # One tensor passed twice stays one tensor, since code may test `query is key`.
        copies = {id(item): item.clone() for item in given if isinstance(item, Tensor)}
        return function(
            *(copies.get(id(item), item) for item in arguments),
            **{name: copies.get(id(item), item) for name, item in keywords.items()},
        )

    try:
        return run()
    except (Crash, Blank):
        raise
    except (Exception, SystemExit) as error:
        raise (Blank() if is_blank(error) else Crash(error, given, run)) from error


def is_blank(error: BaseException) -> bool:
    """Whether a `raise NotImplementedError` of the student's own gave this error.

    torch raises the same type for a missing `forward` and for a kernel given the wrong dtype. A
    kernel has no frame, so its error ends at the student's line too, but at a call, not a `raise`.
    """
    if not isinstance(error, NotImplementedError):
        return False
    last = _steps(error)[-1]
    instruction = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]]
    return instruction == "RAISE_VARARGS" and _is_the_students(last)


def _steps(error: BaseException) -> list[TracebackType]:
    steps, step = [], error.__traceback__
    while step:
        steps.append(step)
        step = step.tb_next
    return steps


def _own_steps(error: BaseException) -> list[TracebackType]:
    return list(filter(_is_the_students, _steps(error)))


def is_installed(path: Path) -> bool:
    """Whether this file of code belongs to Python or to a package."""
    return str(path).startswith("<frozen") or any(map(path.is_relative_to, _INSTALLED))


def _is_the_students(step: TracebackType) -> bool:
    path = Path(step.tb_frame.f_code.co_filename)
    return not (is_installed(path) or path.is_relative_to(Path(__file__).parent))


def _shapes(variables: Mapping[str, object]) -> str:
    tensors = {name: item for name, item in variables.items() if isinstance(item, Tensor)}
    shapes = [f"{name} {tuple(item.shape)}" for name, item in tensors.items()]
    return ", ".join(shapes[-12:])


def _describe_argument(argument: object) -> str:
    if isinstance(argument, Tensor):
        return f"{str(argument.dtype).removeprefix('torch.')} {tuple(argument.shape)}"
    return type(argument).__name__ if callable(argument) else _shorten(repr(argument), 60)


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "..."
