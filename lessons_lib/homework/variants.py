"""Each student's own variant of a question. It holds the key, so it is never written to a file."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from string import Template

from lessons_lib.errors import InputError
from lessons_lib.homework.questions import Bug, Calculation, Ranges, Text, words
from lessons_lib.homework.secret import Dice

TOLERANCE = 0.01  # of a calculation's answer
TRIES = 200  # to find a variant that no classmate has
LETTERS = "ACDEFHJKMNPRTUVWXY"  # none that looks like a digit

Numbers = dict[str, float]
Ways = dict[str, int]  # for each part, which of its ways
Suspect = tuple[str, int]  # a part, and one of its ways


def fill(template: str, values: Mapping[str, object]) -> str:
    return Template(template).safe_substitute(values)


@dataclass(frozen=True)
class BugVariant:
    question: Bug
    numbers: Numbers
    asked: Ways
    planted: Suspect
    suspects: dict[str, Suspect]  # every way that is not asked for, by its label
    style: Dice

    @property
    def label(self) -> str:
        """The planted mistake's."""
        return next(label for label, one in self.suspects.items() if one == self.planted)

    def code(self, *changes: Suspect) -> str:
        """The right code, or with `changes` what it becomes if those parts work in other ways."""
        lines = {
            part: self.style.of(part).pick(self.question.parts[part].ways[way].spellings)
            for part, way in (self.asked | dict(changes)).items()
        }
        code = fill(fill(self.question.code, lines), self.numbers)
        names = {one[0]: self.style.of("name", one[0]).pick(one) for one in self.question.names}
        # Not an attribute, nor a keyword argument.
        return re.sub(r"(?<![\w.])\w+\b(?!=)", lambda word: names.get(word[0], word[0]), code)

    def rule(self, part: str, way: int, lang: str | None = None) -> str:
        return fill(words(self.question.parts[part].ways[way].rule, lang), self.numbers)


@dataclass(frozen=True)
class CalculationVariant:
    question: Calculation
    numbers: Numbers
    answer: float
    slips: list[tuple[Text, float]]


Variant = BugVariant | CalculationVariant


def deal(question: Bug | Calculation, dice: Dice, ids: Sequence[str]) -> dict[str, Variant]:
    """A variant for each id. No two have the same right answer, as long as there are enough.

    Ids that are added at the end change nothing for the others.
    """
    variants: dict[str, Variant] = {}
    taken: set[object] = set()
    labels: set[str] = set()
    for student in ids:
        own = dice.of(student)
        if isinstance(question, Bug):
            variants[student] = _bug(question, own, taken, labels)
        else:
            variants[student] = _calculation(question, own, taken)
    return variants


def identity(variant: Variant) -> object:
    """The same for two variants if one's right answer is right for the other."""
    if isinstance(variant, BugVariant):
        return *variant.numbers.values(), *variant.asked.values()
    return round(variant.answer / TOLERANCE)


def _bug(question: Bug, dice: Dice, taken: set[object], labels: set[str]) -> BugVariant:
    sizes = {name: len(part.ways) for name, part in question.parts.items()}
    for roll in (dice.of(attempt) for attempt in range(TRIES)):
        numbers = _numbers(question.numbers, roll)
        asked = {part: roll.of("way", part).below(size) for part, size in sizes.items()}
        if (key := (*numbers.values(), *asked.values())) not in taken:
            break
    taken.add(key)
    others = [(part, way) for part in sizes for way in range(sizes[part]) if way != asked[part]]
    fresh = (label for label in _labels(dice.of("labels")) if label not in labels)
    suspects = {}
    for suspect in dice.of("order").shuffled(others):
        labels.add(label := next(fresh))
        suspects[label] = suspect
    planted = dice.of("planted").pick(others)
    return BugVariant(question, numbers, asked, planted, suspects, dice.of("style"))


def _labels(dice: Dice) -> Iterator[str]:
    """Such as "KM47". A label stands on one paper only, so a classmate's is never right."""
    for roll in map(dice.of, count()):
        yield f"{roll.of(0).pick(LETTERS)}{roll.of(1).pick(LETTERS)}{10 + roll.below(990)}"


def _calculation(question: Calculation, dice: Dice, taken: set[object]) -> CalculationVariant:
    found = None
    for attempt in range(TRIES):
        numbers = _numbers(question.numbers, dice.of(attempt))
        answer = _evaluate(question.answer, numbers)
        slips = [(text, _evaluate(formula, numbers)) for text, formula in question.slips]
        if all(abs(slip - answer) > 3 * TOLERANCE for _, slip in slips):  # no slip may pass
            found = CalculationVariant(question, numbers, answer, slips)
            if identity(found) not in taken:
                break
    if found is None:
        raise InputError(f"A slip of {words(question.title)!r} gives the right answer.")
    taken.update(round(found.answer / TOLERANCE) + step for step in range(-2, 3))
    return found


def _numbers(ranges: Ranges, dice: Dice) -> Numbers:
    return {
        name: round(low + step * dice.of("number", name).below(round((high - low) / step) + 1), 9)
        for name, (low, high, step) in ranges.items()
    }


def _evaluate(formula: str, numbers: Numbers) -> float:
    try:
        return float(eval(formula, vars(math) | numbers))
    except Exception as error:
        raise InputError(f"The formula {formula} fails for {numbers}: {error}") from None
