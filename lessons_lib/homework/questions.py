"""The recipes of a lesson's questions, from a TOML file. docs/own-lessons.md has its form.

No line of code in a recipe is right or wrong. A bug question has parts, and each part can work in
several ways. A paper asks for one way of each part, and its code uses another for one of them.
"""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from lessons_lib.errors import InputError
from lessons_lib.language import LANGUAGES, choose_language
from lessons_lib.paths import NOTEBOOKS

IMPORTS = [f"import {module}" for module in ("math", "torch")]  # in every paper

Text = dict[str, str]  # by language
Ranges = dict[str, list[float]]  # the lowest value, the highest, and the step


def words(text: Text, lang: str | None = None) -> str:
    """An instructor's own question may be in one language only."""
    return text.get(choose_language(lang)) or next(iter(text.values()))


@dataclass(frozen=True)
class Way:
    rule: Text
    spellings: list[str]  # lines of code that all do this


@dataclass(frozen=True)
class Part:
    topic: Text
    ways: list[Way]


@dataclass(frozen=True)
class Bug:
    title: Text
    task: Text
    numbers: Ranges
    names: list[list[str]]  # a variable of the code, and then what else it may be called
    code: str
    example: str  # arguments for the student to try
    case: str  # random arguments, for marking
    parts: dict[str, Part]


@dataclass(frozen=True)
class Calculation:
    title: Text
    task: Text
    numbers: Ranges
    answer: str
    slips: list[tuple[Text, str]]  # a usual mistake, and the answer that it gives


@dataclass(frozen=True)
class Recipes:
    imports: list[str]
    questions: list[Bug | Calculation]


def question_files(course: Path = NOTEBOOKS) -> dict[str, Path]:
    """By the lesson's number, such as "04"."""
    folder = Path(__file__).with_name("questions") if course == NOTEBOOKS else course / "homework"
    return {path.name[:2]: path for path in sorted(folder.glob("[0-9][0-9]*.toml"))}


def parse_recipes(source: str, where: object) -> Recipes:
    try:
        table = tomllib.loads(source)
        questions: list[Bug | Calculation] = [
            *map(_bug, table.get("bug", [])),
            *map(_calculation, table.get("calculation", [])),
        ]
        if not questions:
            raise KeyError("[[bug]]")
        return Recipes([*IMPORTS, *table.get("imports", [])], questions)
    except KeyError as error:
        raise InputError(f"A question in {where} lacks {error.args[0]}.") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"The questions in {where} cannot be read: {error}") from None


def _bug(table: dict[str, Any]) -> Bug:
    parts = {
        name: Part(_text(part["topic"]), [_way(way) for way in part["ways"]])
        for name, part in table["parts"].items()
    }
    for name, part in parts.items():
        if name not in Template(table["code"]).get_identifiers() or len(part.ways) < 2:
            raise InputError(f"The part {name} needs two ways or more, and a ${name} in the code.")
    return Bug(
        *_opening(table),
        names=[line.split() for line in table.get("names", [])],
        code=table["code"].strip(),
        example=table["example"],
        case=table["case"],
        parts=parts,
    )


def _way(table: dict[str, Any]) -> Way:
    return Way(_text(table), [table["code"]] if isinstance(table["code"], str) else table["code"])


def _calculation(table: dict[str, Any]) -> Calculation:
    slips = [(_text(slip), slip["answer"]) for slip in table.get("slips", [])]
    return Calculation(*_opening(table), answer=table["answer"], slips=slips)


def _opening(table: dict[str, Any]) -> tuple[Text, Text, Ranges]:
    numbers = table.get("numbers", {})
    for name, limits in numbers.items():
        if len(limits) != 3 or limits[0] > limits[1] or limits[2] <= 0:
            raise InputError(f"The number {name} needs a lowest value, a highest and a step.")
    return _text(table["title"]), _text(table["task"]), numbers


def _text(value: str | dict[str, Any]) -> Text:
    if isinstance(value, str):
        return {"en": value}
    return {lang: value[lang] for lang in LANGUAGES if lang in value} or {"en": value["en"]}
