"""Practice for a copying model: known words are now and then treated as unknown."""

import torch

from lessons_lib.text import UNK, Batch


def drop_words(batch: Batch, rate: float, vocab_size: int) -> Batch:
    """Give a random share of each article's words a spare id, in article and summary alike.

    Nearly every word of the training data is in the vocabulary. Without this, a model would meet
    its first unknown names at test time.
    """
    source, target = batch.source, batch.target
    first = (source[:, :, None] == source[:, None, :]).byte().argmax(dim=-1)  # (batch, source)
    # One draw for each different word, made where it first stands.
    drawn = (torch.rand(source.shape) < rate).gather(1, first)  # (batch, source)
    new_source = torch.where(drawn & (source > UNK), vocab_size + first, source)

    match = target[:, :, None] == source[:, None, :]  # (batch, target, source)
    copied = new_source.gather(1, match.byte().argmax(dim=-1))  # (batch, target)
    return Batch(new_source, torch.where(match.any(dim=-1), copied, target))
