"""Judge a function on a few inputs, and name the mistakes that would give its wrong results.

A check supplies an *imitation*: `imitate(quirks, *case)` is the right answer when `quirks` is
empty, and otherwise what code with those quirks would return. A quirk is a mistake's id, or
"id/spelling" where one mistake has several forms, or a harmless matter of style.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from types import UnionType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lessons_lib.checks.crashes import Crash, call
from lessons_lib.checks.findings import Failed, Finding, Findings, Passed
from lessons_lib.checks.wording import readable
from lessons_lib.text import PAD

Function = Callable[..., Any]
Case = tuple[Any, ...]
Quirks = tuple[str, ...]


def padded_with(pad_id: int, rows: Sequence[Sequence[int]]) -> Tensor:
    """Rows that were written with the course's pad id. It changes places with the caller's."""
    swap = {PAD: pad_id, pad_id: PAD}
    return torch.tensor([[swap.get(index, index) for index in row] for row in rows])


def plain(value: Any) -> Any:
    """Tensors, arrays, tuples and iterators as lists, so that the container does not matter."""
    if isinstance(value, Tensor | np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | Iterator):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value


def same(a: Any, b: Any, tolerance: float = 1e-4) -> bool:
    """Whether two plain values are equal, rounding aside."""
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(same(x, y, tolerance) for x, y in zip(a, b, strict=True))
    if isinstance(a, int | float) and isinstance(b, int | float):
        return math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)
    return bool(a == b)


def show(*values: Any) -> str:
    """Values as short text for a report."""
    text = ", ".join(repr(readable(plain(value))) for value in values)
    return text if len(text) <= 300 else text[:300] + "..."


def mismatch(key: str, case: Case, got: Any, expected: Any) -> Failed:
    """A fault whose evidence is an input, its result, and the right result."""
    return Failed(key, given=show(*case), got=show(got), expected=show(expected))


def is_pair(value: Any, kind: type | UnionType) -> bool:
    """Whether a plain value is two things of this kind."""
    return isinstance(value, list) and len(value) == 2 and all(isinstance(v, kind) for v in value)


def call_on_copy(function: Function, *case: Any) -> Any:
    """Call a student's function so that it cannot spoil the case for the next call."""
    return plain(call(function, *copy.deepcopy(case)))


def changed_input(function: Function, *case: Any) -> Findings:
    """Report a function that writes into its first argument."""
    given: list[Any] = []

    def watched(*arguments: Any) -> Any:
        given.extend(arguments)
        return function(*arguments)

    call(watched, *copy.deepcopy(case))
    if plain(given[0]) != plain(case[0]):
        yield Failed("input-changed", before=show(case[0]), after=show(given[0]))


def judge(
    name: str,
    function: Function,
    imitate: Function,
    cases: Sequence[Case],
    mistakes: Sequence[str],
    *,
    styles: Sequence[str] = (),
    edges: Sequence[Case] = (),
    tidy: Function = lambda result: result,
    tolerance: float = 1e-4,
) -> Findings:
    """Pass `name`, or name the one or two mistakes that explain the results.

    Put the smallest case first: the first that fails is the evidence. `edges` are cases with
    nothing to count, where a crash is "empty-crash". `tidy` removes what does not matter.
    """
    results = [(case, tidy(call_on_copy(function, *case))) for case in cases]
    crashes: list[Finding] = []
    for case in edges:
        try:
            results.append((case, tidy(call_on_copy(function, *case))))
        except Crash as crash:
            crashes.append(Failed("empty-crash", None, **crash.describe()))

    def answer(quirks: Quirks, index: int) -> Any:
        return tidy(plain(imitate(quirks, *results[index][0])))

    def misses(quirks: Quirks) -> list[int]:
        agree = (same(got, answer(quirks, i), tolerance) for i, (_, got) in enumerate(results))
        return [index for index, agrees in enumerate(agree) if not agrees]

    def fault(key: str, style: Quirks, index: int) -> Failed:
        return mismatch(key.partition("/")[0], *results[index], answer(style, index))

    style = min(_subsets(styles), key=lambda style: len(misses(style)))
    if not misses(style):
        yield from crashes or [Passed(name)]
        return

    guesses = [(found, manner) for found in _subsets(mistakes) for manner in _subsets(styles)]
    found, manner = min(guesses, key=lambda guess: len(misses(guess[0] + guess[1])))
    wrong, left = misses(manner), misses(found + manner)
    # One wrong result can match a mistake by chance, so a partial explanation has to cover most.
    if left and (len(wrong) - len(left) < 2 or len(wrong) < 2 * len(left)):
        found, manner, left = (), style, misses(style)
    for key in found:
        without = misses(tuple(other for other in found if other != key) + manner)
        yield fault(key, manner, next((i for i in wrong if i in without), wrong[0]))
    if unexplained := [index for index in left if index in misses(manner)]:
        yield fault("unexplained", manner, unexplained[0])
    yield from crashes


def _subsets(names: Sequence[str]) -> list[Quirks]:
    """None of them, each alone, and each pair: the simplest explanation first."""
    return [subset for size in range(3) for subset in combinations(names, size)]
