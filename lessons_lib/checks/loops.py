"""Judging an answer that may well have a `while` loop, and so may never return."""

import sys
from collections.abc import Sequence
from typing import Any

from lessons_lib.checks.cases import Case, Function, judge
from lessons_lib.checks.crashes import Crash
from lessons_lib.checks.findings import Failed, Findings

_MAX_LINES = 100_000


class _Endless(Exception):
    pass


def judge_loop(
    name: str,
    fn: Function,
    imitate: Function,
    cases: Sequence[Case],
    mistakes: Sequence[str],
    edges: Sequence[Case] = (),
) -> Findings:
    """`judge`, with a stop to the `while` loop that never moves on."""

    def guarded(*case: Any) -> Any:
        lines = iter(range(_MAX_LINES))

        def count(*_: Any) -> Any:
            if next(lines, None) is None:
                raise _Endless
            return count

        before = sys.gettrace()
        sys.settrace(count)
        try:
            return fn(*case)
        finally:
            sys.settrace(before)

    try:
        yield from judge(name, guarded, imitate, cases, mistakes, edges=edges)
    except Crash as crash:
        if not isinstance(crash.error, _Endless):
            raise
        yield Failed("never-stops", arguments=crash.describe()["arguments"], lines=_MAX_LINES)
