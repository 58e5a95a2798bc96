"""The pairs that every model is timed on: real news, or random words of the same lengths."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch

from lessons_lib.model import ModelConfig
from lessons_lib.runs.presets import PRESETS
from lessons_lib.text import (
    BOS,
    EOS,
    MAX_SOURCE_LENGTH,
    MAX_TARGET_LENGTH,
    UNK,
    Batch,
    Pair,
    collate,
    group_by_length,
)

PRESET = PRESETS["default"]
VOCAB_SIZE, BATCH_SIZE = PRESET.vocab_size, PRESET.training.batch_size
SIZES = cast(ModelConfig, PRESET.model)
# The mean and standard deviation of the Tainan training pairs' lengths, in ids.
SOURCE_LENGTH, TARGET_LENGTH = (92.0, 6.6), (16.9, 4.6)


@dataclass(frozen=True)
class Workload:
    pairs: Sequence[Pair]  # with spare ids, for a model that copies
    device: torch.device
    rounds: int  # timed runs of each job
    n_batches: int  # in one run of a training job

    def like_batches(self) -> list[Batch]:
        """Batches as the trainer makes them, picked evenly from its shortest to its longest."""
        groups = group_by_length(self.pairs, BATCH_SIZE, random.Random(0))
        groups.sort(key=lambda group: max(len(pair.source) for pair in group))
        stride = len(groups) / self.n_batches
        return [collate(groups[int((i + 0.5) * stride)]) for i in range(self.n_batches)]

    def random_batches(self) -> list[Batch]:
        """The very pairs of `like_batches`, shuffled, each batch padded to its longest."""
        pairs = [pair for batch in self.like_batches() for pair in unpadded(batch)]
        return shuffled_batches(pairs, random.Random(0))


def shuffled_batches(pairs: Sequence[Pair], rng: random.Random) -> list[Batch]:
    order = rng.sample(pairs, len(pairs))
    return [collate(order[i : i + BATCH_SIZE]) for i in range(0, len(order), BATCH_SIZE)]


def unpadded(batch: Batch) -> list[Pair]:
    rows = zip(batch.source.tolist(), batch.target.tolist(), strict=True)
    return [Pair(s[: s.index(EOS) + 1], t[: t.index(EOS) + 1]) for s, t in rows]


def without_spare_ids(batch: Batch) -> Batch:
    """The batch as a model that cannot copy reads it."""
    return Batch(*(ids.masked_fill(ids >= VOCAB_SIZE, UNK) for ids in (batch.source, batch.target)))


def random_pairs(count: int) -> list[Pair]:
    """Speed depends on lengths and not on meaning, so these stand in for the corpus."""
    rng = random.Random(0)

    def words(mean: float, deviation: float, *, specials: int, limit: int) -> list[int]:
        length = round(rng.gammavariate((mean / deviation) ** 2, deviation**2 / mean))
        return rng.choices(range(UNK + 1, VOCAB_SIZE), k=max(1, min(length, limit) - specials))

    return [
        Pair(
            source=[*words(*SOURCE_LENGTH, specials=1, limit=MAX_SOURCE_LENGTH), EOS],
            target=[BOS, *words(*TARGET_LENGTH, specials=2, limit=MAX_TARGET_LENGTH), EOS],
        )
        for _ in range(count)
    ]
