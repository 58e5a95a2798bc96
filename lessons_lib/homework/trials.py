"""Call a function on a question's random cases. The student's runs in a worker, and ours here."""

import json
import random
from collections.abc import Callable
from typing import Any

import torch

from lessons_lib.checks.cases import plain, same, show
from lessons_lib.checks.isolation import isolated
from lessons_lib.course.worker import Outcome

CASES = 16
MAX_CHARACTERS = 10**6  # of all the results together


def _text(length: int, alphabet: str = "球队夺得冠军新馆开放") -> str:
    return "".join(random.choices(alphabet, k=length))


def cases(source: str) -> list[tuple[Any, ...]]:
    """The same in every process. Each is a tuple of arguments."""
    tools = {"torch": torch, "randint": random.randint, "choice": random.choice, "text": _text}
    code = compile(f"[{source}]", "<case>", "eval")
    with isolated():
        return [tuple(eval(code, dict(tools))) for _ in range(CASES)]


def results(function: Callable[..., Any], source: str) -> list[Any]:
    """What the function gives for each case, as JSON would carry it."""
    text = json.dumps([plain(function(*case)) for case in cases(source)], default=repr)
    return json.loads(text) if len(text) <= MAX_CHARACTERS else ["..."] * CASES


def results_of(code: str, name: str, source: str) -> list[Any]:
    variables: dict[str, Any] = {}
    exec(code, variables)
    return results(variables[name], source)


def first_difference(got: list[Any], expected: list[Any]) -> int | None:
    pairs = enumerate(zip(got, expected, strict=True))
    return next((place for place, (ours, theirs) in pairs if not same(ours, theirs)), None)


def describe_case(source: str, place: int) -> str:
    return ", ".join("<function>" if callable(one) else show(one) for one in cases(source)[place])


def tried(function: Callable[..., Any], source: str) -> Outcome:
    """In a worker: the student's results."""
    return Outcome("unchecked", value=results(function, source))


def written(answer: object) -> Outcome:
    """In a worker: the label or the number that the student gave."""
    value = plain(answer)
    while isinstance(value, list) and len(value) == 1:
        (value,) = value
    return Outcome("unchecked", value=None if value in (None, ...) else str(value)[:100])
