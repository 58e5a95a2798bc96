"""Mark a paper. A worker only reports what the student's code gives, and the key stays here."""

import math
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from lessons_lib.checks.cases import show
from lessons_lib.course.editions import Exercise
from lessons_lib.course.judging import Check
from lessons_lib.course.worker import Outcome
from lessons_lib.homework.assignment import Paper
from lessons_lib.homework.notebooks import POINTS, cell_id, function_name, variable
from lessons_lib.homework.questions import words
from lessons_lib.homework.trials import CASES, describe_case, first_difference, results_of
from lessons_lib.homework.variants import (
    TOLERANCE,
    BugVariant,
    CalculationVariant,
    Suspect,
    Variant,
    fill,
)
from lessons_lib.language import translate


@dataclass(frozen=True)
class Item:
    """One answer of a paper."""

    kind: str  # "fix", "name" or "number"
    variant: Variant
    check: Check


def paper_items(paper: Paper) -> Iterator[Item]:
    titles = {
        "fix": translate("fix it"),
        "name": translate("name the mistake"),
        "number": translate("work it out"),
    }
    for number, variant in paper.variants.items():
        is_bug = isinstance(variant, BugVariant)
        for kind, letter in [("fix", "a"), ("name", "b")] if is_bug else [("number", "")]:
            name = variable(number, kind)
            call = f"trials.written({name})"
            if kind == "fix" and isinstance(variant, BugVariant):
                name = function_name(variant)
                call = f"trials.tried({name}, {_case(variant)!r})"
            title = f"{words(variant.question.title)} · {titles[kind]}"
            code = cell_id(number, kind), f"{name} = None"
            exercise = Exercise(f"H{number}{letter}", title, *code, "", "", POINTS[kind])
            program = ["from lessons_lib.homework import trials", call]
            yield Item(kind, variant, Check(exercise, program, [name]))


def grade(item: Item, paper: Paper, outcome: Outcome) -> Outcome:
    """The verdict on what the worker reported. Nothing that a worker says can be a pass."""
    if outcome.status != "unchecked":
        return outcome if outcome.status != "passed" else replace(outcome, status="error")
    if isinstance(item.variant, CalculationVariant):
        return _grade_number(item.variant, _tidy(outcome.value))
    if item.kind == "name":
        return _grade_name(item.variant, _tidy(outcome.value).upper())
    is_list = isinstance(outcome.value, list) and len(outcome.value) == CASES
    return _grade_fix(item.variant, paper, outcome.value if is_list else [None] * CASES)


def is_caught(variant: BugVariant, paper: Paper) -> bool:
    wrong, right = expected(variant, paper, variant.planted), expected(variant, paper)
    return first_difference(wrong, right) is not None


def expected(variant: BugVariant, paper: Paper, *changes: Suspect) -> list[Any]:
    code = "\n".join([*paper.imports, variant.code(*changes)])
    return results_of(code, function_name(variant), _case(variant))


def _case(variant: BugVariant) -> str:
    return fill(variant.question.case, variant.numbers)


def _tidy(value: object) -> str:
    """As typed with a Chinese keyboard too."""
    text = unicodedata.normalize("NFKC", "" if value is None else str(value))
    return text.replace("−", "-").strip(" `?%")


def _grade_fix(variant: BugVariant, paper: Paper, got: list[Any]) -> Outcome:
    right = expected(variant, paper)
    place = first_difference(got, right)
    if place is None:
        return Outcome("passed")
    lines = [
        translate(f"Given: {describe_case(_case(variant), place)}"),
        translate(f"Your code gives: {show(got[place])}"),
        translate(f"It should give: {show(right[place])}"),
        "",
        translate("One right answer:"),
        variant.code(),
    ]
    summary = mistake = translate("The code gives wrong results, and no one rule explains them.")
    topic = ""
    others = [one for one in variant.suspects.values() if one != variant.planted]
    for suspect in [variant.planted, *others]:
        if first_difference(got, expected(variant, paper, suspect)) is None:
            part = suspect[0]
            topic = words(variant.question.parts[part].topic)
            mistake = translate(f"A rule is broken: {topic}")
            summary = translate(f"It breaks this rule: {variant.rule(part, variant.asked[part])}")
            lines.insert(0, translate(f"In its place, it does this: {variant.rule(*suspect)}"))
            break
    return Outcome("failed", summary, "\n".join(lines), mistake, topic)


def _grade_name(variant: BugVariant, label: str) -> Outcome:
    if label == variant.label:
        return Outcome("passed")
    detail = translate(f"The mistake was {variant.label}: {variant.rule(*variant.planted)}")
    if not label:
        return Outcome("unsolved", translate("Not done yet."), detail)
    if label not in variant.suspects:
        mistake = translate("The label is not on the student's own paper.")
        return Outcome("failed", translate(f"Your paper has no label {label}."), detail, mistake)
    topic = words(variant.question.parts[variant.planted[0]].topic)
    summary = translate(f"The code did not do {label}.")
    return Outcome("failed", summary, detail, translate(f"It was not found: {topic}"), topic)


def _grade_number(variant: CalculationVariant, text: str) -> Outcome:
    detail = translate(f"The answer is {variant.answer:.2f}.")
    if not text:
        return Outcome("unsolved", translate("Not done yet."), detail)
    try:
        number = float(text)
    except ValueError:
        number = math.nan

    def matches(answer: float) -> bool:
        return abs(number - answer) <= TOLERANCE + 1e-9

    if matches(variant.answer):
        return Outcome("passed")
    slips = (words(slip) for slip, answer in variant.slips if matches(answer))
    topic = next(slips, "")
    mistake = topic or translate("The number is wrong, and no usual slip explains it.")
    return Outcome("failed", translate(f"You gave {text}. {mistake}"), detail, mistake, topic)
