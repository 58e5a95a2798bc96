"""Measure what the scores are divided by, wherever between projection and softmax that happens.

Projections of ±1 show what is done to queries and keys before their product. A product of known
numbers shows what is done after it. Rotation keeps lengths, and a bias cancels between two runs.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from lessons_lib.checks.attention.observed import Attention, Edit, Run, Step, observe, projecting
from lessons_lib.checks.findings import Failed, Finding, Findings, Note, Passed, Unchecked

_LEAD = 0.25  # so small that a soft cap on the scores does not bend it


def wrong_divisor(divisor: float, *, d_k: int, layer: str = "") -> Failed:
    """The fault for scores that are divided by `divisor`."""
    variant = "scale.missing" if _near(divisor, 1) else "scale"
    weight, expected = torch.tensor([2 / divisor, 2 / math.sqrt(d_k)]).sigmoid()
    shown = {"dot": 2.0, "weight": weight, "expected": expected}
    return Failed(variant, None, divisor=divisor, d_k=d_k, layer=layer, **shown)


def judge_scale(run: Run, model: nn.Module | None = None) -> Findings:
    """One finding for each attention that `run()` runs, with its module's name as `layer`.

    Some query must see two keys or more. The keys of the findings are in messages/attention.toml.
    """
    found = observe(run, model)
    sized = [observe(run, model, projecting(found, _signs(size))) for size in (1, 2, 3)]
    for attention, slope, *runs in zip(found, slopes(run, model, found), *sized, strict=True):
        yield _judge(attention, slope, runs)


def slopes(run: Run, model: nn.Module | None, found: Sequence[Attention]) -> list[float | None]:
    """What multiplies each product on its way into a softmax. None if no one number does."""
    if not any(attention.products for attention in found):
        return [attention.scale for attention in found]
    fixed = projecting(found, _signs(1))
    level, raised = (observe(run, model, fixed | scoring(found, lead)) for lead in (0, _LEAD))
    return [a.scale or _slope(a.weights, b.weights) for a, b in zip(level, raised, strict=True)]


def scoring(found: Sequence[Attention], lead: float) -> dict[Step, Edit]:
    """The edits that make each dot product 0 or `lead`, at random."""
    return {a.products[0]: lambda x: lead * _coins(x) for a in found if a.products}


def _coins(like: Tensor) -> Tensor:
    return torch.randint(2, like.shape, generator=torch.Generator().manual_seed(0)).to(like)


def _signs(size: float) -> Edit:
    return lambda x: size * (2 * _coins(x) - 1)


def _slope(level: Tensor, raised: Tensor) -> float | None:
    """In each row, a softmax raises the logarithms of the leading keys by one amount."""
    rise, seen = (raised.double() / level.double()).log(), level > 1e-12
    spread = rise.where(seen, -torch.inf).amax(-1) - rise.where(seen, torch.inf).amin(-1)
    spread = spread[spread > 2e-5]  # in the other rows, all keys lead or none does
    if not len(spread) or not spread.max() < 1.05 * spread.min():
        return None
    return float(spread.median()) / _LEAD


def _near(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=0.03)


def _size(x: Tensor) -> float:
    """The root mean square, without what a ReLU has cut off."""
    return float(x[x != 0].float().square().mean().sqrt().nan_to_num())


def _gain(one: Tensor, two: Tensor, three: Tensor) -> tuple[float, bool]:
    """From what projections of size 1, 2 and 3 became: their factor, and whether a norm set it."""
    if (three - one).norm() < 0.02 * one.norm():
        return _size(one), True
    straight = (three - 2 * two + one).norm() < 0.02 * (two - one).norm()
    return _size(two - one) if straight else math.nan, False


def _judge(attention: Attention, slope: float | None, runs: Sequence[Attention]) -> Finding:
    layer, d_k, root = attention.name, attention.d_k, math.sqrt(attention.d_k)
    if attention.softmaxes > 1:
        return Failed("softmax-twice", layer=layer)
    if attention.query is None or attention.key is None:
        return Passed("scale", layer=layer)  # nn.MultiheadAttention sees to it
    (query, query_normed), (key, key_normed) = (
        _gain(*(getattr(one, role) for one in runs)) for role in ("query", "key")
    )
    if key_normed and not (_near(key, 1) or _near(key, root**-0.5)):
        return Note("temperature", layer=layer)  # cosines, or gains that have been learned
    if _near(query, key) and 1 < key < 1.45:
        query = key = 1  # lengthened alike on purpose, as YaRN does for long texts
    if not slope or not query * key > 0:
        return Unchecked("scale", layer=layer)
    divisor = 1 / (query * key * slope)
    if _near(divisor, root):
        return Passed("scale", layer=layer)
    if query_normed or key_normed:  # its scale is often tuned, so only the usual slips count
        heads = (divisor / root) ** 2
        slip = any(_near(divisor, wrong) for wrong in (1, d_k, 1 / root))
        if not slip and not (heads > 1.5 and abs(heads - round(heads)) < 0.01):
            return Note("temperature", layer=layer)
    elif (
        _near(divisor, 1)
        and 0.7 < root * _size(attention.query) / (_size(attention.key) or 1) < 1.3
    ):
        return Note("scale-in-weights", layer=layer)  # as in T5
    return wrong_divisor(divisor, d_k=d_k, layer=layer)
