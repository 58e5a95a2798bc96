"""What the model is asked to predict, and what a wrong guess costs."""

from collections.abc import Callable
from contextlib import suppress

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from lessons_lib.model import evaluating, offers
from lessons_lib.text import BOS, EOS, PAD, UNK, Batch, pad

Loss = Callable[[nn.Module, Batch], Tensor]


def shift(target: Tensor) -> tuple[Tensor, Tensor]:
    """What the decoder reads, and at each position the token that comes next."""
    written = target[:, :-1]  # <bos> 球队 夺冠
    labels = target[:, 1:]  # 球队 夺冠 <eos>
    return written, labels


def batch_loss(model: nn.Module, batch: Batch) -> Tensor:
    """The mean of −log P(label) over the real tokens of a batch."""
    written, labels = shift(batch.target)
    scores = model(batch.source, written)  # (batch, target, vocab)
    return cross_entropy(scores.flatten(0, 1), labels.flatten(), ignore_index=PAD)


def quick_loss(model: nn.Module, batch: Batch) -> Tensor:
    """The same number, from a model that offers to score `only` the positions that count."""
    written, labels = shift(batch.target)
    real = labels != PAD
    return cross_entropy(model(batch.source, written, only=real), labels[real])


def choose_loss(model: nn.Module) -> Loss:
    """`quick_loss` if the model offers it and it proves to be the same loss, or `batch_loss`."""
    if offers(model, "only"):
        source = pad([[UNK, UNK + 1, EOS], [UNK + 1, EOS]])
        target = pad([[BOS, UNK + 1, EOS], [BOS, UNK, UNK + 1, UNK + 1, EOS]])
        batch = Batch(source, target).to(next(model.parameters()).device)
        with evaluating(model), suppress(RuntimeError, ValueError, IndexError):
            if torch.isclose(quick_loss(model, batch), batch_loss(model, batch)):
                return quick_loss
    return batch_loss


def count_labels(batch: Batch) -> int:
    """How many tokens `batch_loss` averages over: its weight in an average over batches."""
    return int((shift(batch.target)[1] != PAD).sum())
