"""`check_scaled_dot_product`: with no projections, the weights can be read off directly."""

from collections.abc import Callable
from contextlib import suppress

import torch
from torch import Tensor

from lessons_lib.checks.attention.scale import wrong_divisor
from lessons_lib.checks.attention.subject import WrongShape
from lessons_lib.checks.crashes import Crash, call
from lessons_lib.checks.findings import Failed, Findings, Passed
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import close, run_check, wrong_shape


def check_scaled_dot_product(function: Callable[..., object], *, lang: str | None = None) -> Report:
    """Check `function(query, key, value)`, which takes (batch, heads, queries or keys, d_k).

    It returns the output, or `(output, weights)`. There is no mask.
    """
    return run_check("attention", "dot-product", _probe(function), lang=lang)


def _probe(function: Callable[..., object]) -> Findings:
    try:
        # Two widths, so that a divisor which is written as a number cannot pass.
        fault = _diagnose(function, (2, 3, 4, 6, 8)) or _diagnose(function, (1, 2, 3, 5, 12))
    except (Crash, WrongShape) as error:
        with suppress(Crash, WrongShape):  # at equal lengths it may run, and show its mistake
            fault = _diagnose(function, (2, 3, 6, 6, 8))
            if fault and not fault.key.startswith("unexplained"):
                yield fault
                return
        yield error.finding()
        return
    yield from [fault] if fault else map(Passed, ("average", "scale", "numbers"))


def _attend(function: Callable[..., object], *inputs: Tensor) -> tuple[Tensor, object]:
    result = call(function, *inputs)
    output, weights = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
    if fault := wrong_shape(output, inputs[0].shape):
        raise WrongShape(fault)
    return output.detach(), weights


def _diagnose(function: Callable[..., object], sizes: tuple[int, ...]) -> Failed | None:
    batch, heads, queries, keys, d_k = sizes
    query, key, value = (torch.randn(batch, heads, n, d_k) / 2 for n in (queries, keys, keys))
    dots = query @ key.mT  # (batch, heads, queries, keys)
    right = (dots / d_k**0.5).softmax(dim=-1)
    output, returned = _attend(function, query, key, value)
    if close(output, right @ value):
        if not _attend(function, 40 * query, 40 * key, value)[0].isfinite().all():
            return Failed("nan.overflow")
        return None if returned is None else _wrong_weights(returned, right)
    if not output.isfinite().all():
        return Failed("nan")
    if fault := _miswired(function, query, key, value):
        return fault

    # With one-hot values, the output is the weights themselves.
    one_hot = torch.eye(keys, d_k).expand_as(value)
    weights = _attend(function, query, key, one_hot)[0][..., :keys]
    if close(output, weights @ value) and (fault := _name_weights(weights, dots, d_k)):
        return fault
    worst = (output - right @ value).norm(dim=-1).argmax()
    dots, weights, right = (x.flatten(0, 2)[worst] for x in (dots, weights, right))
    return Failed("unexplained.weights", dots=dots, got=weights, expected=right)


def _miswired(
    function: Callable[..., object], query: Tensor, key: Tensor, value: Tensor
) -> Failed | None:
    """Negating the values should negate the output, and negating the keys should reweigh it."""
    output, again, keys_negated, values_negated = (
        _attend(function, query, a * key, b * value)[0]
        for a, b in ((1, 1), (1, 1), (-1, 1), (1, -1))
    )
    if not close(output, again):
        return Failed("dropout-in-eval.function")
    if close(output, values_negated):
        return Failed("values-from-key.function")
    if close(-output, keys_negated) and not close(-output, values_negated):
        return Failed("key-value-swapped")
    if not close(output, keys_negated):
        return None
    if not close(-output, values_negated):
        return Failed("keys-from-value")
    if close(output, _attend(function, 2 * query, key, value)[0]):
        return Failed("unexplained.uniform")
    return Failed("keys-from-query", length=key.shape[-2])


def _name_weights(weights: Tensor, dots: Tensor, d_k: int) -> Failed | None:
    """Both are (batch, heads, queries, keys)."""
    row, ones = weights[0, 0, 0], torch.ones_like(weights)
    sums = [weights.sum(dim=axis, keepdim=True).expand_as(ones) for axis in range(4)]
    if not close(sums[-1], ones):
        if any(close(total, ones) for total in sums):
            return Failed("softmax-axis.weights", row=row, total=row.sum())
        late = close(sums[-1], ones / d_k**0.5)
        return Failed("scale.late" if late else "no-softmax", row=row, total=row.sum())
    centred = dots - dots.mean(dim=-1, keepdim=True)
    slope = float((weights[0, 0].log() * centred[0, 0]).sum() / centred[0, 0].square().sum())
    if abs(slope) > 1e-4 and close(weights, (dots * slope).softmax(dim=-1)):
        return wrong_divisor(1 / slope, d_k=d_k)
    if close(weights, (dots / d_k**0.5).softmax(dim=-1).softmax(dim=-1)):
        return Failed("softmax-twice")
    if dots.shape == dots.mT.shape and close(weights, (dots.mT / d_k**0.5).softmax(dim=-1)):
        return Failed("query-key-swapped")
    return None


def _wrong_weights(returned: object, right: Tensor) -> Failed | None:
    if not isinstance(returned, Tensor) or returned.shape != right.shape:
        got = tuple(returned.shape) if isinstance(returned, Tensor) else type(returned).__name__
        return Failed("returned-weights", got=got, expected=right.shape)
    if not close(returned, right):
        return Failed("returned-weights", got=returned[0, 0, 0], expected=right[0, 0, 0])
    return None
