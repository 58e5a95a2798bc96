import random
import re

import pytest

from lessons_lib.checks import check_date_split, check_fill, check_invented_numbers, check_split
from tests.checks.verdicts import assert_verdict


@pytest.mark.parametrize("bug", [None, "span-searched", "span-in-pattern", "span-end"])
def test_fill(bug):
    def fn(pattern, values):
        text, spans = "", {}
        for index, piece in enumerate(re.split("[{}]", pattern)):
            if index % 2:
                start = pattern.index("{" + piece) if bug == "span-in-pattern" else len(text)
                if bug == "span-searched":
                    start = pattern.format(**values).find(values[piece])
                spans[piece] = [start, start + len(values[piece]) - (bug == "span-end")]
            text += values[piece] if index % 2 else piece
        return text, spans

    assert_verdict(bug, check_fill, fn)


def split(examples, count):
    held = random.sample(sorted({example.template for example in examples}), count)
    return [[e for e in examples if (e.template in held) == side] for side in (False, True)]


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        (None, split),
        ("templates-shared", lambda examples, n: (examples[n:], examples[:n])),
        ("parts-swapped", lambda examples, n: split(examples, n)[::-1]),
        ("held-out-count", lambda examples, n: split(examples, 2)),
        ("examples-lost", lambda examples, n: split(examples[1:], n)),
        ("examples-doubled", lambda examples, n: split(examples * 2, n)),
    ],
)
def test_split(fault, fn):
    assert_verdict(fault, check_split, fn)


@pytest.mark.parametrize(
    "bug", [None, "repeat-kept", "boundary-date", "dates-reversed", "repeat-dropped-from-train"]
)
def test_date_split(bug):
    def fn(rows, first):
        rows = sorted(rows, key=lambda row: row["date"])
        cut = sum(row["date"] < first + "!" * (bug == "boundary-date") for row in rows)
        kept, thinned = rows[:cut], rows[cut:]
        if bug in ("dates-reversed", "repeat-dropped-from-train"):
            kept, thinned = thinned, kept
        seen = set() if bug == "repeat-kept" else {row["article"] for row in kept}
        thinned = [row for row in thinned if row["article"] not in seen]
        return (thinned, kept) if bug == "repeat-dropped-from-train" else (kept, thinned)

    assert_verdict(bug, check_date_split, fn)


def numbers(pattern):
    return lambda article, summary: (
        {*re.findall(pattern, summary)} - {*re.findall(pattern, article)}
    )


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        (None, numbers(r"\d+(?:[.,]\d+)*%?")),
        (None, lambda a, s: list(numbers(r"[\d.%]+")(a, s))),
        ("decimal-split", numbers(r"\d+%?")),
        ("decimal-split", numbers(r"\d+")),
        ("percent-dropped", numbers(r"[\d.]+")),
        ("number-inside-number", lambda a, s: [n for n in re.findall(r"[\d.%]+", s) if n not in a]),
        ("texts-swapped", lambda a, s: numbers(r"[\d.%]+")(s, a)),
        ("digits-alone", numbers(r"\d")),
        ("word-boundary", numbers(r"\b\d+(?:\.\d+)?%?\b")),
        ("word-boundary", numbers(r"\b\d+(?:\.\d+)?%?")),
        ("group-returned", numbers(r"\d+(\.\d+)?%?")),
        ("article-unread", lambda a, s: numbers(r"[\d.%]+")("", s)),
    ],
)
def test_invented_numbers(fault, fn):
    assert_verdict(fault, check_invented_numbers, fn)
