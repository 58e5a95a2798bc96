"""What a check's probes yield. Findings hold no words: `wording` puts them into a language."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Picture:
    """A small grid of what influences what, beside the grid that right code would give."""

    seen: tuple[tuple[bool, ...], ...]
    expected: tuple[tuple[bool, ...], ...]
    caption: str  # a key under [captions], which names the rows and columns

    @classmethod
    def of(cls, seen: Tensor, expected: Tensor, caption: str = "positions") -> "Picture":
        """Both are (rows, columns). A cell is filled where it is not 0 or False."""
        grids = [tuple(map(tuple, grid.bool().tolist())) for grid in (seen, expected)]
        return cls(grids[0], grids[1], caption)


class Finding:
    """`key` names a message, and `values` fill its placeholders."""

    def __init__(self, key: str, /, picture: Picture | None = None, **values: object) -> None:
        self.key, self.picture, self.values = key, picture, values


class Failed(Finding):
    """A mistake. The key is an id under [faults], or "id.variant" for other words for that id."""


class Passed(Finding):
    """A property that holds, under [passed]. Give it no measured number: those vary by machine."""


class Unchecked(Finding):
    """A property that could not be probed, under [notes]. The report cannot pass."""


class Note(Finding):
    """A remark under [notes], such as what the caller asked to leave out. It changes no status."""


class Idle(Note):
    """A part that is built and never used. In an exercise, every given part is needed."""


Findings = Iterator[Finding]
