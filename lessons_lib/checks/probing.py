"""Checks for lessons 09 and 12: the tools with which a student looks inside a model."""

import torch
from torch import Tensor
from torch.nn.functional import layer_norm

from lessons_lib.checks.cases import Function, Quirks, changed_input, judge
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings, Passed, Picture
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import close, run_check, wrong_shape


def check_pointing(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(weights, truth)` is, for each head, the share of fact steps whose peak is a true place.

    `weights` is (heads, target, source). `truth` is (target, source), and all False on a step that
    writes no fact.
    """
    return run_check("probing", "pointing", _probe_pointing(fn), lang=lang)


def _probe_pointing(fn: Function) -> Findings:
    weights = torch.tensor([[[0.7, 0.3], [0.6, 0.4], [0.9, 0.1]], [[0.8, 0.2]] + [[0.1, 0.9]] * 2])
    cases = [(weights, torch.tensor([[True, False], [False, True], [False, False]]))]
    for heads, target, source in ((3, 9, 5), (4, 6, 6)):
        truth = (torch.rand(target, source) < 0.4) & (torch.arange(target) % 3 > 0)[:, None]
        cases.append((torch.randn(heads, target, source).softmax(dim=-1), truth))
    mistakes = ("all-steps-counted", "weight-summed", "first-place-only", "places-counted")
    yield from judge("pointing", fn, _pointing, cases, (*mistakes, "heads-averaged", "percent"))


def _pointing(quirks: Quirks, weights: Tensor, truth: Tensor) -> Tensor:
    steps = truth.sum() if "places-counted" in quirks else truth.any(dim=-1).sum()
    if "first-place-only" in quirks:
        truth = truth & (truth.cumsum(dim=-1) == 1)
    peaks = weights == weights.amax(dim=-1, keepdim=True)
    hits = ((weights if "weight-summed" in quirks else peaks) * truth).sum(dim=(1, 2))
    shares = hits / (len(truth) if "all-steps-counted" in quirks else steps)
    shares = shares * (100 if "percent" in quirks else 1)
    return shares.mean() if "heads-averaged" in quirks else shares


def check_head_ablation(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(mixed, head)` returns a copy of (batch, heads, queries, d_k) with that head at zero."""
    return run_check("probing", "head-ablation", _probe_ablation(fn), lang=lang)


def _probe_ablation(fn: Function) -> Findings:
    tiny = torch.arange(1.0, 17).view(2, 2, 2, 2)
    cases = [(tiny, 1), (tiny, 0), (torch.randn(3, 4, 5, 6), 2)]
    mistakes = ("wrong-axis/0", "wrong-axis/2", "wrong-axis/3", "others-zeroed", "nothing-zeroed")
    yield from judge("head-ablation", fn, _ablation, cases, mistakes)
    yield from changed_input(fn, *cases[0])


def _ablation(quirks: Quirks, mixed: Tensor, head: int) -> Tensor:
    axis = next((int(quirk[-1]) for quirk in quirks if quirk.startswith("wrong-axis")), 1)
    zeroed = mixed.index_fill(axis, torch.tensor(head), 0.0)
    if "nothing-zeroed" in quirks:
        return mixed
    return mixed - zeroed if "others-zeroed" in quirks else zeroed


def check_influence_probe(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(function, x)` returns a (length, length) grid: does output row depend on input column?

    `x` is (1, length, d_model). The grid may hold booleans, or sizes that are 0 for no influence.
    """
    return run_check("probing", "influence-probe", _probe_influence(fn), lang=lang)


def _probe_influence(fn: Function) -> Findings:
    for rows in (
        [[1, 0, 0], [1, 1, 0], [1, 1, 1]],
        [[1, 0, 0, 1], [1, 1, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0]],
    ):
        if faults := list(_influence_faults(fn, torch.tensor(rows).bool())):
            yield from faults
            return
    yield Passed("influence-probe")


def _influence_faults(fn: Function, wiring: Tensor) -> Findings:
    x, gains = torch.randn(1, len(wiring), 8), torch.linspace(1, 2, 8)
    inputs: list[Tensor] = []

    def normed(x: Tensor) -> Tensor:
        return layer_norm(x, x.shape[-1:])

    def function(x: Tensor) -> Tensor:
        inputs.extend(x.detach().clone())
        return wiring.to(x) @ (normed(x) * gains)

    def centred(x: Tensor) -> Tensor:
        output = function(x)
        return output - output.mean(dim=-1, keepdim=True)  # as a model's last norm leaves it

    got = call(fn, function, x)
    got = torch.as_tensor(got) if hasattr(got, "__len__") else got
    if fault := wrong_shape(got, wiring.shape):
        yield fault
        return
    seen, nudged = got.double().abs() > 1e-6, [one for one in inputs if not one.equal(x[0])]
    picture = Picture.of(seen, wiring)
    if nudged and all(close(normed(one), normed(x[0]), 2e-5) for one in nudged):
        yield Failed("nudge-undone")
    elif seen.equal(wiring.T):
        yield Failed("grid-transposed", picture)
    elif not seen.equal(wiring):
        piled_up = seen.equal(wiring.cumsum(dim=1) > 0)
        yield Failed("nudges-pile-up" if piled_up else "unexplained.grid", picture)
    elif _size(call(fn, centred, x)) < _size(got) / 100:
        yield Failed("changes-cancel")
    yield from changed_input(lambda x: fn(function, x), x)


def _size(grid: object) -> float:
    return torch.as_tensor(grid).double().abs().sum().item()
