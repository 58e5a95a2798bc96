"""The instructor's secret, and the choices that follow from it."""

import hmac
import json
import os
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import platformdirs

from lessons_lib.errors import InputError
from lessons_lib.language import say

T = TypeVar("T")


@dataclass(frozen=True)
class Dice:
    """Each choice is an HMAC of its name. So no choice tells anything of another, and all of them
    come out the same on every machine and in every version of Python."""

    key: bytes = field(repr=False)

    def of(self, *name: object) -> "Dice":
        return Dice(hmac.digest(self.key, json.dumps(name).encode(), "sha256"))

    def below(self, count: int) -> int:
        return int.from_bytes(self.key) % count

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda item: self.of(item).key)


def default_secret() -> Path:
    return platformdirs.user_config_path("transformer-lessons", appauthor=False) / "homework-secret"


def make_secret(path: Path) -> None:
    """Unless there is one already. Only its owner can read the file."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(f"{secrets.token_hex(32)}\n".encode())
        say(
            f"Made a new secret in {path}. Back it up, and show it to no student: marking needs it."
        )


def read_secret(path: Path) -> Dice:
    try:
        content = path.read_bytes().strip()
    except FileNotFoundError:
        raise InputError(
            f"There is no secret in {path}. Give --secret the file that the homework was made with."
        ) from None
    if not re.fullmatch(rb"[0-9a-f]{64}", content):
        raise InputError(f"{path} is not a homework secret. For a new one, name a new file.")
    return Dice(bytes.fromhex(content.decode()))
