import pytest
import torch

from lessons_lib.checks import check_coverage
from tests.checks.verdicts import assert_verdict


def by_step(weights, seen=lambda t: slice(t), combine=torch.minimum):
    steps = range(weights.size(1))
    return torch.stack([combine(weights[:, t], weights[:, seen(t)].sum(1)).sum(1) for t in steps]).T


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, by_step),
        (None, lambda w: w.minimum(torch.ones(w.size(1), w.size(1)).tril(-1) @ w).sum(-1)),
        ("own-step-counted", lambda w: w.minimum(w.cumsum(1)).sum(-1)),
        ("last-step-only", lambda w: by_step(w, lambda t: slice(max(t - 1, 0), t))),
        ("later-steps-counted", lambda w: w.minimum(w.sum(1, keepdim=True) - w).sum(-1)),
        ("later-steps-counted", lambda w: w.minimum(w.cumsum(1).roll(1, 1)).sum(-1)),
        ("coverage-axis", lambda w: w.minimum(w.cumsum(-1) - w).sum(-1)),
        ("coverage-axis", lambda w: w.minimum(w.cumsum(0) - w).sum(-1)),
        ("not-the-smaller", lambda w: by_step(w, combine=torch.maximum)),
        ("not-the-smaller", lambda w: by_step(w, combine=torch.mul)),
        ("places-averaged", lambda w: by_step(w) / w.size(-1)),
        ("steps-merged", lambda w: by_step(w).sum(1)),
        ("steps-merged", lambda w: by_step(w).mean(1)),
    ],
)
def test_each_answer_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_coverage, answer)
