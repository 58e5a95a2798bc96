"""Training that ends once more of it does harm.

When the validation loss has not fallen for `patience` epochs, a long schedule may still be near its
peak, where the weights are noisy. So the best weights come back, and get one last epoch in which
the learning rate falls to 0. All this follows from the losses, so a checkpoint needs nothing more.
"""

import math
from collections.abc import Sequence

from torch import nn

from lessons_lib.training import TrainingConfig
from lessons_lib.training.schedule import Budget
from lessons_lib.training.state import State

PATIENCE = 3


def turning_epoch(losses: Sequence[float], patience: int) -> int | None:
    """The first epoch that comes `patience` after the best until then. 0 waits for ever."""
    best, lowest = 0, math.inf
    for epoch, loss in enumerate(losses, start=1):
        if loss < lowest:
            best, lowest = epoch, loss
        elif epoch - best == patience:
            return epoch
    return None


class PatientState(State):
    def __init__(self, config: TrainingConfig, n_pairs: int, patience: int) -> None:
        super().__init__(_CoolingBudget(config, math.ceil(n_pairs / config.batch_size), self))
        self.patience = patience

    @property
    def turn(self) -> int | None:
        return turning_epoch(self.history.validation_loss, self.patience)

    @property
    def stopped_early(self) -> bool:
        return self.turn is not None and self.turn < len(self.history.validation_loss)

    def record_epoch(self, validation_loss: float, model: nn.Module) -> None:
        super().record_epoch(validation_loss, model)
        if self.turn == len(self.history.validation_loss) and self.best_weights:
            model.load_state_dict(self.best_weights)


class _CoolingBudget(Budget):
    """After the turn, what is left of the schedule passes in one epoch."""

    def __init__(self, config: TrainingConfig, steps_per_epoch: int, state: PatientState) -> None:
        super().__init__(config, steps_per_epoch)
        self.warmup, self.steps_per_epoch, self.state = config.warmup, steps_per_epoch, state

    @property
    def progress(self) -> float:
        progress, turn = super().progress, self.state.turn
        if turn is None:
            return progress
        left = 1 - progress
        if progress < self.warmup:  # go on from where the falling rate is as low as it is now
            left = (1 - self.warmup) * progress / self.warmup
        return 1 - left * (turn + 1 - self.steps / self.steps_per_epoch)
