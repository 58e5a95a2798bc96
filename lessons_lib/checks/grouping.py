"""The check for attention in which several heads of queries share one of keys and values."""

import math

import torch
from torch import Tensor

from lessons_lib.checks.cases import Case, Function, Quirks, judge
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check, wrong_shape

MISTAKES = (
    *("heads-tiled", "heads-unpaired/keys", "heads-unpaired/values", "first-head-only"),
    *("heads-averaged", "scale/missing", "scale/d_k", "softmax-axis", "mask-ignored"),
    *("mask-inverted", "mask-added", "mask-multiplied", "mask-after-softmax"),
)
# batch, heads, kv_heads, queries, keys, d_k
_SIZES = ((1, 4, 2, 1, 3, 2), (2, 6, 2, 3, 5, 4), (2, 3, 1, 2, 4, 6), (3, 3, 3, 3, 3, 3))


def check_grouped_attention(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(query, key, value, mask)` returns (batch, heads, queries, d_k), the query's shape.

    The key and value are (batch, kv_heads, keys, d_k), and each of their heads serves a run of
    query heads: 0 0 1 1. The mask is (batch, 1, queries, keys), and True means may attend.
    """
    return run_check("grouping", "grouped-attention", _probe(fn), lang=lang)


def _probe(fn: Function) -> Findings:
    key, value = torch.tensor([[1.0, 2.0, 2.0, 1.0], [10.0, 11.0, 20.0, 21.0]]).view(2, 1, 2, 2, 1)
    tiny = torch.ones(1, 4, 1, 1), key, value, torch.tensor([[[[True, False]]]])
    cases = [tiny, *(_random_case(*sizes) for sizes in _SIZES)]
    for case in cases:
        if fault := wrong_shape(call(fn, *case), case[0].shape):
            yield fault
            return
    yield from judge("grouped-attention", fn, _attend, cases, MISTAKES)


def _random_case(batch: int, heads: int, kv_heads: int, queries: int, keys: int, d_k: int) -> Case:
    key, value = torch.randn(2, batch, kv_heads, keys, d_k)
    mask = torch.rand(batch, 1, queries, keys).argsort(dim=-1) > 0  # each row hides one key
    return torch.randn(batch, heads, queries, d_k), key, value, mask


def _attend(quirks: Quirks, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    key = _share(quirks, key, query.size(1), tiled="heads-unpaired/keys" in quirks)
    value = _share(quirks, value, query.size(1), tiled="heads-unpaired/values" in quirks)
    power = 0 if "scale/missing" in quirks else 1 if "scale/d_k" in quirks else 0.5
    scores = query @ key.mT / query.size(-1) ** power
    mask = ~mask if "mask-inverted" in quirks else mask
    if "mask-added" in quirks:
        scores = scores + mask
    elif "mask-multiplied" in quirks:
        scores = scores * mask
    elif "mask-ignored" not in quirks and "mask-after-softmax" not in quirks:
        scores = scores.masked_fill(~mask, -math.inf)
    weights = scores.softmax(dim=-2 if "softmax-axis" in quirks else -1).nan_to_num()
    return (weights * mask if "mask-after-softmax" in quirks else weights) @ value


def _share(quirks: Quirks, x: Tensor, n_heads: int, *, tiled: bool) -> Tensor:
    """One head of `x` for each head of queries."""
    if "first-head-only" in quirks:
        return x[:, :1]
    if "heads-averaged" in quirks:
        return x.mean(dim=1, keepdim=True)
    heads = torch.arange(n_heads) % x.size(1)
    return x[:, heads if tiled or "heads-tiled" in quirks else heads.sort().values]
