"""The check for exact attention that reads the keys one tile at a time."""

import math

import torch
from torch import Tensor

from lessons_lib.checks.cases import Function, Quirks, judge, mismatch
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings, Passed
from lessons_lib.checks.peak import peak_bytes
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import close, run_check, wrong_shape

MISTAKES = (
    *("total-not-rescaled", "mix-not-rescaled", "rescale-reversed", "maximum-per-tile"),
    *("softmax-per-tile/mean", "softmax-per-tile/sum", "never-divided", "last-tile-lost"),
    *("earlier-tiles-lost", "scale/missing", "scale/d_k"),
)
# batch, heads, queries, keys, d_k, tile
_SIZES = ((1, 1, 1, 3, 2, 2), (2, 3, 5, 11, 4, 4), (2, 2, 2, 6, 2, 2), (1, 2, 3, 5, 4, 1))
_HUGE_SCORES = ([1000, 1001, 1002, 1000], [-1000, -1001, -1002, -999], [1000, 999, -1000, -999])


def check_tiled_attention(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(query, key, value, tile)` returns the output of attention without a mask.

    The tensors are (batch, heads, positions, d_k). It may hold the scores of `tile` keys at a time.
    """
    return run_check("tiles", "tiled-attention", _probe(fn), lang=lang)


def _probe(fn: Function) -> Findings:
    cases = [(_column([1]), _column([0, 1, 2, 3]), _column([10, 20, 30, 40]), 2)]
    for batch, heads, queries, keys, d_k, tile in _SIZES:
        key, value = torch.randn(2, batch, heads, keys, d_k)
        cases.append((torch.randn(batch, heads, queries, d_k), key, value, tile))
    for case in cases:
        if fault := wrong_shape(call(fn, *case), case[0].shape):
            yield fault
            return
    short = (*cases[0][:3], 8)  # fewer keys than one tile
    findings = list(judge("tiled-attention", fn, _attend, cases, MISTAKES))
    if any(isinstance(finding, Failed) for finding in findings):
        yield from findings
    elif not close(got := call(fn, *short), _attend((), *short)):
        yield mismatch("last-tile-lost", short, got, _attend((), *short))
    else:
        yield from findings
        yield from _probe_huge_scores(fn)
        yield from _probe_memory(fn)


def _column(numbers: list[int]) -> Tensor:
    return torch.tensor(numbers).float().view(1, 1, -1, 1)


def _probe_huge_scores(fn: Function) -> Findings:
    for scores in _HUGE_SCORES:
        case = _column([1]), _column(scores), _column([10, 20, 30, 40]), 2
        got, expected = call(fn, *case), _attend((), *case)
        if not close(got, expected, tolerance=1e-3):
            yield Failed("overflow", scores=scores, got=got.item(), expected=expected.item())
            return
    yield Passed("huge-scores")


def _probe_memory(fn: Function) -> Findings:
    queries, keys, tile = 16, 400, 16
    key, value = torch.randn(2, 1, 1, keys, 2)
    held = call(peak_bytes, fn, torch.randn(1, 1, queries, 2), key, value, tile)
    if held >= (whole := queries * keys * key.element_size()):
        yield Failed("all-scores-held", keys=keys, tile=tile, held=held, whole=whole)
    else:
        yield Passed("memory")


def _attend(quirks: Quirks, query: Tensor, key: Tensor, value: Tensor, tile: int) -> Tensor:
    power = 0 if "scale/missing" in quirks else 1 if "scale/d_k" in quirks else 0.5
    scores = query @ key.mT / query.size(-1) ** power
    tiles = list(zip(scores.split(tile, dim=-1), value.split(tile, dim=-2), strict=True))
    if "last-tile-lost" in quirks and key.size(-2) % tile:
        tiles.pop()
    if "earlier-tiles-lost" in quirks:
        tiles = tiles[-1:]
    if "softmax-per-tile/mean" in quirks or "softmax-per-tile/sum" in quirks:
        outputs = torch.stack([part.softmax(dim=-1) @ values for part, values in tiles])
        return outputs.sum(dim=0) if "softmax-per-tile/sum" in quirks else outputs.mean(dim=0)
    largest, total, mix = torch.tensor(-math.inf), torch.tensor(0.0), torch.tensor(0.0)
    for part, values in tiles:
        old, own = largest, part.amax(dim=-1, keepdim=True)
        largest = old.maximum(own)
        factor = (old - largest).exp()
        if "rescale-reversed" in quirks:
            factor = (1 / factor).nan_to_num(posinf=0)
        if "maximum-per-tile" in quirks:
            largest, factor = own, torch.ones_like(own)
        raised = (part - largest).exp()
        total = total * (1 if "total-not-rescaled" in quirks else factor) + raised.sum(-1, True)
        mix = mix * (1 if "mix-not-rescaled" in quirks else factor) + raised @ values
    return mix if "never-divided" in quirks else mix / total
