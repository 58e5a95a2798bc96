from functools import partial

import pytest
import torch

from lessons_lib.checks import check_quantize
from tests.checks.verdicts import assert_verdict


def farthest(x):
    return x.abs().amax(-1, keepdim=True)


def answer(x, largest=farthest, steps=127, whole=torch.round, dtype=torch.int8):
    scale = largest(x) / steps
    return whole(x / scale).to(dtype), scale


def by_norm(x):
    largest = x.norm(p=torch.inf, dim=-1).unsqueeze(-1)
    return (127 * x / largest + 0.5).floor().char(), largest / 127


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        (None, answer),
        (None, by_norm),
        ("one-scale", partial(answer, largest=lambda x: x.abs().max())),
        ("one-scale", partial(answer, largest=lambda x: x.abs().max().expand_as(x[..., :1]))),
        ("scale-axis", partial(answer, largest=lambda x: x.abs().amax(-2, keepdim=True))),
        ("axis-dropped", partial(answer, largest=lambda x: x.abs().amax(-1))),
        ("sign-ignored", partial(answer, largest=lambda x: x.amax(-1, keepdim=True))),
        ("sign-ignored", partial(answer, largest=lambda x: x.amax(-1, keepdim=True).abs())),
        ("scale-inverted", lambda x: (answer(x)[0], 127 / farthest(x))),
        ("steps", partial(answer, steps=128)),
        ("steps", partial(answer, steps=255)),
        ("not-rounded", partial(answer, whole=lambda x: x)),
        ("not-rounded", partial(answer, whole=torch.floor)),
        ("sign-lost", lambda x: answer(x.abs())),
        ("not-int8", partial(answer, dtype=torch.long)),
        ("not-int8", lambda x: answer(x)[::-1]),
        ("not-two-tensors", lambda x: answer(x)[0]),
    ],
)
def test_each_answer_gets_its_verdict(fault, fn):
    assert_verdict(fault, check_quantize, fn)
