import pytest
import torch
from torch import nn

from lessons_lib.checks import check_training_bytes
from tests.checks.verdicts import assert_verdict


def after_a_real_step(model):
    """What torch's own AdamW holds, less its step counters."""
    optimizer = torch.optim.AdamW(model.parameters())
    sum(weight.sum() for weight in model.parameters()).backward()
    optimizer.step()
    held = [*model.parameters(), *(w.grad for w in model.parameters() if w.grad is not None)]
    held += [x for state in optimizer.state.values() for x in state.values() if x.ndim]
    return sum(x.nbytes for x in held)


def total(each, weights=nn.Module.parameters):
    return lambda model: sum(each(w) for w in weights(model))


def times(weight):
    return 4 if weight.requires_grad else 1


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, after_a_real_step),
        (None, total(lambda w: w.nbytes * times(w))),
        ("numbers-not-bytes", total(lambda w: w.numel() * times(w))),
        ("four-bytes-assumed", total(lambda w: 4 * w.numel() * times(w))),
        ("frozen-trained", total(lambda w: 4 * w.nbytes)),
        ("frozen-left-out", total(lambda w: 4 * w.nbytes * w.requires_grad)),
        ("copies", total(lambda w: w.nbytes * (3 if w.requires_grad else 1))),
        ("rows-not-numbers", total(lambda w: len(w) * w.element_size() * times(w))),
        (
            "shared-twice",
            total(lambda w: w.nbytes * times(w), lambda m: m.state_dict(keep_vars=True).values()),
        ),
    ],
)
def test_each_answer_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_training_bytes, answer)
