"""Exact attention that never holds all of its scores."""

import math

import torch
from torch import Tensor

from lessons_lib.errors import InputError


def tiled_attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None, *, tile: int = 64
) -> Tensor:
    """The output of `attention`, from the scores of `tile` keys at a time."""
    if tile < 1:
        raise InputError(f"A tile needs at least one key, and tile={tile}.")
    lowest = torch.finfo(query.dtype).min  # with −∞, a hidden tile would give −∞ + ∞ = NaN
    largest = torch.full_like(query[..., :1], lowest)  # (batch, heads, queries, 1)
    total = mix = torch.zeros_like(largest)
    for start in range(0, key.size(-2), tile):
        part = slice(start, start + tile)
        scores = query @ key[..., part, :].mT / math.sqrt(query.size(-1))
        if mask is not None:
            scores = scores.masked_fill(~mask[..., part], -math.inf)
        new_largest = largest.maximum(scores.amax(dim=-1, keepdim=True))
        factor, largest = (largest - new_largest).exp(), new_largest
        raised = (scores - largest).exp()  # (batch, heads, queries, tile)
        total = total * factor + raised.sum(dim=-1, keepdim=True)
        mix = mix * factor + raised @ value[..., part, :]  # (batch, heads, queries, d_k)
    return mix / total.clamp(min=1)  # it is below 1 only for a query that may see nothing
