"""Print the shapes of a real forward pass, line by line.

A line of code names its axes in a comment, as in `x = f(y)  # (batch, length, d_model)`. While
the code runs, each such line's tensor is caught as soon as it exists, and its true sizes are
printed beside those names. This works on code in a notebook's cells too.
"""

import linecache
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any

from torch import Tensor

from lessons_lib.language import translate

_SHAPED = re.compile(r"\s*(?:(?P<name>[\w.]+) = |return ).*# \((?P<axes>\w+(?:, \w+)*)\)\s*$")


@dataclass(frozen=True)
class Step:
    function: str
    name: str  # of the variable, or "return"
    axes: tuple[str, ...]  # as the comment names them
    sizes: tuple[int, ...]  # as the tensor has them

    def __str__(self) -> str:
        if len(self.axes) != len(self.sizes):
            shape = translate(f"{self.sizes}, which is not ({', '.join(self.axes)})!")
        else:
            named = zip(self.axes, map(str, self.sizes), strict=True)
            shape = "(" + ", ".join(n if a == n else f"{a}={n}" for a, n in named) + ")"
        return f"{self.function:<28}{self.name:<13}{shape}"


@contextmanager
def record_shapes() -> Iterator[list[Step]]:
    """Collect a Step for each line with a shape comment, in the functions that the block calls."""
    steps: list[Step] = []
    running: dict[FrameType, re.Match[str]] = {}  # the shaped line that a frame is on

    def tracer(frame: FrameType, event: str, result: Any) -> Callable[..., Any] | None:
        if event == "call":
            return None if frame.f_globals.get("__name__", "").startswith("torch") else tracer
        line = running.pop(frame, None)  # Python reports a line before it runs: this one just ran
        if line and event != "exception":
            value = _variable(frame, line["name"]) if line["name"] else result
            if isinstance(value, Tensor):
                name, axes = line["name"] or "return", tuple(line["axes"].split(", "))
                steps.append(Step(frame.f_code.co_qualname, name, axes, tuple(value.shape)))
        source = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
        if event == "line" and (line := _SHAPED.match(source)):
            running[frame] = line
        return tracer

    debugger = sys.gettrace()
    sys.settrace(tracer)
    try:
        yield steps
    finally:
        sys.settrace(debugger)


def _variable(frame: FrameType, dotted_name: str) -> object:
    name, *attributes = dotted_name.split(".")
    value = frame.f_locals.get(name)
    for attribute in attributes:
        value = getattr(value, attribute, None)
    return value


def trace_shapes(function: Callable[..., Any], *arguments: Any, only: tuple[str, ...] = ()) -> None:
    """Call `function` and print its steps, even if it fails part of the way.

    `only` keeps the functions whose names start with one of the given words.
    """
    try:
        with record_shapes() as steps:
            function(*arguments)
    finally:
        for step in steps:
            if not only or step.function.startswith(only):
                print(step)
