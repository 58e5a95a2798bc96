"""Where every reader puts its rows, so that none is dropped without a word."""

import logging
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from lessons_lib.data.examples import Example
from lessons_lib.errors import InputError
from lessons_lib.language import translate

logger = logging.getLogger(__name__)

PLACES_SHOWN = 5
SURROGATE = re.compile("[\ud800-\udfff]")


def listed(names: Sequence[str], most: int = PLACES_SHOWN) -> str:
    rest = translate(f" and {len(names) - most:,} more") if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def warn_unread(paths: Sequence[Path], reason: str) -> None:
    if paths:
        logger.warning(f"Not read, because {reason}: {listed(list(map(str, paths)), most=20)}.")


def looks_swapped(*, article: float, summary: float) -> bool:
    """Whether a summary of this length is far too long for an article of that length."""
    return summary > max(2 * article, 20)


def _shown(place: str) -> str:
    """A place in a file ends in its number. A file's own name is not ours to translate."""
    return translate(place) if place[-1:].isdigit() else place


class Tally:
    """The examples of one corpus, and the rows that were skipped, by reason.

    A `place` says where a row stands: "line 7", "item 7", or a file inside a folder.
    """

    def __init__(self, name: object) -> None:
        self.name = name
        self.examples: list[Example] = []
        self.sheets: dict[str, list[Example]] = {}  # the same examples, if from a workbook
        self._swapped: list[str] = []
        self._skipped: Counter[str] = Counter()
        self._places: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, place: str, *, article: str, summary: str, category: str = "") -> None:
        article, summary = article.strip(), summary.strip()
        if SURROGATE.search(article + summary + category):
            raise self.broken(place, "a character is damaged or in another encoding. Retype it.")
        if article and summary:
            self.examples.append(Example(article, summary, sys.intern(category.strip())))
            if looks_swapped(article=len(article), summary=len(summary)):
                self._swapped.append(_shown(place))
        else:
            self.skip(place, "the article or the summary is empty")

    def skip(self, place: str, reason: str) -> None:
        self._skipped[reason] += 1
        if self._skipped[reason] <= PLACES_SHOWN:
            self._places[reason].append(_shown(place))

    def broken(self, place: str, problem: str) -> InputError:
        return InputError(f"{self.name}, {_shown(place)}: {translate(problem)}")

    def finish(self) -> None:
        """Warn of the rows that were skipped or look wrong."""
        total = len(self.examples) + self._skipped.total()
        for reason, count in self._skipped.items():
            places = ", ".join(self._places[reason]) + (", ..." if count > PLACES_SHOWN else "")
            logger.warning(
                f"{self.name}: skipped {count} of {total} rows because {reason} ({places})."
            )
        if self._swapped:
            logger.warning(
                f"{self.name}: in {len(self._swapped)} of {total} rows the summary is far longer "
                f"than the article ({listed(self._swapped)}). Check that they are not swapped."
            )
        if not self.examples:
            raise InputError(f"{self.name} has no row with both an article and a summary to use.")
