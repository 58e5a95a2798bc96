"""The check for the cost of pointing at a place again (See, Liu and Manning, 2017)."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from lessons_lib.checks.cases import Function, Quirks, changed_input, judge
from lessons_lib.checks.findings import Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check

MISTAKES = (
    *("own-step-counted", "last-step-only", "later-steps-counted"),
    *("later-steps-counted/rolled", "coverage-axis", "coverage-axis/batch", "not-the-smaller"),
    *("not-the-smaller/product", "places-averaged", "steps-merged", "steps-merged/mean"),
)


def check_coverage(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(weights)` takes (batch, target, source), and returns each step's cost, (batch, target).

    A place costs the smaller of its weight now and the sum of its weights at all earlier steps.
    """
    return run_check("coverage", "coverage", _probe(fn), lang=lang)


def _probe(fn: Function) -> Findings:
    tiny = torch.tensor([[[0.9, 0.1], [0.2, 0.8], [0.7, 0.3]]])
    others = [(2 * torch.randn(*axes)).softmax(dim=-1) for axes in ((2, 4, 7), (5, 5, 5))]
    yield from judge("coverage", fn, _costs, [(weights,) for weights in (tiny, *others)], MISTAKES)
    yield from changed_input(fn, tiny)


def _costs(quirks: Quirks, weights: Tensor) -> Tensor:
    so_far, total = weights.cumsum(dim=1), weights.sum(dim=1, keepdim=True)
    wrong = {
        "own-step-counted": so_far,
        "last-step-only": pad(weights, (0, 0, 1, -1)),
        "later-steps-counted": total - weights,
        "later-steps-counted/rolled": so_far.roll(1, dims=1),
        "coverage-axis": weights.cumsum(dim=2) - weights,
        "coverage-axis/batch": weights.cumsum(dim=0) - weights,
    }
    coverage = next((wrong[quirk] for quirk in quirks if quirk in wrong), so_far - weights)
    combine = torch.maximum if "not-the-smaller" in quirks else torch.minimum
    places = (torch.mul if "not-the-smaller/product" in quirks else combine)(weights, coverage)
    costs = places.mean(dim=2) if "places-averaged" in quirks else places.sum(dim=2)
    if "steps-merged/mean" in quirks:
        return costs.mean(dim=1)
    return costs.sum(dim=1) if "steps-merged" in quirks else costs
