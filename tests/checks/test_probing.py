import pytest
import torch

from lessons_lib.checks import check_head_ablation, check_influence_probe, check_pointing, influence
from tests.checks.verdicts import assert_verdict


def hits(weights, truth):
    return truth[torch.arange(len(truth)), weights.argmax(dim=-1)].float()


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        (None, lambda w, truth: hits(w, truth)[:, truth.any(dim=1)].mean(dim=1).tolist()),
        ("all-steps-counted", lambda w, truth: hits(w, truth).mean(dim=1)),
        ("weight-summed", lambda w, truth: (w * truth).sum(-1)[:, truth.any(dim=1)].mean(dim=1)),
        ("places-counted", lambda w, truth: hits(w, truth).sum(dim=1) / truth.sum()),
        ("heads-averaged", lambda w, truth: hits(w, truth)[:, truth.any(dim=1)].mean()),
        ("percent", lambda w, truth: 100 * hits(w, truth)[:, truth.any(dim=1)].mean(dim=1)),
        (
            "first-place-only",
            lambda w, t: (w.argmax(-1) == t.int().argmax(-1))[:, t.any(1)].float().mean(1),
        ),
    ],
)
def test_pointing(fault, fn):
    assert_verdict(fault, check_pointing, fn)


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        (None, lambda x, head: x * (torch.arange(x.size(1)) != head)[:, None, None]),
        ("others-zeroed", lambda x, head: x * (torch.arange(x.size(1)) == head)[:, None, None]),
        ("wrong-axis", lambda x, head: x.index_fill(0, torch.tensor(head), 0)),
        ("nothing-zeroed", lambda x, head: x),
        ("input-changed", lambda x, head: x.index_fill_(1, torch.tensor(head), 0)),
    ],
)
def test_head_ablation(fault, fn):
    assert_verdict(fault, check_head_ablation, fn)


def probe(nudge=torch.randn, copied=True):
    def fn(function, x):
        before, columns = function(x), []
        for position in range(x.size(1)):
            nudged = x.clone() if copied else x
            nudged[0, position] += nudge(x.size(2))
            columns.append((function(nudged) != before)[0].any(dim=-1))
        return torch.stack(columns, dim=1)

    return fn


def jacobian(function, x):
    return torch.autograd.functional.jacobian(function, x)[0, :, :, 0].abs().sum(dim=(1, 3))


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        (None, influence),
        (None, jacobian),
        (None, probe(nudge=lambda n: 1e-3 * torch.randn(n))),
        ("grid-transposed", lambda function, x: influence(function, x).T),
        ("nudge-undone", probe(nudge=torch.ones)),
        ("changes-cancel", lambda f, x: influence(lambda y: f(y).sum(-1, keepdim=True), x)),
        ("nudges-pile-up", probe(copied=False)),
        ("input-changed", lambda function, x: influence(function, x.add_(1))),
        ("unexplained", lambda function, x: influence(function, x) == 0),
    ],
)
def test_influence_probe(fault, fn):
    assert_verdict(fault, check_influence_probe, fn)
