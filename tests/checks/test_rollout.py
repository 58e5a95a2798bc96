import pytest
import torch
from torch.linalg import multi_dot

from lessons_lib.checks import check_rollout
from tests.checks.verdicts import assert_verdict


def eye(weights):
    return torch.eye(weights.size(-1))


def maps(weights):
    return (weights.mean(1) + eye(weights)) / 2


def chain(layers):
    return multi_dot(list(layers)[::-1])


def by_mixing(weights):
    """Send one-hot vectors through the layers."""
    x = eye(weights)
    for heads in weights:
        x = (x + sum(head @ x for head in heads) / len(heads)) / 2
    return x


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, by_mixing),
        (None, lambda w: chain(maps(w))),
        (None, lambda w: chain(w.mean(1) + eye(w)).numpy() / 2 ** len(w)),
        ("layers-reversed", lambda w: multi_dot(list(maps(w)))),
        ("residual-missing", lambda w: chain(w.mean(1))),
        ("residual-once", lambda w: (chain(w.mean(1)) + eye(w)) / 2),
        ("not-halved", lambda w: chain(w.mean(1) + eye(w))),
        ("heads-summed", lambda w: chain((w.sum(1) + eye(w)) / 2)),
        ("cell-by-cell", lambda w: maps(w).prod(0)),
        ("layers-averaged", lambda w: maps(w).mean(0)),
        ("one-layer", lambda w: maps(w)[-1]),
        ("one-layer", lambda w: maps(w)[0]),
        ("transposed", lambda w: by_mixing(w).T),
        ("input-changed", lambda w: chain(w.add_(eye(w)).mean(1) / 2)),
    ],
)
def test_each_answer_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_rollout, answer)
