"""The same steps as one process would take, with each batch's rows dealt out among several."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from lessons_lib.runs.saved import describe_model
from lessons_lib.runs.team import Team
from lessons_lib.text import Batch, Pair
from lessons_lib.training import Trainer, TrainingConfig, count_labels
from lessons_lib.training.loss import Loss, choose_loss


class TeamTrainer(Trainer):
    """Every process is given the same batches, and runs the model on its own rows of each."""

    def __init__(
        self, model: nn.Module, config: TrainingConfig, team: Team, *, loss: Loss | None = None
    ) -> None:
        super().__init__(model, config, loss=self._own_loss)
        self.team, self.whole_loss = team, loss or choose_loss(model)
        # Its backward pass averages the gradients. A user's model may leave some weights unused.
        own_code = "own code" in describe_model(model)
        self.shared_model = DistributedDataParallel(model, find_unused_parameters=own_code)

    def step(self, batch: Batch, rate: float) -> float:
        return self._mean(super().step(batch, rate))

    def validate(self, pairs: Sequence[Pair]) -> float:
        return self._mean(super().validate(pairs))

    def _own_loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """Weighted by tokens, so that the mean over the processes is the whole batch's loss."""
        rows = slice(self.team.rank, None, self.team.size)
        own = Batch(batch.source[rows], batch.target[rows])
        weight = self.team.size * count_labels(own) / count_labels(batch)
        if not weight:  # a last, short batch has no row for this process, which must still join in
            own = Batch(batch.source[:1], batch.target[:1])
        return weight * self.whole_loss(self.shared_model if model.training else model, own)

    def _mean(self, value: float) -> float:
        return self.team.sum(value)[0] / self.team.size
