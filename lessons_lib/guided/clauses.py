"""An article as a list of clauses, each with the classes of `sense.toml` that it has a word of."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

from lessons_lib.guided.features import (
    CLAUSE_ENDS,
    CLOSING,
    SENTENCE_ENDS,
    bracket_depths,
    usual_marks,
)
from lessons_lib.guided.phrases import LEAD_INS

LINKS = {"但", "但是", "并", "并且", "而", "而且", "且", "然而", "不过", "因此", "所以"}


@cache
def word_classes() -> dict[str, re.Pattern[str]]:
    lists = tomllib.loads(Path(__file__).with_name("sense.toml").read_text(encoding="utf-8"))
    return {name: re.compile("|".join(patterns)) for name, patterns in lists.items()}


@dataclass(frozen=True)
class Clause:
    span: range  # its positions, without the mark that ends it
    words: list[str]
    sentence: int
    kinds: set[str]  # the classes in sense.toml that it has a word of
    open: bool  # whether what it says runs on: after "said", a colon, or inside a quotation


def dateline_length(words: list[str]) -> int:
    """How many words at the start only say who reports, such as 本报讯（记者 林舟）."""
    text, length = "".join(usual_marks(words)), 0
    while found := word_classes()["dateline"].match(text[length : length + 80]):
        length += found.end()
    count = 0
    while length > 0:
        length, count = length - len(words[count]), count + 1
    return count


def find_clauses(words: list[str]) -> list[Clause]:
    """Takes `news_words`."""
    clauses, sentence, depths = [], 0, bracket_depths(words)
    for is_mark, group in groupby(range(len(words)), key=lambda i: words[i] in CLAUSE_ENDS):
        places = list(group)
        first, last = places[0], places[-1]
        if is_mark:
            sentence += not SENTENCE_ENDS.isdisjoint(words[first : last + 1])
            continue
        text = word_classes()["harmless"].sub("_", "".join(words[first : last + 1]).lstrip("「」"))
        kinds = {name for name, pattern in word_classes().items() if pattern.search(text)}
        mark = words[last + 1 : last + 2]
        if mark == ["？"]:
            kinds.add("question")
        runs_on = mark == ["："] or words[last] in LEAD_INS or depths[last] > 0
        while first < last and (words[first] in LINKS or words[first] in CLOSING):
            first += 1
        clauses.append(
            Clause(range(first, last + 1), words[first : last + 1], sentence, kinds, runs_on)
        )
    return clauses


def _with_commas(words: list[str]) -> list[str]:
    """`usual_marks`, with a comma for each space that parts two clauses of Chinese."""
    marked = usual_marks(words)
    for i in range(1, len(words) - 1):
        if words[i] == " " and all(
            w.isalpha() and not w.isascii() for w in words[i - 1 : i + 2 : 2]
        ):
            marked[i] = "，"
    return marked


def news_words(words: list[str]) -> list[str]:
    """The words as the rules read them. A dateline becomes stops, so the news starts a sentence."""
    skip = dateline_length(words)
    return ["。"] * skip + _with_commas(words[skip:])
