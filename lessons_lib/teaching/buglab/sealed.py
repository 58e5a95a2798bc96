"""A function whose name shows neither when it is printed nor when it fails."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from lessons_lib.errors import InputError
from lessons_lib.language import translate


@dataclass(frozen=True, repr=False)
class Sealed:
    _function: Callable[..., Any]
    usage: str

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        try:
            return self._function(*arguments, **named)
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
            # Python's own message and traceback would name the function.
            given = ", ".join(map(_describe, (*arguments, *named.values()))) or translate("nothing")
            raise InputError(f"Call it as {self.usage}. It failed when given: {given}.") from None

    def __repr__(self) -> str:
        return translate(self.usage)


def _describe(argument: object) -> str:
    if isinstance(argument, Tensor):
        return f"{argument.dtype} {tuple(argument.shape)}"
    return type(argument).__name__
