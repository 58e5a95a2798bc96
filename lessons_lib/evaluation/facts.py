"""ROUGE hardly notices a wrong number. This counts the names and numbers that are right."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lessons_lib.data.examples import Example
from lessons_lib.language import translate

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*%?")


@dataclass(frozen=True)
class Tally:
    right: int
    total: int

    @property
    def percent(self) -> float | None:
        return 100 * self.right / self.total if self.total else None

    def __str__(self) -> str:
        return translate(f"{self.percent:.1f}% of {self.total}" if self.total else "none to check")


def facts_to_state(example: Example) -> list[tuple[str, str]]:
    """The (kind, text) of each name and number in the reference summary.

    Template data lists them. Elsewhere names are not marked, so only numbers are counted: those of
    the reference that the article has too.
    """
    if example.facts:
        return [(f.kind, f.text) for f in example.facts if f.summary_spans and f.kind != "word"]
    shared = set(_NUMBER.findall(example.summary)) & set(_NUMBER.findall(example.article))
    return [("number", number) for number in sorted(shared)]


def states(summary: str, kind: str, text: str) -> bool:
    """Whether the summary has this fact. A number must stand whole: 150 does not state 15."""
    if kind == "number":
        return set(_NUMBER.findall(text)) <= set(_NUMBER.findall(summary)) and text in summary
    return text in summary


def fact_accuracy(examples: Sequence[Example], summaries: Sequence[str]) -> dict[str, Tally]:
    """Tallies for "names", "numbers" and "all". A fact counts wherever in the summary it stands."""
    found: dict[str, list[bool]] = {"name": [], "number": []}
    for example, summary in zip(examples, summaries, strict=True):
        for kind, text in facts_to_state(example):
            found[kind].append(states(summary, kind, text))
    groups = {"names": found["name"], "numbers": found["number"]}
    groups["all"] = found["name"] + found["number"]
    return {name: Tally(sum(group), len(group)) for name, group in groups.items()}
