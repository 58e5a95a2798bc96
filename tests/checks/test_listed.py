import math

import pytest
import torch

from lessons_lib.checks import check_listed_only
from lessons_lib.text import EOS
from tests.checks.verdicts import assert_verdict


def following(written, choices):
    n = len(written)
    return [[*choice, EOS][n] for choice in choices if choice[:n] == written]


def by_place(written, choices):
    return [[*choice, EOS][len(written)] for choice in choices if len(choice) >= len(written)]


def by_last_token(written, choices):
    n = len(written)
    return by_place(written, [c for c in choices if not n or c[n - 1 : n] == written[-1:]])


def make(tokens=following, finish=lambda scores, keep: scores.where(keep, -math.inf), start=1):
    def answer(log_probs, prefix, choices):
        allowed = tokens(prefix[start:], choices)
        return finish(log_probs, torch.tensor([i in allowed for i in range(len(log_probs))]))

    return answer


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, make()),
        (None, make(finish=lambda scores, keep: scores.masked_fill(~keep, -1e9))),
        (None, make(finish=lambda scores, keep: (scores + keep.log()).log_softmax(0))),
        ("nothing-forbidden", make(finish=lambda scores, keep: scores)),
        ("bos-compared", make(start=0)),
        ("prefix-ignored", make(by_place)),
        ("prefix-ignored", make(lambda w, choices: [EOS, *(i for c in choices for i in c)])),
        ("last-token-only", make(by_last_token)),
        ("first-match-only", make(lambda w, c: following(w, c)[:1])),
        ("first-match-only", make(lambda w, c: following(w, c)[-1:])),
        ("end-forbidden", make(lambda w, c: set(following(w, c)) - {EOS})),
        ("end-always-allowed", make(lambda w, c: [*following(w, c), EOS])),
        ("longer-choice-lost", make(lambda w, c: [EOS] if w in c else following(w, c))),
        ("forbidden-at-zero", make(finish=lambda scores, keep: scores * keep)),
        ("scores-lost", make(finish=lambda scores, keep: keep.log())),
        ("input-changed", make(finish=lambda scores, keep: scores.masked_fill_(~keep, -math.inf))),
    ],
)
def test_each_answer_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_listed_only, answer)
