"""The check for storing vectors in one byte a number."""

import torch
from torch import Tensor

from lessons_lib.checks.cases import Function, Quirks, judge
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check, wrong_shape

SCALE_MISTAKES = (
    *("one-scale", "scale-axis", "sign-ignored", "sign-ignored/after", "scale-inverted"),
    *("steps/1", "steps/128", "steps/255"),
)
ROUNDING_MISTAKES = ("not-rounded/cut", "not-rounded/down", "sign-lost")


def check_quantize(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(x)` takes (..., d_k), and returns int8 numbers of that shape, and scales of (..., 1).

    A vector's number that is farthest from zero becomes ±127, and the rest are rounded to match.
    """
    return run_check("quantizing", "quantize", _probe(fn), lang=lang)


def _probe(fn: Function) -> Findings:
    tiny = torch.tensor([[127.0, 2.7], [-254.0, 9.4]])
    cases = [(tiny,), (30 * torch.randn(4, 4),), (30 * torch.randn(2, 2, 3, 3),)]
    got = call(fn, tiny)
    if not (isinstance(got, tuple | list) and [type(part) for part in got] == [Tensor, Tensor]):
        yield Failed("not-two-tensors", got=type(got).__name__)
    elif got[0].dtype != torch.int8:
        yield Failed("not-int8", dtype=got[0].dtype)
    elif got[1].numel() == 1:
        yield Failed("one-scale", given=tiny, got=got[1], expected=_scales((), tiny))
    elif fault := wrong_shape(got[0], (2, 2)) or wrong_shape(got[1].view(-1), (2,)):
        yield fault
    elif got[1].dim() < 2:
        yield Failed("axis-dropped", got=tuple(got[1].shape), expected=(2, 1))
    else:
        findings = list(judge("scales", lambda x: fn(x)[1], _scales, cases, SCALE_MISTAKES))
        yield from findings
        if not any(isinstance(finding, Failed) for finding in findings):
            yield from judge("numbers", lambda x: fn(x)[0], _numbers, cases, ROUNDING_MISTAKES)


def _scales(quirks: Quirks, x: Tensor) -> Tensor:
    sizes = x if "sign-ignored" in quirks or "sign-ignored/after" in quirks else x.abs()
    largest = sizes.amax(dim=-2 if "scale-axis" in quirks else -1, keepdim=True)
    if "sign-ignored/after" in quirks:
        largest = largest.abs()
    if "one-scale" in quirks:
        largest = largest.max().expand_as(largest)
    steps = next((int(quirk[6:]) for quirk in quirks if quirk.startswith("steps/")), 127)
    return steps / largest if "scale-inverted" in quirks else largest / steps


def _numbers(quirks: Quirks, x: Tensor) -> Tensor:
    exact = x / _scales((), x)
    exact = exact.abs() if "sign-lost" in quirks else exact
    if "not-rounded/cut" in quirks:
        return exact.long()
    return (exact.floor() if "not-rounded/down" in quirks else exact.round()).long()
