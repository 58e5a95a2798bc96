import copy
from functools import partial

import pytest
import torch
from torch import nn

from lessons_lib.checks import check_blend_lora, check_lora, check_merge_lora
from lessons_lib.pretrained import LoRA
from tests.checks.verdicts import assert_verdict


def change(m, x):
    return x @ m.down.T @ m.up.T


class Layer(nn.Module):
    def __init__(
        self,
        base,
        rank,
        scale,
        down=torch.randn,
        up=torch.zeros,
        keep=lambda base: base.requires_grad_(False),
        wrap=nn.Parameter,
        run=lambda m, x: m.base(x) + m.scale * change(m, x),
    ):
        super().__init__()
        self.base, self.scale, self.run = keep(base), scale, run
        self.down, self.up = wrap(down(rank, base.in_features)), wrap(up(base.out_features, rank))

    def forward(self, x):
        return self.run(self, x)


def weight_alone(base):
    base.weight.requires_grad = False
    return base


def in_place(m, x):
    m.base.weight.data += m.scale * m.up @ m.down
    return m.base(x)


def running(run):
    return partial(Layer, run=run)


@pytest.mark.parametrize(
    ("fault", "factory"),
    [
        (None, LoRA),
        (None, partial(Layer, down=torch.zeros, up=torch.rand)),
        (None, running(lambda m, x: x @ (m.base.weight + m.scale * m.up @ m.down).T + m.base.bias)),
        ("both-zero", partial(Layer, down=torch.zeros)),
        ("neither-zero", partial(Layer, up=lambda *shape: 1e-3 * torch.randn(shape))),
        ("rows-alike", partial(Layer, down=torch.ones)),
        ("base-trainable", partial(Layer, keep=lambda base: base.eval())),
        ("base-trainable", partial(Layer, keep=weight_alone)),
        ("base-replaced", partial(Layer, keep=lambda base: nn.Linear(5, 4))),
        ("not-trainable", partial(Layer, wrap=lambda x: nn.Parameter(x) * 0.01)),
        ("matrix-shape", partial(Layer, wrap=lambda x: nn.Parameter(x.T))),
        ("scale-ignored", running(lambda m, x: m.base(x) + change(m, x))),
        ("scale-misplaced", running(lambda m, x: m.scale * (m.base(x) + change(m, x)))),
        ("scale-misplaced", running(lambda m, x: m.base(x) + m.scale / 3 * change(m, x))),
        ("base-dropped", running(lambda m, x: m.scale * change(m, x))),
        ("change-unused", running(lambda m, x: m.base(x))),
        ("bias-lost", running(lambda m, x: x @ m.base.weight.T + m.scale * change(m, x))),
        (
            "activation-added",
            running(lambda m, x: m.base(x) + m.scale * (x @ m.down.T).relu() @ m.up.T),
        ),
        ("gradient-cut", running(lambda m, x: m.base(x).detach() + m.scale * change(m, x))),
        ("gradient-cut", running(lambda m, x: m.base(x) + m.scale * change(m, x).detach())),
        ("merged-twice", running(in_place)),
    ],
)
def test_each_layer_gets_its_verdict(fault, factory):
    assert_verdict(fault, check_lora, factory)


def merge(m, start=copy.deepcopy, weight=lambda m: m.base.weight + m.scale * m.up @ m.down):
    layer = start(m.base)
    layer.weight = nn.Parameter(weight(m))
    return layer


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        (None, merge),
        (None, LoRA.merged),
        ("merged-twice", partial(merge, start=lambda base: base)),
        ("merged-twice", partial(merge, start=copy.copy)),
        ("bias-lost", partial(merge, start=lambda b: nn.Linear(b.in_features, b.out_features))),
        ("bias-lost", partial(merge, start=lambda base: nn.Linear(2, 2, bias=False))),
        ("scale-ignored", partial(merge, weight=lambda m: m.base.weight + m.up @ m.down)),
        ("base-dropped", partial(merge, weight=lambda m: m.scale * m.up @ m.down)),
        ("change-unused", lambda m: m.base),
        (
            "transposed",
            partial(merge, weight=lambda m: m.base.weight + m.scale * m.down.T @ m.up.T),
        ),
        ("not-linear", lambda m: merge(m).weight),
    ],
)
def test_each_merge_gets_its_verdict(fault, fn):
    assert_verdict(fault, check_merge_lora, fn)


def blend(first, second, share, ups=lambda s: (1 - s, s), downs=lambda s: (1, 1)):
    (a, b), (c, d) = ups(share), downs(share)
    return torch.hstack([a * first[0], b * second[0]]), torch.vstack([c * first[1], d * second[1]])


def roots(share):
    return (1 - share) ** 0.5, share**0.5


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        (None, blend),
        (None, partial(blend, ups=roots, downs=roots)),
        ("matrices-averaged", lambda a, b, s: [x.lerp(y, s) for x, y in zip(a, b, strict=True)]),
        ("share-squared", partial(blend, downs=lambda s: (1 - s, s))),
        ("share-reversed", partial(blend, ups=lambda s: (s, 1 - s))),
        ("share-ignored", partial(blend, ups=lambda s: (1, 1))),
        ("share-ignored", partial(blend, ups=lambda s: (1, s))),
        ("rank-too-high", lambda *given: (torch.matmul(*blend(*given)), torch.eye(6))),
        ("wrong-axis", lambda a, b, s: [torch.cat(pair) for pair in zip(a, b, strict=True)]),
        ("not-two-tensors", lambda *given: torch.matmul(*blend(*given))),
    ],
)
def test_each_blend_gets_its_verdict(fault, fn):
    assert_verdict(fault, check_blend_lora, fn)


def test_a_named_mistake_is_not_followed_by_an_unknown_one():
    report = check_blend_lora(partial(blend, downs=lambda s: (1 - s, s)))
    assert [fault.id for fault in report.faults] == ["share-squared"]
