import numpy as np
import pytest
import torch
from torch.nn import functional as F

from lessons_lib.checks import check_loss, check_mean_loss, check_shift
from lessons_lib.training import shift
from tests.checks.verdicts import assert_pairs_fail, assert_verdict


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        (None, shift),
        (None, lambda t: (t, F.pad(t[:, 1:], (0, 1)))),
        (None, lambda t: (t.masked_fill(t == 2, 0)[:, :-1].tolist(), t[:, 1:].tolist())),
        ("unshifted", lambda t: (t, t)),
        ("unshifted", lambda t: (t[:, 1:], t[:, 1:])),
        ("shifted-twice", lambda t: (t[:, :-2], t[:, 2:])),
        ("shift-reversed", lambda t: shift(t)[::-1]),
        ("shifted-batch", lambda t: (t[:-1], t[1:])),
        ("lengths-differ", lambda t: (t, t[:, 1:])),
        ("bos-unread", lambda t: shift(t[:, 1:])),
        ("eos-untaught", lambda t: shift(t[:, :-1])),
        ("unexplained", lambda t: (t, t.roll(-1, 1))),
        ("unexplained", lambda t: None),
    ],
)
def test_shift(fault, fn):
    assert_verdict(fault, check_shift, fn)


BUGS = ["", "padding-counted", "softmax-twice", "row-means", "loss-summed", "gradient-cut"]
COSTS = [
    lambda x, y: F.cross_entropy(x.mT, y, reduction="none"),
    lambda x, y: F.cross_entropy(x.log_softmax(-1).mT, y, reduction="none", label_smoothing=0.1),
    lambda x, y: x.logsumexp(-1) - (x * F.one_hot(y, x.size(-1))).sum(-1),
]


def loss(*bugs, costs=COSTS[0]):
    def fn(logits, labels):
        real = (labels != 0) | ("padding-counted" in bugs)
        each = costs(logits.softmax(-1) if "softmax-twice" in bugs else logits, labels) * real
        mean = (each.sum(1) / real.sum(1)).mean() if "row-means" in bugs else each[real].mean()
        mean = each.sum() if "loss-summed" in bugs else mean
        return torch.tensor(mean.item()) if "gradient-cut" in bugs else mean

    return fn


@pytest.mark.parametrize("costs", COSTS)
@pytest.mark.parametrize("bug", BUGS)
def test_loss(costs, bug):
    assert_verdict(bug or None, check_loss, loss(bug, costs=costs))


def test_loss_pairs_never_pass():
    assert_pairs_fail(check_loss, loss, BUGS)


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        ("padding-counted", lambda x, y: (COSTS[0](x, y) * (y != 0)).mean()),
        ("padding-counted", lambda x, y: F.cross_entropy(x.mT, y, ignore_index=1)),
        ("softmax-missing", lambda x, y: F.nll_loss(x.mT, y, ignore_index=0)),
        ("shape", COSTS[0]),
        ("softmax-axis", lambda x, y: F.nll_loss(x.log_softmax(1).mT, y, ignore_index=0)),
        ("log-missing", lambda x, y: F.nll_loss(x.softmax(-1).mT, y, ignore_index=0)),
        ("sign-flipped", lambda x, y: -loss()(x, y)),
        ("gradient-cut", lambda x, y: loss()((x + x.detach()) / 2, y)),
        ("overflow", lambda x, y: F.nll_loss(x.softmax(-1).log().mT, y, ignore_index=0)),
        ("unexplained", lambda x, y: loss()(x, y) + 1),
    ],
)
def test_other_losses(fault, fn):
    assert_verdict(fault, check_loss, fn)


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        (None, lambda losses, counts: np.average(losses, weights=counts)),
        ("batch-means", lambda losses, counts: np.mean(losses)),
        ("divided-twice", lambda losses, counts: sum(losses) / sum(counts)),
        ("wrong-divisor", lambda losses, counts: np.dot(losses, counts) / len(counts)),
    ],
)
def test_mean_loss(fault, fn):
    assert_verdict(fault, check_mean_loss, fn)
