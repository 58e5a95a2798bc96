import numpy as np
import pytest

from lessons_lib.checks import check_seen_share
from tests.checks.verdicts import assert_verdict


def runs(text, n, step=1, lose=0):
    return [text[i : i + n] for i in range(0, len(text) - n + 1 - lose, step)]


def share(wanted, train, n, lose=0):
    known = {run for text in train for run in runs(text, n, lose=lose)}
    return np.mean([run in known for run in wanted])


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, lambda t, a, n: share(runs(a, n), t, n)),
        (None, lambda t, a, n: np.mean([run in "\n".join(t) for run in runs(a, n)])),
        ("last-run-lost", lambda t, a, n: share(runs(a, n, lose=1), t, n)),
        ("last-run-lost", lambda t, a, n: share(runs(a, n, lose=1), t, n, lose=1)),
        ("runs-do-not-overlap", lambda t, a, n: share(runs(a, n, step=n), t, n)),
        ("texts-joined", lambda t, a, n: share(runs(a, n), ["".join(t)], n)),
        ("first-text-only", lambda t, a, n: share(runs(a, n), t[:1], n)),
        ("repeats-counted-once", lambda t, a, n: share(set(runs(a, n)), t, n)),
        ("new-share", lambda t, a, n: 1 - share(runs(a, n), t, n)),
        ("percent", lambda t, a, n: 100 * share(runs(a, n), t, n)),
        ("divided-by-length", lambda t, a, n: share(runs(a, n), t, n) * len(runs(a, n)) / len(a)),
    ],
)
def test_each_answer_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_seen_share, answer)
