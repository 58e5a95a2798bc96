"""Training pairs a second. Every model runs through `Trainer.step`, with the same optimizer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from lessons_lib.model import (
    CopyingTransformer,
    ModelConfig,
    Transformer,
)
from lessons_lib.text import Batch, Pair
from lessons_lib.training import Loss, Trainer, batch_loss, quick_loss

from .peers import Bart, TorchTransformer
from .timing import race
from .workload import PRESET, SIZES, VOCAB_SIZE, Workload, unpadded, without_spare_ids

OURS, TUTORIAL, BARTS = "ours", "nn.Transformer, random batches", ("BART, sdpa", "BART, eager")
WITH_POINTER = "ours with pointer"
RATE = 1e-4  # small, so that no model's numbers drift far while it is timed


@dataclass(frozen=True)
class Entrant:
    model: nn.Module
    loss: Loss
    batches: list[Batch]


def against_peers(work: Workload) -> dict[str, Entrant]:
    like = list(map(without_spare_ids, work.like_batches()))
    shuffled = list(map(without_spare_ids, work.random_batches()))
    stock = partial(TorchTransformer, VOCAB_SIZE, SIZES)
    return {
        OURS: Entrant(Transformer(VOCAB_SIZE, SIZES), quick_loss, like),
        WITH_POINTER: Entrant(
            CopyingTransformer(VOCAB_SIZE, SIZES), quick_loss, work.like_batches()
        ),
        TUTORIAL: Entrant(stock(), batch_loss, shuffled),
        "nn.Transformer, our batches": Entrant(stock(), batch_loss, like),
        "nn.Transformer, our batches and dropout": Entrant(
            stock().with_our_dropout(), batch_loss, like
        ),
        BARTS[0]: Entrant(Bart(VOCAB_SIZE, SIZES, kernel="sdpa"), batch_loss, like),
        BARTS[1]: Entrant(Bart(VOCAB_SIZE, SIZES, kernel="eager"), batch_loss, like),
    }


def one_gain_less(work: Workload) -> dict[str, Entrant]:
    """The default model, and the same with one of its speed-ups taken away."""
    ours, like = partial(CopyingTransformer, VOCAB_SIZE, SIZES), work.like_batches()
    return {
        WITH_POINTER: Entrant(ours(), quick_loss, like),
        "batches of like length": Entrant(ours(), quick_loss, work.random_batches()),
        "loss at the labels only": Entrant(ours(), batch_loss, like),
        "fused attention": Entrant(ours(), loss_with_plain_attention, like),
    }


def loss_with_plain_attention(model: nn.Module, batch: Batch) -> Tensor:
    with sdpa_kernel(SDPBackend.MATH):
        return quick_loss(model, batch)


def pairs_a_second(entrants: dict[str, Entrant], work: Workload, *, bf16: bool) -> dict[str, float]:
    config = replace(PRESET.training, mixed_precision=bf16)

    def run(trainer: Trainer, batches: list[Batch]) -> None:
        for batch in batches:
            trainer.step(batch, RATE)

    jobs = {
        name: partial(run, Trainer(e.model.to(work.device), config, loss=e.loss), e.batches)
        for name, e in entrants.items()
    }
    seconds = race(jobs, rounds=work.rounds)
    return {n: sum(len(b.source) for b in e.batches) / seconds[n] for n, e in entrants.items()}


def gains(work: Workload, *, bf16: bool) -> dict[str, float]:
    """How many times faster each speed-up makes training. Small differences need more rounds."""
    rates = pairs_a_second(one_gain_less(work), replace(work, rounds=2 * work.rounds), bf16=bf16)
    full = rates.pop(WITH_POINTER)
    return {name: full / rate for name, rate in rates.items()}


def useful_flop(pairs: Sequence[Pair], config: ModelConfig, vocab_size: int) -> float:
    """The matrix products of one training step on the mean pair, with no padding or pointer."""
    d, total = config.d_model, 0
    for pair in pairs:
        source, target = len(pair.source), len(pair.target) - 1
        encoder = source * d * (4 * d + 2 * config.d_ff + 2 * source)
        decoder = target * d * (6 * d + 2 * config.d_ff + 2 * target + 2 * source)
        total += config.n_layers * (encoder + decoder + 2 * source * d * d)
        total += target * d * vocab_size
    return 2 * 3 * total / len(pairs)  # multiply and add; the backward pass costs two forward ones


def useful_gflops(work: Workload, pairs_per_second: float) -> float:
    timed = [pair for batch in work.like_batches() for pair in unpadded(batch)]
    return pairs_per_second * useful_flop(timed, SIZES, VOCAB_SIZE) / 1e9
