import pytest
import torch

from lessons_lib.checks import check_dead_weights
from tests.checks.verdicts import assert_verdict


def probe(is_dead, backward=True):
    def dead(model, x):
        if backward:
            model(x).sum().backward()
        return {name for name, weight in model.named_parameters() if is_dead(weight.grad)}

    return dead


def by_autograd(model, x):
    names, weights = zip(*model.named_parameters(), strict=True)
    gradients = torch.autograd.grad(model(x).sum(), weights, materialize_grads=True)
    return [name for name, one in zip(names, gradients, strict=True) if one.count_nonzero() == 0]


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, by_autograd),
        (None, probe(lambda g: g is None or not g.any())),
        ("none-missed", probe(lambda g: g is not None and not g.any())),
        ("zeros-missed", probe(lambda g: g is None)),
        ("backward-missing", probe(lambda g: g is None or not g.any(), backward=False)),
        ("gradients-summed", probe(lambda g: g is None or g.sum() == 0)),
        ("some-zeros-enough", probe(lambda g: g is None or (g == 0).any())),
        ("small-taken-for-zero", probe(lambda g: g is None or torch.allclose(g, 0 * g))),
    ],
)
def test_each_answer_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_dead_weights, answer)
