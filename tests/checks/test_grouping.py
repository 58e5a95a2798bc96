import math
from functools import partial

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from lessons_lib.checks import check_grouped_attention
from lessons_lib.model import grouped_attention, masked_softmax
from tests.checks.verdicts import assert_verdict


def runs(x, group):
    return x.repeat_interleave(group, dim=1)


def turns(x, group):
    return x.repeat(1, group, 1, 1)


def answer(q, k, v, mask, keys=runs, values=None, weigh=masked_softmax, power=0.5):
    group = q.size(1) // k.size(1)
    scores = q @ keys(k, group).mT / q.size(-1) ** power
    return weigh(scores, mask) @ (values or keys)(v, group)


def without_copies(q, k, v, mask):
    grouped = q.unflatten(1, (k.size(1), -1))
    scores = torch.einsum("bhgqd,bhkd->bhgqk", grouped, k) / math.sqrt(q.size(-1))
    weights = scores.masked_fill(~mask[:, None], -1e9).softmax(-1)
    return (weights @ v[:, :, None]).flatten(1, 2)


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        (None, answer),
        (None, without_copies),
        (None, grouped_attention),
        ("heads-tiled", partial(answer, keys=turns)),
        ("heads-unpaired", partial(answer, values=turns)),
        ("heads-unpaired", partial(answer, keys=turns, values=runs)),
        ("first-head-only", partial(answer, keys=lambda x, group: x[:, :1])),
        ("heads-averaged", partial(answer, keys=lambda x, group: x.mean(1, keepdim=True))),
        ("scale", partial(answer, power=0)),
        ("scale", partial(answer, power=1)),
        ("softmax-axis", partial(answer, weigh=lambda s, m: masked_softmax(s.mT, m.mT).mT)),
        ("mask-ignored", partial(answer, weigh=lambda s, m: s.softmax(-1))),
        ("mask-inverted", partial(answer, weigh=lambda s, m: s.masked_fill(m, -1e9).softmax(-1))),
        ("mask-added", partial(answer, weigh=lambda s, m: (s + m).softmax(-1))),
        ("mask-multiplied", partial(answer, weigh=lambda s, m: (s * m).softmax(-1))),
        ("mask-after-softmax", partial(answer, weigh=lambda s, m: s.softmax(-1) * m)),
        ("shape", lambda q, k, v, mask: answer(q[:, : k.size(1)], k, v, mask)),
        ("crash", partial(answer, keys=lambda x, group: runs(x, 2))),
        ("crash", lambda q, k, v, mask: scaled_dot_product_attention(q, k, v, mask)),
    ],
)
def test_each_answer_gets_its_verdict(fault, fn):
    assert_verdict(fault, check_grouped_attention, fn)
