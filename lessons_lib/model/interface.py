"""The one interface: `model(source, written)` gives scores, (batch, target, vocab).

The scores are logits or log-probabilities. Whatever else the course needs to know of a model, it
finds out here, by calling it.
"""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from lessons_lib.errors import InputError
from lessons_lib.text import BOS, EOS, UNK


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Dropout and gradients are off in this block."""
    was_training = model.training
    try:
        model.eval()
        with torch.no_grad():
            yield
    finally:
        model.train(was_training)


def offers(model: nn.Module, argument: str) -> bool:
    """Whether `forward` names this optional argument."""
    return argument in inspect.signature(model.forward).parameters


def sample_ids(model: nn.Module, n_source: int, n_written: int) -> tuple[Tensor, Tensor]:
    """One article and one beginning, made of ids that every vocabulary has."""
    rows = [UNK + 1] * (n_source - 1) + [EOS], [BOS] + [UNK + 1] * (n_written - 1)
    source, written = (torch.tensor([row], device=next(model.parameters()).device) for row in rows)
    return source, written


def measure_output(model: nn.Module) -> tuple[int, bool]:
    """The size of the model's vocabulary, and whether it copies.

    A model copies if it scores one more id, a spare one, for each position of the source.
    """
    short, long = try_lengths(model, 4, 3), try_lengths(model, 5, 1)
    return (short - 4, True) if long > short else (short, False)


def try_lengths(model: nn.Module, n_source: int, n_written: int) -> int:
    """Call the model once, and say what is wrong if it fails. Returns how many ids it scores."""
    call = f"Given ids of shapes (1, {n_source}) and (1, {n_written}), model(source, written)"
    try:
        with evaluating(model):
            scores = model(*sample_ids(model, n_source, n_written))
    except (AssertionError, LookupError, RuntimeError, TypeError, ValueError) as error:
        advice = "It must take these two alone, batch first, and have positions for such lengths."
        raise InputError(f"{call} raises {error!r}. {advice}") from error
    given = tuple(scores.shape) if isinstance(scores, Tensor) else f"a {type(scores).__name__}"
    if not isinstance(scores, Tensor) or scores.shape[:-1] != (1, n_written):
        raise InputError(
            f"{call} returns {given}. It must return one tensor, (batch, target, vocab)."
        )
    if (scores >= 0).all() and ((scores.sum(dim=-1) - 1).abs() < 1e-2).all():
        raise InputError("The model returns probabilities. Leave out its last softmax.")
    return scores.size(-1)
