"""The check for attention rollout (Abnar and Zuidema, 2020)."""

from functools import reduce

import torch
from torch import Tensor

from lessons_lib.checks.cases import Function, Quirks, changed_input, judge
from lessons_lib.checks.findings import Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check

MISTAKES = (
    *("layers-reversed", "residual-missing", "residual-once", "not-halved", "heads-summed"),
    *("cell-by-cell", "layers-averaged", "one-layer", "one-layer/first", "transposed"),
)


def check_rollout(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(weights)` takes (layers, heads, length, length), and returns (outputs, inputs).

    A layer keeps half of each position, and takes the other half by the mean of its heads.
    """
    return run_check("rollout", "rollout", _probe(fn), lang=lang)


def _probe(fn: Function) -> Findings:
    tiny = torch.tensor([[[[1.0, 0.0], [1.0, 0.0]]], [[[0.0, 1.0], [0.0, 1.0]]]])
    others = [(3 * torch.randn(*axes)).softmax(dim=-1) for axes in ((3, 2, 4, 4), (3, 3, 3, 3))]
    yield from judge("rollout", fn, _roll, [(weights,) for weights in (tiny, *others)], MISTAKES)
    yield from changed_input(fn, tiny)


def _roll(quirks: Quirks, weights: Tensor) -> Tensor:
    def with_residual(maps: Tensor) -> Tensor:
        return (maps + torch.eye(maps.size(-1))) / (1 if "not-halved" in quirks else 2)

    maps = weights.sum(dim=1) if "heads-summed" in quirks else weights.mean(dim=1)
    if not {"residual-missing", "residual-once"} & set(quirks):
        maps = with_residual(maps)
    if "layers-averaged" in quirks:
        maps = maps.mean(dim=0, keepdim=True)
    if "one-layer" in quirks:
        maps = maps[-1:]
    if "one-layer/first" in quirks:
        maps = maps[:1]
    ordered = maps if "layers-reversed" in quirks else maps.flip(0)
    rolled = reduce(torch.mul if "cell-by-cell" in quirks else torch.matmul, ordered.unbind())
    if "residual-once" in quirks:
        rolled = with_residual(rolled)
    return rolled.T if "transposed" in quirks else rolled
