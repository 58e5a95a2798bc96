"""What a check found, in words."""

from dataclasses import dataclass
from typing import Literal

from lessons_lib.checks.findings import Picture
from lessons_lib.checks.wording import Wording

Status = Literal["passed", "failed", "unsolved", "unchecked"]


@dataclass(frozen=True)
class Fault:
    """One mistake: what it is, what gave it away, and where to look."""

    id: str
    cause: str
    evidence: str
    hint: str
    lesson: int | None  # to reread
    picture: Picture | None = None
    caption: str = ""
    layers: tuple[str, ...] = ()  # the modules at fault, by name, where a check can tell


@dataclass(frozen=True, repr=False)
class Verdict:
    """The verdict on a piece of code. It is true only if the code passed."""

    title: str
    status: Status
    faults: tuple[Fault, ...]  # likeliest first
    checked: tuple[str, ...]  # what was found to be right
    notes: tuple[str, ...]  # what was not checked, and why
    lang: str
    idle: tuple[str, ...] = ()  # those of the notes that name a part which is never used

    @property
    def ok(self) -> bool:
        return self.status == "passed"

    @property
    def summary(self) -> str:
        """The verdict in one line."""
        cause = self.faults[0].cause if self.faults else ""
        return Wording("common", self.lang).say(
            "summaries", self.status, title=self.title, cause=cause
        )

    def __bool__(self) -> bool:
        return self.ok
