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
from lessons_lib.homework.trials import describe_case, first_difference, results_of
from lessons_lib.homework.variants import (
    TOLERANCE,
    BugVariant,
    CalculationVariant,
    Suspect,
    Variant,
    fill,
)
from lessons_lib.language import translate

UNEXPLAINED = "The code gives wrong results, and no one rule explains them."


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
    """The verdict on what the worker reported, and the right answer. No worker can claim a pass."""
    variant = item.variant
    if outcome.status != "unchecked":
        verdict = replace(outcome, status="error") if outcome.status == "passed" else outcome
    elif isinstance(variant, CalculationVariant):
        verdict = _grade_number(variant, _tidy(outcome.value))
    elif item.kind == "name":
        verdict = _grade_name(variant, _tidy(outcome.value).upper())
    else:
        try:
            verdict = _grade_fix(variant, paper, outcome.value)
        except (ArithmeticError, RecursionError, TypeError, ValueError):
            verdict = Outcome("failed", translate(UNEXPLAINED))  # such as an int beyond any float
    return replace(verdict, detail=f"{verdict.detail}\n{_right_answer(item)}".strip())


def _right_answer(item: Item) -> str:
    variant = item.variant
    if isinstance(variant, CalculationVariant):
        return translate(f"The answer is {variant.answer:.2f}.")
    if item.kind == "name":
        return translate(f"The mistake was {variant.label}: {variant.rule(*variant.planted)}")
    return translate("One right answer:") + "\n" + variant.code()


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


def _topic(variant: BugVariant, suspect: Suspect) -> str:
    return words(variant.question.parts[suspect[0]].topic)


def _grade_fix(variant: BugVariant, paper: Paper, got: list[Any]) -> Outcome:
    right = expected(variant, paper)
    place = first_difference(got, right)
    if place is None:
        return Outcome("passed", topic=_topic(variant, variant.planted))
    for suspect in dict.fromkeys([variant.planted, *variant.suspects.values()]):
        if first_difference(got, expected(variant, paper, suspect)) is None:
            rule, topic = (
                variant.rule(suspect[0], variant.asked[suspect[0]]),
                _topic(variant, suspect),
            )
            summary = translate(f"It breaks this rule: {rule}")
            detail = translate(f"In its place, it does this: {variant.rule(*suspect)}")
            return Outcome(
                "failed", summary, detail, translate(f"A rule is broken: {topic}"), topic
            )
    lines = [
        translate(f"Given: {describe_case(_case(variant), place)}"),
        translate(f"Your code gives: {show(got[place])}"),
        translate(f"It should give: {show(right[place])}"),
    ]
    return Outcome("failed", translate(UNEXPLAINED), "\n".join(lines))


def _grade_name(variant: BugVariant, label: str) -> Outcome:
    topic = _topic(variant, variant.planted)
    if label == variant.label:
        return Outcome("passed", topic=topic)
    if not label:
        return Outcome("unsolved", translate("Not done yet."))
    if label not in variant.suspects:
        mistake = translate("The label is not on the student's own paper.")
        return Outcome("failed", translate(f"Your paper has no label {label}."), mistake=mistake)
    summary = translate(f"The code did not do {label}.")
    return Outcome("failed", summary, mistake=translate(f"It was not found: {topic}"), topic=topic)


def _grade_number(variant: CalculationVariant, text: str) -> Outcome:
    if not text:
        return Outcome("unsolved", translate("Not done yet."))
    try:
        number = float(text)
    except ValueError:
        number = math.nan

    def matches(answer: float) -> bool:
        return abs(number - answer) <= TOLERANCE + 1e-9

    if matches(variant.answer):
        return Outcome("passed")
    topic = next((words(slip) for slip, answer in variant.slips if matches(answer)), "")
    mistake = topic or translate("The number is wrong, and no usual slip explains it.")
    return Outcome("failed", translate(f"You gave {text}. {mistake}"), mistake=mistake, topic=topic)
