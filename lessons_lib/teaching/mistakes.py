"""Deliberate mistakes, to pass into the model or the trainer. Never use them for real work."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from lessons_lib.model import Cache, MultiHeadAttention, causal_mask
from lessons_lib.text import PAD, Batch


def transposed_mask(length: int) -> Tensor:
    """Each position sees itself and the future, but not the past."""
    return causal_mask(length).T


def missing_mask(length: int) -> Tensor:
    """Each position sees everything."""
    return torch.ones(length, length, dtype=torch.bool)


def off_by_one_mask(length: int) -> Tensor:
    """Each position sees the past, itself, and one position more."""
    return missing_mask(length).tril(diagonal=1)


MASKS: dict[str, Callable[[int], Tensor]] = {
    "causal": causal_mask,
    "transposed": transposed_mask,
    "missing": missing_mask,
    "off by one": off_by_one_mask,
}


def unshifted_loss(model: nn.Module, batch: Batch) -> Tensor:
    """Asks at each position for the very token that the decoder has just read."""
    scores = model(batch.source, batch.target)
    return cross_entropy(scores.flatten(0, 1), batch.target.flatten(), ignore_index=PAD)


class HeadsNotTokens(MultiHeadAttention):
    """Leaves the heads where the tokens should be, so each token's heads attend to each other."""

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        mask: Tensor | None = None,
        cache: Cache | None = None,
    ) -> Tensor:
        q = self.to_query(query).unflatten(-1, (self.n_heads, -1))  # (batch, length, heads, d_k)
        k = self.to_key(key).unflatten(-1, (self.n_heads, -1))
        v = self.to_value(value).unflatten(-1, (self.n_heads, -1))
        scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))  # (batch, length, heads, heads)
        return self.to_output((scores.softmax(dim=-1) @ v).flatten(2))
