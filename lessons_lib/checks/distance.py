"""The check for attention whose scores come from distance."""

import torch
from torch import Tensor

from lessons_lib.checks.cases import Function, Quirks, judge
from lessons_lib.checks.findings import Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check

MISTAKES = (
    *("far-keys-preferred", "distance-not-squared", "distance-not-squared/sum"),
    *("distance-averaged", "dot-product", "softmax-axis", "softmax-missing", "keys-averaged"),
)


def check_distance_attention(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(query, key, value)` takes (queries, d_k), (keys, d_k) and (keys, d_k).

    A score is minus the squared distance from the query to the key. Returns (queries, d_k).
    """
    return run_check("distance", "distance", _probe(fn), lang=lang)


def _probe(fn: Function) -> Findings:
    tiny = torch.tensor([[1.0, 0.0]]), torch.tensor([[1.0, 0.0], [3.0, 0.0]]), torch.eye(2)
    others = [(torch.randn(n, 4) / 2, torch.randn(5, 4) / 2, torch.randn(5, 4)) for n in (3, 5)]
    yield from judge("distance", fn, _attend, [tiny, *others], MISTAKES)


def _attend(quirks: Quirks, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    gaps = query[:, None] - key  # (queries, keys, d_k)
    distances = gaps.square().sum(dim=-1)
    if "distance-not-squared" in quirks:
        distances = distances.sqrt()
    if "distance-not-squared/sum" in quirks:
        distances = gaps.abs().sum(dim=-1)
    if "distance-averaged" in quirks:
        distances = distances / query.size(-1)
    scores = distances if "far-keys-preferred" in quirks else -distances
    if "dot-product" in quirks:
        scores = query @ key.T
    if "softmax-missing" not in quirks:
        scores = scores.softmax(dim=0 if "softmax-axis" in quirks else 1)
    return scores @ (key if "keys-averaged" in quirks else value)
