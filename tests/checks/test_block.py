import pytest
import torch
from torch import nn
from torch.nn.functional import gelu, layer_norm, silu

from lessons_lib.checks import check_rms_norm, check_swiglu
from lessons_lib.model import RMSNorm, SwiGLU, feed_forward
from tests.checks.verdicts import assert_verdict


def norm(formula):
    class Norm(RMSNorm):
        def forward(self, x):
            return formula(x, self.weight, self.eps)

    return Norm


def mean(x, axis=-1):
    return x.mean(axis, keepdim=True)


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, RMSNorm),
        (None, nn.RMSNorm),
        (None, norm(lambda x, w, e: w * x / (mean(x * x) + e).sqrt())),
        ("mean-subtracted", norm(lambda x, w, e: layer_norm(x, w.shape, w, eps=e))),
        ("spread-for-size", norm(lambda x, w, e: w * x / (x.var(-1, keepdim=True) + e).sqrt())),
        ("squares-summed", norm(lambda x, w, e: w * x / ((x * x).sum(-1, True) + e).sqrt())),
        ("root-missing", norm(lambda x, w, e: w * x / (mean(x * x) + e))),
        ("not-squared", norm(lambda x, w, e: w * x / (mean(x.abs()) ** 2 + e).sqrt())),
        ("eps-outside", norm(lambda x, w, e: w * x / (mean(x * x).sqrt() + e))),
        ("eps-ignored", norm(lambda x, w, e: w * x / (mean(x * x) + 1e-5).sqrt())),
        ("weight-ignored", norm(lambda x, w, e: x / (mean(x * x) + e).sqrt())),
        ("norm-axis", norm(lambda x, w, e: w * x / ((x * x).mean() + e).sqrt())),
        ("norm-axis", norm(lambda x, w, e: w * x / (mean(x * x, 1) + e).sqrt())),
        ("size-multiplied", norm(lambda x, w, e: w * x / (mean(x * x) + e).rsqrt())),
        ("part-missing", nn.Identity),
    ],
)
def test_each_norm_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_rms_norm, answer)


def gated(hidden, residual=0):
    class Gated(SwiGLU):
        def forward(self, x):
            return self.down(hidden(self.gate(x), self.up(x))) + residual * x

    return Gated


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, SwiGLU),
        (None, gated(lambda gate, up: up * gate / (1 + torch.exp(-gate)))),
        ("activation-missing", gated(lambda gate, up: gate * up)),
        ("sigmoid-alone", gated(lambda gate, up: gate.sigmoid() * up)),
        ("other-activation", gated(lambda gate, up: gate.relu() * up)),
        ("other-activation", gated(lambda gate, up: gelu(gate) * up)),
        ("gate-and-up-swapped", gated(lambda gate, up: gate * silu(up))),
        ("activation-misplaced", gated(lambda gate, up: silu(gate * up))),
        ("activation-misplaced", gated(lambda gate, up: silu(gate) * silu(up))),
        ("branches-added", gated(lambda gate, up: silu(gate) + up)),
        ("branch-unused", gated(lambda gate, up: silu(gate))),
        ("branch-unused", gated(lambda gate, up: silu(gate) * gate)),
        ("residual-inside", gated(lambda gate, up: silu(gate) * up, residual=1)),
        ("part-missing", feed_forward),
    ],
)
def test_each_gated_network_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_swiglu, answer)
