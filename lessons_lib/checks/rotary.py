"""The checks of rotary positions: the turn itself, its use with a cache, and a cut in the cache."""

import torch
from torch import Tensor

from lessons_lib.checks.cases import Function, Quirks, changed_input, judge
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check, wrong_shape
from lessons_lib.model import rotary_angles, rotate

TURN_MISTAKES = (
    *("rope-neighbours", "rope-layouts-mixed", "rope-layouts-mixed/pairs", "rope-order-lost"),
    *("rope-backwards", "rope-sign", "rope-sign/minus", "rope-sine-cosine-swapped"),
    *("rope-overwritten", "rope-axis"),
)
STEP_MISTAKES = (
    *("rope-query-only", "rope-key-only", "rope-values-rotated", "rope-cache-rotated-again"),
    *("rope-position", "rope-position/before", "rope-position/after", "own-key-missing", "scale"),
)
CUT_MISTAKES = (
    *("rope-gap-left", "rope-turned-forward", "rope-cache-rotated-again", "rope-start-turned"),
    *("rope-turned-by-start", "rope-cache-rotated-again/back"),
)


def check_rotate(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(x, angles)` turns number i of x's first half with number i of its second, by angle i.

    `x` is (batch, heads, length, d_k), and `angles` broadcasts to half of it.
    """
    return run_check("rotary", "rotate", _probe_turn(fn), lang=lang)


def check_rotary_step(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(query, key, value, old_keys, old_values)` is attention for one new token.

    All are (batch, heads, length, d_k). The old keys are rotated already, for positions from 0.
    """
    return run_check("rotary", "rotary-step", _probe_step(fn), lang=lang)


def check_cut_keys(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(keys, start, count)` removes `count` rotated keys, and moves the later ones up."""
    return run_check("rotary", "cut-keys", _probe_cut(fn), lang=lang)


def _probe_turn(fn: Function) -> Findings:
    tiny = torch.tensor([[[[1.0, 2.0, 3.0, 4.0]]]]), torch.tensor([[1.0, 0.5]])
    # With as many heads as tokens, angles along the wrong axis raise no error, and can be named.
    square = torch.randn(2, 3, 3, 6), 3 * torch.randn(3, 3)
    by_row = torch.randn(2, 3, 5, 8), 3 * torch.randn(2, 1, 5, 4)
    if fault := wrong_shape(call(fn, *tiny), tiny[0].shape):
        yield fault
        return
    findings = list(judge("rotate", fn, _turn, [tiny, square], TURN_MISTAKES))
    if any(isinstance(finding, Failed) for finding in findings):
        yield from findings
    else:
        yield from judge("rotate", fn, _turn, [by_row], ())
        yield from changed_input(fn, *tiny)


def _turn(quirks: Quirks, x: Tensor, angles: Tensor) -> Tensor:
    places = torch.arange(x.size(-1))
    first, second = places.chunk(2)
    if "rope-neighbours" in quirks or "rope-layouts-mixed/pairs" in quirks:
        first, second = places[0::2], places[1::2]
    if "rope-axis" in quirks:
        angles = angles[:, None]
    each = torch.cat([angles, angles], dim=-1)  # one for each number
    if "rope-neighbours" in quirks or "rope-layouts-mixed" in quirks:
        each = angles.repeat_interleave(2, dim=-1)
    cos, sin = each.cos(), each.sin() * (-1 if "rope-backwards" in quirks else 1)
    if "rope-sine-cosine-swapped" in quirks:
        cos, sin = sin, cos
    a, b, turned = x[..., first], x[..., second], x.clone()
    turned[..., first] = a * cos[..., first] + b * sin[..., first] * (
        1 if "rope-sign" in quirks else -1
    )
    a = turned[..., first] if "rope-overwritten" in quirks else a
    a = -a if "rope-sign/minus" in quirks else a
    turned[..., second] = a * sin[..., second] + b * cos[..., second]
    if "rope-order-lost" in quirks:
        return torch.stack(turned.chunk(2, dim=-1), dim=-1).flatten(-2)
    return turned


def _at(x: Tensor, positions: Tensor | int) -> Tensor:
    return rotate(x, rotary_angles(torch.as_tensor(positions), x.size(-1)))


def _probe_step(fn: Function) -> Findings:
    cases = [
        tuple(torch.randn(batch, heads, length, d_k) for length in (1, 1, 1, old, old))
        for batch, heads, old, d_k in [(1, 1, 2, 2), (2, 3, 5, 8), (1, 2, 4, 6)]
    ]
    if fault := wrong_shape(call(fn, *cases[0]), cases[0][0].shape):
        yield fault
    else:
        yield from judge("rotary-step", fn, _step, cases, STEP_MISTAKES)


def _step(quirks: Quirks, q: Tensor, k: Tensor, v: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    old = keys.size(2)
    here = old + ("rope-position/after" in quirks) - ("rope-position/before" in quirks)
    here = 0 if "rope-position" in quirks else here
    q = q if "rope-key-only" in quirks else _at(q, here)
    k = k if "rope-query-only" in quirks else _at(k, here)
    v = _at(v, here) if "rope-values-rotated" in quirks else v
    if "rope-cache-rotated-again" in quirks:
        keys = _at(keys, torch.arange(old))
    if "own-key-missing" not in quirks:
        keys, values = torch.cat([keys, k], dim=2), torch.cat([values, v], dim=2)
    scale = 1 if "scale" in quirks else q.size(-1) ** -0.5
    return (q @ keys.mT * scale).softmax(dim=-1) @ values


def _probe_cut(fn: Function) -> Findings:
    tiny = _at(torch.tensor([1.0, 0.0]).expand(1, 1, 4, 2), torch.arange(4)), 1, 2
    cases = [tiny, (torch.randn(2, 3, 9, 8), 2, 3), (torch.randn(1, 2, 5, 4), 0, 1)]
    if fault := wrong_shape(call(fn, *tiny), (1, 1, 2, 2)):
        yield fault
    else:
        yield from judge("cut-keys", fn, _cut, cases, CUT_MISTAKES)
        yield from changed_input(fn, *tiny)


def _cut(quirks: Quirks, keys: Tensor, start: int, count: int) -> Tensor:
    kept = torch.cat([keys[:, :, :start], keys[:, :, start + count :]], dim=2)
    places = torch.arange(kept.size(2))
    turn = torch.tensor(-start if "rope-turned-by-start" in quirks else -count)
    if "rope-cache-rotated-again" in quirks:
        turn = places
    if "rope-cache-rotated-again/back" in quirks:
        turn = -(places + count)
    if "rope-turned-forward" in quirks:
        turn = -turn
    moved = ((places >= start) | ("rope-start-turned" in quirks)) & ("rope-gap-left" not in quirks)
    return _at(kept, turn * moved)
