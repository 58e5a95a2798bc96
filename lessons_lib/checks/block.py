"""The checks of RMSNorm and SwiGLU."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, relu, silu

from lessons_lib.checks.cases import Function, Quirks, judge
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check, wrong_shape

NORM_MISTAKES = (
    *("mean-subtracted", "spread-for-size", "spread-for-size/unbiased", "squares-summed"),
    *("root-missing", "not-squared", "eps-outside", "eps-ignored", "weight-ignored"),
    *("norm-axis", "norm-axis/batch", "norm-axis/length", "size-multiplied"),
)
_ACTIVATIONS: dict[str, Function] = {
    "activation-missing": nn.Identity(),
    "sigmoid-alone": torch.sigmoid,
    "other-activation": relu,
    "other-activation/gelu": gelu,
}
GATE_MISTAKES = (
    *_ACTIVATIONS,
    *("gate-and-up-swapped", "activation-misplaced", "activation-misplaced/both"),
    *("branches-added", "branch-unused", "branch-unused/twice", "residual-inside"),
)


def check_rms_norm(factory: Function, *, lang: str | None = None) -> Report:
    """`factory(size, eps)` is a module with a parameter `weight`. It norms the last axis."""
    return run_check("block", "rms-norm", _probe_norm(factory), lang=lang)


def check_swiglu(factory: Function, *, lang: str | None = None) -> Report:
    """`factory(d_model, d_ff)` is a module with the linear layers `gate`, `up` and `down`."""
    return run_check("block", "swiglu", _probe_gate(factory), lang=lang)


def _probe_norm(factory: Function) -> Findings:
    def run(x: Tensor, weight: Tensor, eps: float) -> Tensor:
        norm = factory(len(weight), eps)
        norm.weight.detach().copy_(weight)
        return norm(x)

    if not isinstance(getattr(call(factory, 2, 1e-5), "weight", None), nn.Parameter):
        yield Failed("part-missing", part="weight", kind="nn.Parameter")
        return
    tiny = torch.tensor([[[1.0, 7.0]]]), torch.tensor([1.0, 2.0]), 1e-5
    cases = [tiny, (*tiny[:2], 11.0), (2 + 3 * torch.randn(2, 3, 6), torch.randn(6), 0.5)]
    if fault := wrong_shape(call(run, *tiny), tiny[0].shape):
        yield fault
    else:
        heads = 2 + 3 * torch.randn(2, 3, 4, 6), torch.randn(6), 0.5
        yield from judge("rms-norm", run, _norm, [*cases, heads], NORM_MISTAKES)


def _norm(quirks: Quirks, x: Tensor, weight: Tensor, eps: float) -> Tensor:
    axes = {"norm-axis": None, "norm-axis/batch": 0, "norm-axis/length": 1}
    axis = next((axes[quirk] for quirk in quirks if quirk in axes), -1)
    if "mean-subtracted" in quirks:
        x = x - x.mean(dim=-1, keepdim=True)
    size = x.square().mean(dim=axis, keepdim=True)
    if "not-squared" in quirks:
        size = x.abs().mean(dim=axis, keepdim=True).square()
    if "spread-for-size" in quirks or "spread-for-size/unbiased" in quirks:
        size = x.var(dim=-1, keepdim=True, correction=int("spread-for-size" not in quirks))
    if "squares-summed" in quirks:
        size = size * x.size(-1)
    eps = 0 if "eps-ignored" in quirks else eps
    power = 1 if "root-missing" in quirks else 0.5
    size = size**power + eps if "eps-outside" in quirks else (size + eps) ** power
    x = x * size if "size-multiplied" in quirks else x / size
    return x if "weight-ignored" in quirks else x * weight


def _probe_gate(factory: Function) -> Findings:
    network = call(factory, 4, 6)
    for part in ("gate", "up", "down"):
        if not isinstance(getattr(network, part, None), nn.Linear):
            yield Failed("part-missing", part=part, kind="nn.Linear")
            return
    cases = [(torch.tensor([[[1.0, -2.0, 3.0, 0.5]]]),), (3 * torch.randn(2, 5, 4),)]
    if fault := wrong_shape(call(network, *cases[0]), (1, 1, 4)):
        yield fault
    else:
        imitate = partial(_gate, network.gate, network.up, network.down)
        yield from judge("swiglu", network, imitate, cases, GATE_MISTAKES)


def _gate(gate: Function, up: Function, down: Function, quirks: Quirks, x: Tensor) -> Tensor:
    act = next((_ACTIVATIONS[quirk] for quirk in quirks if quirk in _ACTIVATIONS), silu)
    a, b = (up(x), gate(x)) if "gate-and-up-swapped" in quirks else (gate(x), up(x))
    if "branch-unused" in quirks:
        b = torch.ones_like(b)
    if "branch-unused/twice" in quirks:
        b = a
    if "activation-misplaced/both" in quirks:
        b = act(b)
    hidden = act(a) + b if "branches-added" in quirks else act(a) * b
    if "activation-misplaced" in quirks:
        hidden = act(a * b)
    return down(hidden) + x * ("residual-inside" in quirks)
