"""The training loop."""

import math
import random
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import nn
from tqdm import tqdm

from lessons_lib.errors import InputError
from lessons_lib.language import translate
from lessons_lib.model import measure_output, try_lengths
from lessons_lib.text import Batch, Pair, collate, group_by_length
from lessons_lib.training.config import TrainingConfig
from lessons_lib.training.loss import Loss, choose_loss, count_labels
from lessons_lib.training.precision import autocast
from lessons_lib.training.schedule import Budget, learning_rate
from lessons_lib.training.state import History, State
from lessons_lib.training.word_dropout import drop_words

BAR = {
    "bar_format": "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
    "total": 1.0,
    "mininterval": 1,
}


class Trainer:
    """Trains any `model(source, written)` in place, on the device where its weights are."""

    def __init__(self, model: nn.Module, config: TrainingConfig, *, loss: Loss | None = None):
        self.vocab_size, self.copies = measure_output(model)
        self.model, self.config, self.loss = model, config, loss or choose_loss(model)
        self.device = next(model.parameters()).device
        self.optimizer = torch.optim.AdamW(
            model.parameters(), betas=(0.9, 0.98), weight_decay=config.weight_decay, fused=True
        )

    def step(self, batch: Batch, rate: float) -> float:
        """Move the weights once, at the learning rate `rate`. Returns the loss before the move."""
        self.model.train()
        with autocast(self.device, wanted=self.config.mixed_precision):
            loss = self.loss(self.model, batch.to(self.device))
        self.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), self.config.max_gradient_norm)
        self.optimizer.param_groups[0]["lr"] = rate
        self.optimizer.step()
        return loss.item()

    @torch.no_grad()
    def validate(self, pairs: Sequence[Pair]) -> float:
        """The loss per token, with dropout off."""
        self.model.eval()
        total, tokens = 0.0, 0
        for batch in map(collate, group_by_length(pairs, self.config.batch_size)):
            total += self.loss(self.model, batch.to(self.device)).item() * count_labels(batch)
            tokens += count_labels(batch)
        return total / tokens

    def fit(
        self,
        train: Sequence[Pair],
        validation: Sequence[Pair],
        *,
        progress: bool = False,
        after_step: Callable[[State], object] | None = None,
        state: State | None = None,  # to carry on from
    ) -> History:
        """Train, and end with the weights of the epoch whose validation loss was lowest."""
        state = state or self.start(train)
        # Fail now on the longest pair. A table that grows on demand is then filled in 32 bits too.
        longest = max(len(p.source) for p in train), max(len(p.target) - 1 for p in train)
        try_lengths(self.model, *longest)
        with tqdm(
            **BAR, desc=translate("training"), initial=state.budget.progress, disable=not progress
        ) as bar:
            while not state.finished:
                for batch in self.batches(train, state):
                    loss = self.step(batch, learning_rate(state.budget.progress, self.config))
                    state.record_step(loss, count_labels(batch))
                    if after_step:
                        after_step(state)
                    bar.update(state.budget.progress - bar.n)
                loss = self.validate(validation)
                state.record_epoch(loss, self.model)
                epoch = len(state.history.train_loss)
                bar.set_postfix_str(translate(f"epoch {epoch}, validation loss {loss:.3f}"))
        if not state.best_weights:
            raise InputError("The loss is not a number. Check the masks and the learning rate.")
        self.model.load_state_dict(state.best_weights)
        return state.history

    def start(self, train: Sequence[Pair]) -> State:
        """The state before the first step."""
        torch.manual_seed(self.config.seed)  # dropout
        return State(Budget(self.config, math.ceil(len(train) / self.config.batch_size)))

    def batches(self, train: Sequence[Pair], state: State) -> Iterator[Batch]:
        """What is left of this epoch, until the budget is spent. Each epoch has its own order."""
        rng = random.Random(self.config.seed + 2**32 * len(state.history.train_loss))
        for group in group_by_length(train, self.config.batch_size, rng)[state.epoch.steps :]:
            if state.budget.progress >= 1:
                return
            batch = collate(group)
            if self.copies and self.config.word_dropout:
                batch = drop_words(batch, self.config.word_dropout, self.vocab_size)
            yield batch
