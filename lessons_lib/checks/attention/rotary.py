"""Judge rotary positions: project every token to one vector, and see what position does to it."""

from functools import partial

import torch
from torch import Tensor, nn

from lessons_lib.checks.attention.observed import Attention, Edit, Run, Step, observe, projecting
from lessons_lib.checks.findings import Failed, Finding, Findings, Note, Passed


def judge_rotary(run: Run, model: nn.Module | None = None) -> Findings:
    """A finding for each attention in `run()` that rotates, with its module's name as `layer`.

    Give it four tokens or more, and no padding. The findings' keys are in messages/attention.toml.
    """
    found = [attention for attention in observe(run, model) if attention.query is not None]
    if not found:
        return
    steps = sorted(projecting(found, _even))
    runs = [observe(run, model, dict.fromkeys(steps, _even))]
    for sign in (1, -1):
        edits: dict[Step, Edit] = {step: partial(_mixed, n, sign) for n, step in enumerate(steps)}
        runs.append(observe(run, model, edits))
    for same in zip(*runs, strict=True):
        if same[0].query is not None and (finding := _judge(*same)):
            yield finding


def rotated_too_early(level: list[Attention], silent: list[Attention]) -> Findings:
    """Given one token everywhere, and given zeros: positions that are added would show in both."""
    for one, zero in zip(level[:1], silent, strict=False):
        if one.query is None or zero.query is None:
            return
        if _moves(one.query[..., :-1, :]) and not _moves(zero.query):
            yield Failed("rope-before-projection")


def _even(x: Tensor) -> Tensor:
    """Nearly equal features look alike after any reshape, yet survive a layer normalization."""
    return (0.99 + 0.02 * (torch.arange(x.size(-1)) % 2)).to(x).expand_as(x)


def _mixed(seed: int, sign: int, x: Tensor) -> Tensor:
    features = torch.randn(x.size(-1), generator=torch.Generator().manual_seed(seed))
    return (sign * (features + features.sign() / 2)).to(x).expand_as(x)


def _differ(a: Tensor, b: Tensor, share: float) -> bool:
    return bool((a - b).abs().max() > share * a.abs().max())


def _moves(x: Tensor) -> bool:
    """Whether the vectors change from position to position. The first may be a special token."""
    return x.size(-2) > 2 and _differ(x[..., 1:, :], x[..., 1:2, :], 0.05)


def _one_length(x: Tensor) -> bool:
    lengths = x.norm(dim=-1)
    return not _differ(lengths, lengths[..., :1], 0.01)


def _parts(attention: Attention) -> list[Tensor]:
    return [x.float() for x in (attention.query, attention.key, attention.value) if x is not None]


def _judge(even: Attention, mixed: Attention, negated: Attention) -> Finding | None:
    layer, (query, key, value) = even.name, _parts(mixed)
    if any(_differ(a, -b, 0.01) for a, b in zip((query, key), _parts(negated), strict=False)):
        return None  # something is added to them, which a rotation never does
    query_moves, key_moves, value_moves = map(_moves, _parts(even))
    if not query_moves and not key_moves:
        heads = _parts(even)[0][..., 0, :].reshape(-1, even.d_k)
        # Along another axis, the first head or example stays as it was, and the others turn.
        turned = _differ(heads, heads[:1], 0.2) and not _differ(
            heads[0].abs(), heads[0, 0].abs(), 0.05
        )
        return Failed("rope-axis", layer=layer) if turned and _one_length(heads) else None
    if query_moves != key_moves:
        # The keys of another sequence may have no positions to share with the queries.
        if query.size(-2) != key.size(-2) or not _one_length(query if query_moves else key):
            return None
        return Failed("rope-one-sided" if query_moves else "rope-one-sided.keys", layer=layer)
    if value_moves and _one_length(value):
        return Failed("rope-values", layer=layer)
    dots = query @ key.mT  # (..., queries, keys)
    if not _differ(dots[..., 1:, 1:], dots[..., :-1, :-1], 0.01):
        return _wrong_speeds(query, layer) or Passed("rotary", layer=layer)
    own = dots.diagonal(dim1=-2, dim2=-1).flatten(0, -2) if dots.dim() > 2 else dots.diag()[None]
    if not _differ(own, own[:, :1], 0.01):
        return Note("rotary-uneven", layer=layer)  # true rotations, as by the rows of an image
    return Failed("rope-layout", scores=own[own.std(dim=-1).argmax(), :4], layer=layer)


def _wrong_speeds(query: Tensor, layer: str) -> Failed | None:
    """A feature that turns by ω a step obeys x[i - 1] + x[i + 1] = 2 cos ω · x[i]."""
    x = query.double().reshape(-1, *query.shape[-2:])  # (heads, positions, d_k)
    middle, sides = x[:, 1:-1], x[:, :-2] + x[:, 2:]
    speeds = ((middle * sides).sum(1) / (2 * middle.square().sum(1))).clamp(-1, 1).acos()
    turning = speeds > 0.005  # (heads, d_k)
    if turning.sum(dim=-1).max() >= 4 and speeds[turning].min() > 0.98 * speeds[turning].max():
        return Failed("rope-speeds", speed=speeds[turning].max(), layer=layer)
    if x.size(-1) >= 8 and (speeds > 0.05).all() and speeds.max() > 1.6:
        return Failed("rope-speeds.fast", speed=speeds.min(), layer=layer)
    return None
