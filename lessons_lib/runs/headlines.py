"""Another system's headlines: a text file with one on each line."""

import csv
import logging
import re
from collections.abc import Sequence
from pathlib import Path

from lessons_lib.data import Example
from lessons_lib.data.files import decode
from lessons_lib.errors import InputError
from lessons_lib.evaluation import p_value, rouge
from lessons_lib.evaluation.significance import LEVEL

logger = logging.getLogger(__name__)

FEWEST_TO_JUDGE = 30  # fewer headlines can say little about their order


def read_headlines(path: Path) -> list[str]:
    """An empty line is an empty headline."""
    if path.is_dir() or path.suffix.lower() in (".xlsx", ".xls"):
        raise InputError(f"{path} is no text file. Save the headlines as text, one a line.")
    text = decode(path.read_bytes(), name=str(path))
    lines = re.split(r"\r\n|\r|\n", text)  # splitlines() would also cut at rare characters
    lines = [line.lstrip("\ufeff").strip() for line in (lines if lines[-1] else lines[:-1])]
    filled = [line for line in lines if line]
    is_csv = path.suffix.lower() == ".csv"
    if filled and all(
        "\t" in line
        or re.fullmatch(r'\{\s*".*\}', line)
        or (is_csv and len(next(csv.reader([line[:1000]]))) > 1)
        for line in filled
    ):
        raise InputError(
            f"{path} has several columns, or a JSON record on each line. "
            "Save only the headlines, as a .txt file with one a line."
        )
    return lines


def fits(lines: Sequence[str], count: int) -> bool:
    """Whether there is a line for each of `count` articles. Blank lines after them do no harm."""
    return len(lines) >= count and not any(lines[count:])


def one_for_each(examples: Sequence[Example], lines: Sequence[str], *, name: object) -> list[str]:
    """The lines as the headlines of these examples, if they can be."""
    if not fits(lines, len(examples)):
        raise InputError(
            f"{name} has {len(lines):,} lines, but the test set has {len(examples):,} articles. "
            "Give one line for each, in order and with no header. An empty headline needs an "
            "empty line, and a row that was skipped or left out needs none. "
            "A run's predictions.xlsx lists the articles, and so does `evaluate --save`."
        )
    headlines = list(lines[: len(examples)])
    if len(examples) >= FEWEST_TO_JUDGE and not _suit(examples, headlines):
        logger.warning(
            f"The lines of {name} match their own references no better than other articles'. "
            "Check that they are for this test set, and in its order."
        )
    return headlines


def _suit(examples: Sequence[Example], headlines: Sequence[str]) -> bool:
    """A text file does not say which articles it is for, so this is all that can be checked."""
    gains = [
        rouge(headline, examples[row].summary)["rouge-1"]
        - rouge(headline, examples[row - len(examples) // 2].summary)["rouge-1"]
        for row, headline in enumerate(headlines[:500])
    ]
    return sum(gains) > 0 and p_value(gains, resamples=999) < LEVEL
