from functools import partial
from itertools import combinations, pairwise, permutations

import numpy as np
import pytest

from lessons_lib.checks import check_agreement
from tests.checks.verdicts import assert_verdict


def by_pairs(scores, marks, pairs=permutations, keep=lambda a, b: a > b, tie=0.5):
    both = list(zip(scores, marks, strict=True))
    gaps = [(s - t) * (a - b) for (s, a), (t, b) in pairs(both, 2) if keep(a, b)]
    return sum(1 if gap > 0 else tie if gap == 0 else 0 for gap in gaps) / max(len(gaps), 1)


def by_signs(scores, marks):
    ours, theirs = (np.sign(np.subtract.outer(x, x)) for x in (scores, marks))
    return (1 + (ours * theirs)[theirs != 0].mean()) / 2


def differ(a, b):
    return a != b


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, by_pairs),
        (None, by_signs),
        ("equal-marks-counted", partial(by_pairs, keep=lambda a, b: True)),
        ("tied-scores", partial(by_pairs, tie=0)),
        ("tied-scores", partial(by_pairs, tie=1)),
        ("neighbours-only", partial(by_pairs, pairs=lambda x, _: pairwise(x), keep=differ)),
        ("one-direction", partial(by_pairs, pairs=combinations)),
        ("order-reversed", lambda *given: 1 - by_signs(*given)),
        ("percent", lambda *given: 100 * by_signs(*given)),
    ],
)
def test_each_answer_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_agreement, answer)
