"""The writer as its own content selector: one more layer, on BERT's vectors of the article.

It answers the three questions of `guided.Selector` for each character. The article cannot see the
headline, so one pass trains both the writing and the selecting.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from lessons_lib.guided.selector import UNLABELLED, copied_runs
from lessons_lib.model import Cache
from lessons_lib.pretrained.bert import Bert
from lessons_lib.pretrained.writer import HeadlineWriter
from lessons_lib.text import EOS, Batch
from lessons_lib.training.loss import quick_loss

SELECTION_WEIGHT = 4.0  # its loss is several times smaller than that of writing
SHORTEST_RUN = 3  # fewer characters may stand in both texts by chance


def character_labels(source: list[int], target: list[int]) -> Tensor:
    """(source, 3): is it in the headline, does a copied run start with it, and does one end?"""
    article, headline = source[: source.index(EOS)], target[1 : target.index(EOS)]
    labels = torch.full((len(source), 3), UNLABELLED)
    labels[: len(article), 0] = torch.tensor([each in headline for each in article])
    for run in copied_runs(article, headline):
        if len(run) >= SHORTEST_RUN:
            labels[run.start : run.stop, 1:] = 0
            labels[run[0], 1] = labels[run[-1], 2] = 1
    return labels


class SelectingWriter(HeadlineWriter):
    selection: Tensor  # (articles, source, 3): the logits for the articles that it last read

    def __init__(self, bert: Bert, rank: int, **options: Any) -> None:
        super().__init__(bert, rank, **options)
        self.to_selection = nn.Linear(bert.config.d_model, 3)

    def read(self, source: Tensor, written: Tensor, cache: Cache | None) -> tuple[Tensor, Tensor]:
        is_new = not cache
        memory, states = super().read(source, written, cache)
        if is_new:
            self.selection = self.to_selection(memory).float()
        return memory, states

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """The loss of writing, with the gradient of both. `model` is this one, or wraps it."""
        writing = quick_loss(model, batch)
        rows = map(character_labels, batch.source.tolist(), batch.target.tolist())
        labels = pad_sequence(list(rows), batch_first=True).to(writing.device)
        known = labels != UNLABELLED
        selecting = binary_cross_entropy_with_logits(self.selection[known], labels[known])
        return writing + SELECTION_WEIGHT * (selecting - selecting.detach())
