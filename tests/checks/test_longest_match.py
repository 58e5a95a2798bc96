import re
from functools import partial

import pytest

from lessons_lib.checks import check_longest_match
from tests.checks.verdicts import assert_passes, assert_verdict


def cut(bug, text, words):
    tokens, start = [], 0
    while start < len(text):
        last = {"end-missed": len(text) - 1, "length-capped": start + 4}.get(bug, len(text))
        ends = [end for end in range(start + 1, last + 1) if text[start:end] in words]
        end = (min if bug == "shortest-word" else max)(ends, default=start + 1)
        if bug == "stops-at-gap":
            end = start + 1
            while end < len(text) and text[start : end + 1] in words:
                end += 1
        if ends or bug not in ("unknown-dropped", "never-stops"):
            tokens.append(text[start:end])
        if ends or bug != "never-stops":
            start = start + 1 if bug == "words-overlap" else min(end, len(text))
    return tokens


def by_regex(text, words, otherwise="."):
    return re.findall("|".join([*sorted(words, key=len, reverse=True), otherwise]), text)


def backwards(text, words):
    word = max((w for w in words if text.endswith(w)), key=len, default=text[-1:])
    return [*backwards(text[: -len(word)], words), word] if text else []


def joining(text, words):
    return by_regex(text, words, f"(?:(?!{'|'.join(words)}).)+")


BUGS = "shortest-word stops-at-gap unknown-dropped words-overlap end-missed length-capped"


@pytest.mark.parametrize("bug", [None, *BUGS.split(), "never-stops"])
def test_each_loop_gets_its_verdict(bug):
    assert_verdict(bug, check_longest_match, partial(cut, bug))


def test_other_methods():
    assert_passes(check_longest_match, by_regex)
    assert_verdict("from-the-right", check_longest_match, backwards)
    assert_verdict("unknown-joined", check_longest_match, joining)
