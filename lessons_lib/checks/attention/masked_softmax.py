"""`check_masked_softmax`: scores and a mask in, weights out."""

from collections.abc import Callable

import torch
from torch import Tensor

from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings, Passed
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import close, run_check, wrong_shape


def check_masked_softmax(function: Callable[..., object], *, lang: str | None = None) -> Report:
    """Check `function(scores, mask)`, which returns weights in the shape of the scores.

    The scores are (batch, heads, queries, keys), and the mask broadcasts to them: True may attend.
    A query with every key hidden must get weights of zero.
    """
    return run_check("attention", "masked-softmax", _probe(function), lang=lang)


def _probe(function: Callable[..., object]) -> Findings:
    scores = torch.randn(2, 3, 5, 4).round(decimals=1)
    scores[0, 0, 0] = torch.tensor([2.0, 1.0, 3.0, -1.0])
    # Each row shows two keys and hides two, so that an inverted mask leaves no row empty.
    mask = (torch.arange(4) - torch.arange(10).view(2, 1, 5, 1)) % 4 < 2
    cases = [(scores, layout) for layout in (mask, mask[:, :, :1], mask[0, 0])]
    # Hidden scores far above the rest show up a penalty that is too mild.
    cases.append((scores.masked_fill(~mask, 8.0), mask))
    for case in cases:
        if fault := _diagnose(function, *case):
            yield fault
            return
    # Far above 0 `exp` overflows, and far below it every weight rounds to 0.
    if not all(
        close(call(function, scores + x, mask), _softmax(scores, mask), 1e-3) for x in (200, -200)
    ):
        yield Failed("nan.overflow")
        return
    yield from map(Passed, ("hidden-weights", "broadcasting"))

    mask[0, 0, 0] = False
    row = call(function, scores, mask)[0, 0, 0]
    if not close(row, torch.zeros(4)):
        key = "hidden-row" if row.isfinite().all() else "nan.hidden-row"
        yield Failed(key, scores=scores[0, 0, 0], got=row)
    else:
        yield _diagnose(function, scores, mask) or Passed("hidden-row")


def _softmax(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.masked_fill(~mask, -torch.inf).softmax(dim=-1).nan_to_num()


def _diagnose(function: Callable[..., object], scores: Tensor, mask: Tensor) -> Failed | None:
    got, right = call(function, scores, mask), _softmax(scores, mask)
    if fault := wrong_shape(got, scores.shape):
        return fault
    if close(got, right):
        return None
    mask = mask.expand_as(scores)
    name = _name(got.float(), scores, mask)
    worst = 0 if not close(got[0, 0, 0], right[0, 0, 0]) else (got - right).norm(dim=-1).argmax()
    rows = {"scores": scores, "mask": mask, "got": got, "expected": right}
    return Failed(f"{name}.row", None, **{key: x.flatten(0, 2)[worst] for key, x in rows.items()})


def _name(got: Tensor, scores: Tensor, mask: Tensor) -> str:
    """The id of the mistake that gives these weights."""
    plain = scores.softmax(dim=-1)
    mistakes = [("mask-ignored", plain), ("mask-inverted", _softmax(scores, ~mask))]
    twice = _softmax(scores, mask)
    mistakes += [
        ("softmax-twice", x)
        for x in (twice.softmax(dim=-1), _softmax(twice, mask), _softmax(plain, mask))
    ]
    for side in (mask, ~mask):
        mistakes += [
            ("mask-added", (scores + side).softmax(dim=-1)),
            ("mask-added", (scores - side.float()).softmax(dim=-1)),
            ("mask-multiplied", (scores * side).softmax(dim=-1)),
            ("mask-multiplied", (scores * side).softmax(dim=-1) * side),
            ("mask-after-softmax", plain * side),
            *(("mask-after-softmax", plain.masked_fill(~side, x)) for x in (-1e9, -torch.inf)),
        ]
    for name, result in mistakes:
        if close(got, result):
            return name
    for dim in range(3):
        # Along the wrong axis a line may be wholly hidden, and so be left as zeros or NaN.
        totals = got.nan_to_num().sum(dim=dim)
        if totals.any() and close(totals, (totals != 0).float()):
            return "softmax-axis"
    return "unexplained" if got.isfinite().all() else "nan"
