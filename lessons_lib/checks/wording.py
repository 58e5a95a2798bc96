"""The words of a report, from messages/<area>.toml, in English or Chinese.

An area's file has these tables, and whatever it lacks comes from common.toml:

    [titles]            name.en, name.zh      what a check looks at
    [passed], [notes]   key.en, key.zh        one line each
    [captions]          key.en, key.zh        the rows and columns of a picture
    [faults.ID]         lesson, and cause, evidence and hint, each with .en and .zh
    [faults.ID.VARIANT] whichever of those four differ

`borrows = ["other"]` at the top lends it the entries of other areas too.

A fault with no evidence of its own shows the input, the result and the right result.
Text between backticks is code. `{name}` is a placeholder, as in `str.format`.
"""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from torch import Tensor


@cache
def messages(area: str) -> dict[str, Any]:
    """The tables of one area's file."""
    path = files("lessons_lib.checks") / "messages" / f"{area}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


def readable(value: object) -> object:
    """Turn a tensor into short lists and a shape into a tuple, and round floats to 3 digits."""
    if isinstance(value, Tensor):
        return readable(value.tolist())
    if isinstance(value, list):
        return [readable(item) for item in value]
    if isinstance(value, tuple):
        return tuple(readable(item) for item in value)
    if isinstance(value, dict):
        return {key: readable(item) for key, item in value.items()}
    return float(f"{value:.3g}") + 0.0 if isinstance(value, float) else value


@dataclass(frozen=True)
class Wording:
    """The messages of one area in one language."""

    area: str
    lang: str

    def entry(self, table: str, key: str) -> dict[str, Any]:
        """Look up "name" or "name.variant". The area overrides common.toml field by field."""
        name, _, variant = key.partition(".")
        entry: dict[str, Any] = {}
        for area in ("common", *messages(self.area).get("borrows", ()), self.area):
            entry |= messages(area).get(table, {}).get(name, {})
        if not entry:
            raise KeyError(f"messages/{self.area}.toml has no {name!r} under [{table}]")
        if table == "faults":
            entry = {"evidence": messages("common")[table]["unexplained"]["evidence"]} | entry
        return entry | entry[variant] if variant else entry

    def fill(self, text: dict[str, str], values: dict[str, object]) -> str:
        """Fill the placeholders of a text that is given in every language."""
        return text[self.lang].format(**{name: readable(value) for name, value in values.items()})

    def say(self, table: str, key: str, /, **values: object) -> str:
        """One line of a table."""
        return self.fill(self.entry(table, key), values)
