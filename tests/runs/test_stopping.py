"""Patience, on losses that are given and a clock that is made up."""

import itertools
import math
from types import SimpleNamespace

import pytest
import torch

from lessons_lib.runs.stopping import PatientState, turning_epoch
from lessons_lib.training import Trainer, schedule
from tests.runs.test_checkpoint import TRAIN, new_trainer

STEPS = 4  # in an epoch


@pytest.mark.parametrize(
    ("losses", "patience", "turn"),
    [
        ([5, 4, 3, 2], 1, None),
        ([5, 4, 6, 6, 3, 6, 6], 3, None),
        ([5, 4, 6, 5, 4, 1], 3, 5),
        ([5, math.nan, math.nan], 2, 3),
        ([1, 2, 3, 4, 5], 0, None),
    ],
)
def test_the_turn(losses, patience, turn):
    assert turning_epoch(losses, patience) == turn


@pytest.mark.parametrize("length", [{"epochs": 20}, {"minutes": 1}, {"minutes": 600}])
@pytest.mark.parametrize(("last", "best"), [(1.0, 5), (9.0, 2)])
def test_the_best_weights_cool_down_for_one_epoch(monkeypatch, length, last, best):
    monkeypatch.setattr(schedule, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    trainer, losses = new_trainer(**length), iter([3.0, 2.0, 4.0, 5.0, last])
    rates, weights = [], []

    def step(batch, rate):
        rates.append(rate)
        weights.append(next(trainer.model.parameters()).detach().clone())
        return Trainer.step(trainer, batch, rate)

    trainer.step, trainer.validate = step, lambda pairs: next(losses)
    state = PatientState(trainer.config, len(TRAIN), patience=2)
    history = trainer.fit(TRAIN, TRAIN, state=state)
    assert (len(rates), history.best_epoch, state.stopped_early) == (5 * STEPS, best, True)
    assert torch.equal(weights[4 * STEPS], weights[2 * STEPS])
    before, *cooling = rates[-STEPS - 1 :]
    assert [rate / before for rate in cooling] == pytest.approx([1, 0.75, 0.5, 0.25], abs=0.15)


def test_a_plain_fit_never_stops_early():
    trainer, losses = new_trainer(epochs=8), itertools.count(1.0)
    trainer.validate = lambda pairs: next(losses)
    assert len(trainer.fit(TRAIN, TRAIN).train_loss) == 8
