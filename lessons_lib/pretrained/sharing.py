"""Attention for a beam search, in which an article's keys and values are kept once for all beams.

They are most of the cache, so a copy for each beam would cost more time than the model itself.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from lessons_lib.model import (
    MultiHeadAttention,
    masked_softmax,
    merge_heads,
    remember,
    split_heads,
)


@dataclass(frozen=True)
class Shared:
    """An entry of a cache. When the search reorders its rows, only `articles` changes."""

    tensors: dict[Any, Tensor]  # (articles, heads, keys, d_k) each
    articles: Tensor  # (rows): which of them each row continues

    def index_select(self, dim: int, parents: Tensor) -> "Shared":
        return replace(self, articles=self.articles.index_select(dim, parents))

    @cached_property
    def beams(self) -> Tensor:
        """0, 1, 2, ... along the rows of each article."""
        return (self.articles[:, None] == self.articles).tril(diagonal=-1).sum(dim=1)

    def times(self, x: Tensor, matrices: Tensor) -> Tensor:
        """`x @ matrices[self.articles]` for `x` of (rows, heads, 1, n), with no matrix copied."""
        _, heads, _, n = x.shape
        queries = x.new_zeros(len(matrices), heads, int(self.beams.max()) + 1, n)
        queries[self.articles, :, self.beams] = x[:, :, 0]  # an article's beams, side by side
        return (queries @ matrices)[self.articles, :, self.beams, None]  # (rows, heads, 1, m)


def share(cache: dict[Any, Any]) -> None:
    """Move all that the first call left in `cache` into one shared entry."""
    tensors = dict(cache)
    first = next(iter(tensors.values()))
    cache.clear()
    cache["shared"] = Shared(tensors, torch.arange(len(first), device=first.device))


class SharingAttention(MultiHeadAttention):
    """After `share`, it takes one query a row, which sees the shared keys and then its own."""

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        mask: Tensor | None = None,
        cache: dict[Any, Any] | None = None,
    ) -> Tensor:
        if cache is None or "shared" not in cache:
            return super().forward(query, key, value, mask, cache)
        shared: Shared = cache["shared"]
        q = split_heads(self.to_query(query), self.n_heads)  # (rows, heads, 1, d_k)
        k = remember(cache, (self, "k"), split_heads(self.to_key(key), self.n_heads))
        v = remember(cache, (self, "v"), split_heads(self.to_value(value), self.n_heads))
        scores = torch.cat([shared.times(q, shared.tensors[self, "k"].mT), q @ k.mT], dim=-1)
        weights = masked_softmax(scores / math.sqrt(q.size(-1)), mask)  # (rows, heads, 1, keys)
        on_shared, on_own = weights.tensor_split([-k.size(2)], dim=-1)
        mixed = shared.times(on_shared, shared.tensors[self, "v"]) + on_own @ v
        return self.to_output(merge_heads(mixed))  # (rows, 1, d_model)
