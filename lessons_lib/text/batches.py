"""Pairs of different lengths, packed into rectangular tensors."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lessons_lib.text.pairs import Pair
from lessons_lib.text.tokenizers import PAD

if TYPE_CHECKING:
    import torch
    from torch import Tensor


@dataclass(frozen=True)
class Batch:
    source: Tensor  # (batch, source)
    target: Tensor  # (batch, target), from <bos> to <eos>

    def to(self, device: torch.device) -> Batch:
        return Batch(self.source.to(device), self.target.to(device))


def pad(rows: Sequence[Sequence[int]]) -> Tensor:
    """Fill each row with <pad> on the right, up to the longest. Returns (batch, length)."""
    import torch  # only here, so that the processes that cut a large corpus do not each load it

    longest = max(len(row) for row in rows)
    return torch.tensor([[*row, *[PAD] * (longest - len(row))] for row in rows])


def collate(pairs: Sequence[Pair]) -> Batch:
    return Batch(pad([pair.source for pair in pairs]), pad([pair.target for pair in pairs]))


def group_by_length(
    pairs: Sequence[Pair], batch_size: int, rng: random.Random | None = None
) -> list[list[Pair]]:
    """Groups of pairs of like length, so that little of a batch is padding.

    With `rng`, the groups and their order differ from call to call. Lengths are blurred a little
    before sorting, since articles of exactly one length tend to be of one kind.
    """
    ordered = sorted(pairs, key=lambda p: len(p.source) * (rng.uniform(0.9, 1.1) if rng else 1))
    groups = [ordered[start : start + batch_size] for start in range(0, len(ordered), batch_size)]
    if rng:
        rng.shuffle(groups)
    return groups
