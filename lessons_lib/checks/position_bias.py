"""The check for positions that are added to the attention scores."""

import torch
from torch import Tensor

from lessons_lib.checks.cases import Function, Quirks, judge
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check, wrong_shape

MISTAKES = (
    *("far-keys-preferred", "distance-signed", "distance-signed/reversed", "distance-squared"),
    *("queries-from-zero", "query-offset/late", "query-offset/early"),
    *("slopes-ignored", "slopes-ignored/first", "slopes-divide"),
)


def check_position_bias(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(slopes, n_queries, n_keys)` returns (heads, queries, keys): −slope × distance.

    The queries stand at the last `n_queries` of the keys' positions.
    """
    return run_check("position_bias", "position-bias", _probe(fn), lang=lang)


def _probe(fn: Function) -> Findings:
    slopes = torch.tensor([0.5, 2.0, 0.25])
    if fault := wrong_shape(call(fn, slopes, 2, 5), (3, 2, 5)):
        yield fault
        return
    cases = [(slopes[:1], 1, 3), (slopes[:2], 2, 2), (slopes, 3, 3), (slopes, 2, 5)]
    yield from judge("position-bias", fn, _bias, cases, MISTAKES)


def _bias(quirks: Quirks, slopes: Tensor, n_queries: int, n_keys: int) -> Tensor:
    first = 0 if "queries-from-zero" in quirks else n_keys - n_queries
    first += ("query-offset/late" in quirks) - ("query-offset/early" in quirks)
    gaps = (first + torch.arange(n_queries))[:, None] - torch.arange(n_keys)  # (queries, keys)
    distances = gaps.abs()
    if "distance-signed" in quirks:
        distances = gaps
    if "distance-signed/reversed" in quirks:
        distances = -gaps
    if "distance-squared" in quirks:
        distances = gaps.square()
    if "slopes-ignored" in quirks:
        slopes = torch.ones_like(slopes)
    if "slopes-ignored/first" in quirks:
        slopes = slopes[:1].expand_as(slopes)
    if "slopes-divide" in quirks:
        slopes = 1 / slopes
    return (1 if "far-keys-preferred" in quirks else -1) * slopes[:, None, None] * distances
