"""Recover what the scores are divided by, without knowing which weight is which.

Every projection becomes u uᵀ / |u|², for a vector u of ±1. That matrix looks the same transposed,
packed or cut into heads, and it passes a·u through unchanged. So in every head, a query a·u gives
the key b·u a score a·b·d_k / divisor above that of a zero key, and the two keys' weights follow.
"""

import math

import torch
from torch import Tensor

from lessons_lib.checks.attention.subject import D_K, D_MODEL, HEADS, Inputs, Subject, is_matrix
from lessons_lib.checks.findings import Failed, Finding, Passed, Unchecked

# Alternating signs survive layer normalization. Equal signs survive a ReLU, and any interleaving.
_SIGNS = ((1.0, -1.0), (1.0, 1.0))


def wrong_divisor(divisor: float, *, d_k: int, dot: float, weight: float) -> Failed:
    """The fault for scores divided by `divisor`: a lead of `dot` earned the first key `weight`."""
    variant = "scale.missing" if math.isclose(divisor, 1, rel_tol=0.02) else "scale"
    expected = 1 / (1 + math.exp(-dot / math.sqrt(d_k)))
    return Failed(variant, divisor=divisor, d_k=d_k, dot=dot, weight=weight, expected=expected)


def probe_scale(subject: Subject) -> Finding:
    """This overwrites the subject's weights."""
    # A head may be wider than d_model / heads, and then some projection's shape shows its width.
    # Sizes up to 4·d_model show nothing: packed projections and feed-forward layers have them too.
    sizes = {size for parameter in subject.module.parameters() for size in parameter.shape}
    widths = {D_K} | {size // HEADS for size in sizes if size % HEADS == 0 and size > 4 * D_MODEL}
    faults = []
    for signs in _SIGNS:
        _set_known_weights(subject, signs)
        weight = _first_weight(subject, signs, query=0.5, key=0.5)
        if weight is None or abs(weight - 0.5) < 1e-4:
            continue
        lead = math.log(weight / (1 - weight))
        tripled = _first_weight(subject, signs, query=0.75, key=1.0) or 0.0
        expected = 1 / (1 + math.exp(-3 * lead))
        dot = 0.5 * 0.5 * D_K
        if abs(tripled - expected) > 0.005:
            faults.append(
                Failed("unexplained.curve", weight=weight, got=tripled, expected=expected)
            )
        elif any(math.isclose(lead, 0.5 * 0.5 * width**0.5, rel_tol=0.02) for width in widths):
            return Passed("scale")
        else:
            faults.append(wrong_divisor(dot / lead, d_k=D_K, dot=dot, weight=weight))
    return faults[0] if faults else Unchecked("scale")


def _repeat(signs: tuple[float, ...], size: int = D_MODEL) -> Tensor:
    return torch.tensor(signs).repeat(size)[:size]


@torch.no_grad()
def _set_known_weights(subject: Subject, signs: tuple[float, ...]) -> None:
    for parameter in subject.module.parameters():
        if is_matrix(parameter):
            fan_in = D_MODEL if D_MODEL in parameter.shape else max(parameter.shape)
            parameter.fill_(1 / fan_in)
            for axis, size in enumerate(parameter.shape):
                if size >= D_K:  # a shorter axis counts heads, or packed projections
                    parameter.transpose(axis, -1).mul_(_repeat(signs, size))
        elif parameter.unique().numel() > 1:
            parameter.zero_()  # a bias; gains and learned temperatures start out constant


def _first_weight(
    subject: Subject, signs: tuple[float, ...], *, query: float, key: float
) -> float | None:
    """The weight w of the first of two keys, or None if the output does not reveal it.

    Their values u and 0 average to w·u. Unknown layers may follow, so search for the w that gives
    the same output when both values are w·u.
    """
    u = _repeat(signs)

    def tokens(amounts: tuple[float, float], filler: tuple[float, ...]) -> Tensor:
        # The projections drop the filler. It brings the variance to 1, so a norm changes nothing.
        rows = [amount * u + math.sqrt(1 - amount**2) * _repeat(filler) for amount in amounts]
        return torch.stack(rows).repeat(3, 1, 1)  # (batch, 2, d_model)

    queries, keys = tokens((query, query), (1, 1, -1, -1)), tokens((key, 0), (1, -1, -1, 1))

    def output(first: float, second: float) -> float:
        values = tokens((first, second), (1, -1, -1, 1))
        return float(subject(Inputs(queries, keys, values))[0, 0] @ u) / D_MODEL

    nothing, everything, mixed = output(0, 0), output(1, 1), output(1, 0)
    if not abs(everything - nothing) > 1e-3 * max(abs(nothing), 0.01):
        return None
    low, high = 0.0, 1.0
    for _ in range(16):
        middle = (low + high) / 2
        too_small = (output(middle, middle) < mixed) == (nothing < everything)
        low, high = (middle, high) if too_small else (low, middle)
    return (low + high) / 2
