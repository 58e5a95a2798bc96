"""Scaled dot-product attention, its masks, and many heads of it side by side.

One rule for masks: a mask is boolean, and True means may attend.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from lessons_lib.errors import InputError
from lessons_lib.text import PAD

Cache = dict[Any, Tensor]  # what a model keeps from one call to the next; the batch comes first


def attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """softmax(Q Kᵀ / √d_k) V. Returns the output and the weights."""
    d_k = query.size(-1)
    scores = query @ key.transpose(-2, -1) / math.sqrt(d_k)  # (batch, heads, queries, keys)
    weights = masked_softmax(scores, mask)  # (batch, heads, queries, keys)
    output = weights @ value  # (batch, heads, queries, d_k)
    return output, weights


def masked_softmax(scores: Tensor, mask: Tensor | None) -> Tensor:
    """Weights that sum to 1 over the keys that the mask allows."""
    if mask is None:
        return scores.softmax(dim=-1)
    weights = scores.masked_fill(~mask, -math.inf).softmax(dim=-1)
    return weights.masked_fill(~mask, 0.0)  # a query that may see nothing gets zeros, not NaN


def causal_mask(length: int) -> Tensor:
    """Each position may see itself and the positions before it. Returns (queries, keys)."""
    positions = torch.arange(length)
    return positions[None, :] <= positions[:, None]  # (queries, keys)


def padding_mask(ids: Tensor) -> Tensor:
    """No head and no query may see a <pad> key. Takes (batch, keys)."""
    return (ids != PAD)[:, None, None, :]  # (batch, 1, 1, keys)


def split_heads(x: Tensor, n_heads: int) -> Tensor:
    """Cut each token's vector into one slice a head, then put the heads before the tokens."""
    batch, length, d_model = x.shape
    sliced = x.view(batch, length, n_heads, d_model // n_heads)  # (batch, length, heads, d_k)
    return sliced.transpose(1, 2)  # (batch, heads, length, d_k)


def merge_heads(x: Tensor) -> Tensor:
    """Undo `split_heads`."""
    sliced = x.transpose(1, 2)  # (batch, length, heads, d_k)
    return sliced.flatten(2)  # (batch, length, d_model)


class MultiHeadAttention(nn.Module):
    """Takes query (batch, queries, d_model), and key and value (batch, keys, d_model).

    torch's `scaled_dot_product_attention` gives the output of `attention`, in less time.
    """

    def __init__(self, d_model: int, n_heads: int) -> None:
        super().__init__()
        if n_heads < 1 or d_model % n_heads:
            raise InputError(f"d_model={d_model} must be a multiple of n_heads={n_heads}.")
        self.n_heads = n_heads
        self.to_query = nn.Linear(d_model, d_model)
        self.to_key = nn.Linear(d_model, d_model)
        self.to_value = nn.Linear(d_model, d_model)
        self.to_output = nn.Linear(d_model, d_model)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        mask: Tensor | None = None,
        cache: Cache | None = None,
    ) -> Tensor:
        q = split_heads(self.to_query(query), self.n_heads)  # (batch, heads, queries, d_k)
        k = split_heads(self.to_key(key), self.n_heads)  # (batch, heads, keys, d_k)
        v = split_heads(self.to_value(value), self.n_heads)  # (batch, heads, keys, d_k)
        if cache is not None:  # attend to the keys and values of earlier calls too
            k, v = remember(cache, (self, "k"), k), remember(cache, (self, "v"), v)
        mixed = scaled_dot_product_attention(q, k, v, mask)  # (batch, heads, queries, d_k)
        return self.to_output(merge_heads(mixed))  # (batch, queries, d_model)


def remember(cache: Cache, name: Any, new: Tensor) -> Tensor:
    """Add positions to those that the cache holds under `name`, and return them all."""
    if name not in cache:
        cache[name] = new.contiguous()
    elif new.size(2):
        cache[name] = torch.cat([cache[name], new], dim=2)
    return cache[name]  # (batch, heads, keys, d_k)
