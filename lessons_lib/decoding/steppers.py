"""What a search needs from a model: the next token's log-probabilities, step after step."""

import logging
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from lessons_lib.model import Cache, offers
from lessons_lib.text import BOS, PAD

logger = logging.getLogger(__name__)


class Stepper:
    """Runs the whole model at every step. Simple, wasteful, and right for any model."""

    def __init__(self, model: nn.Module, source: Tensor, n_ids: int | None = None) -> None:
        self.model, self.source, self.n_ids = model, source, n_ids  # further ids have no token

    def start(self) -> Tensor:
        """One row of <bos> for each article."""
        self.articles = torch.arange(len(self.source), device=self.source.device)  # of each row
        return torch.full_like(self.source[:, :1], BOS)

    def next_log_probs(self, written: Tensor) -> Tensor:
        """Takes (rows, target), one token longer at each call. Returns (rows, vocab)."""
        return self.last(self.model(self.source[self.articles], written))

    def last(self, scores: Tensor) -> Tensor:
        return scores[:, -1, : self.n_ids].float().log_softmax(dim=-1)

    def reorder(self, parents: Tensor) -> None:
        """Row i now continues row `parents[i]`. A row may be continued twice, or not at all."""
        self.articles = self.articles[parents]


class CachedStepper(Stepper):
    """Gives the model the same dict at every step, in which to keep what it has computed."""

    def start(self) -> Tensor:
        self.cache: Cache = {}
        self.growing: set[object] = set()  # the other entries depend on the article alone
        self.samples: dict[str, tuple[Tensor, Tensor, Tensor]] = {}
        return super().start()

    def next_log_probs(self, written: Tensor) -> Tensor:
        source, before = self.source[self.articles], dict(self.cache)
        log_probs = self.last(self.model(source, written, cache=self.cache))
        self.growing |= {n for n, x in self.cache.items() if before and x is not before.get(n)}
        padding = (source == PAD).sum(dim=1)
        row = int(padding.argmax())
        kind = "padded" if padding[row] else "whole"  # padded rows may all end before the others
        self.samples[kind] = source[[row]], written[[row]], log_probs[[row]]
        return log_probs

    def reorder(self, parents: Tensor) -> None:
        same_articles = self.articles.equal(self.articles[parents])
        for name in self.growing if same_articles else list(self.cache):
            self.cache[name] = self.cache[name].index_select(0, parents)
        super().reorder(parents)

    @torch.no_grad()
    def was_right(self) -> bool:
        """Whether a pass without the cache agrees on a row's last step, which rests on the rest."""
        return all(
            torch.allclose(self.last(self.model(source, written)), log_probs, 1e-4, 1e-3)
            for source, written, log_probs in self.samples.values()
        )


def search_safely(
    search: Callable[[Stepper], list[list[int]]], stepper: Stepper
) -> list[list[int]]:
    """Search with `stepper`, unless its cache does not give this model's own numbers."""
    if not isinstance(stepper, CachedStepper):
        return search(stepper)
    if offers(stepper.model, "cache"):
        try:
            found = search(stepper)
            if stepper.was_right():
                return found
            _say_once("it changes this model's numbers")
        except Exception as error:  # an error that the cache did not cause comes again below
            _say_once(str(error).partition("\n")[0])
    return search(Stepper(stepper.model, stepper.source, stepper.n_ids))


@cache
def _say_once(reason: str) -> None:
    logger.info(f"Decoding without the cache, which is slower: {reason}")
