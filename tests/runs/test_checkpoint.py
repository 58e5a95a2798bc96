"""What a checkpoint holds, and what is said of one that cannot be used."""

import itertools
import random
from types import SimpleNamespace

import pytest
import torch

from lessons_lib.errors import InputError
from lessons_lib.model import ModelConfig, Transformer
from lessons_lib.runs import checkpoint
from lessons_lib.runs.checkpoint import load_checkpoint, restore, save_checkpoint
from lessons_lib.runs.folder import CHECKPOINT
from lessons_lib.text import Pair
from lessons_lib.training import Trainer, TrainingConfig, schedule

_rng = random.Random(0)
TRAIN = [Pair([*_rng.choices(range(4, 12), k=n), 2], [1, 4, 4, 2]) for n in range(1, 9)]


def new_trainer(d_model=8, **settings):
    torch.manual_seed(0)
    model = Transformer(12, ModelConfig(d_model, n_heads=2, n_layers=1, d_ff=8, dropout=0))
    return Trainer(model, TrainingConfig(batch_size=2, learning_rate=0.05, **settings))


def fit_saving(folder, trainer, step):
    def save(state):
        if state.budget.steps == step:
            save_checkpoint(folder, {}, trainer, state, sizes=(12, 9, 3))

    return trainer.fit(TRAIN, TRAIN, after_step=save)


def resumed(folder, trainer):
    state = trainer.start(TRAIN)
    restore(load_checkpoint(folder), trainer, state)
    return state


@pytest.mark.trains
def test_the_best_weights_from_before_the_break_are_the_ones_kept(tmp_path, monkeypatch):
    losses = iter([3.0, 1.0, 2.0, 2.0, 2.0, 2.0])  # five epochs, and the last again
    monkeypatch.setattr(Trainer, "validate", lambda self, pairs: next(losses))
    first, second = new_trainer(epochs=5), new_trainer(epochs=5)
    history = fit_saving(tmp_path, first, step=18)
    assert history.best_epoch == 2
    again = second.fit(TRAIN, TRAIN, state=resumed(tmp_path, second))
    assert (again.train_loss, again.best_epoch) == (history.train_loss, history.best_epoch)
    torch.testing.assert_close(second.model.state_dict(), first.model.state_dict(), rtol=0, atol=0)


def test_time_spent_counts_and_the_pause_does_not(tmp_path, monkeypatch):
    ten_seconds_a_step = SimpleNamespace(monotonic=itertools.count(0, 10).__next__)
    monkeypatch.setattr(schedule, "time", ten_seconds_a_step)
    fit_saving(tmp_path, new_trainer(minutes=1), step=2)
    trainer, seconds = new_trainer(minutes=1), []
    state = resumed(tmp_path, trainer)
    trainer.fit(TRAIN, TRAIN, state=state, after_step=lambda s: seconds.append(s.budget.seconds))
    assert seconds == [30, 40, 50, 60]


@pytest.mark.parametrize("kept", [0, 100, -1])
def test_a_file_cut_short_is_called_damaged(tmp_path, kept):
    fit_saving(tmp_path, new_trainer(epochs=1), step=1)
    path = tmp_path / CHECKPOINT
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"damaged.*--overwrite"):
        load_checkpoint(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-3000] + bytes(3000),
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: data.replace(rb'"steps\": 1', rb'"steps\": 3'),
    ],
)
def test_a_file_of_the_right_length_with_other_content_is_called_damaged(tmp_path, damage):
    fit_saving(tmp_path, new_trainer(epochs=1), step=1)
    path = tmp_path / CHECKPOINT
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"damaged \(its content is not what was written"):
        load_checkpoint(tmp_path)


def test_another_format_version_is_named(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "FORMAT_VERSION", 99)
        fit_saving(tmp_path, new_trainer(epochs=1), step=1)
    with pytest.raises(InputError, match="format version 99"):
        load_checkpoint(tmp_path)


def test_weights_of_another_model_are_refused(tmp_path):
    fit_saving(tmp_path, new_trainer(epochs=1), step=1)
    with pytest.raises(InputError, match="does not fit the model"):
        resumed(tmp_path, new_trainer(d_model=4))


def test_a_write_that_fails_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("No space left on device")

    fit_saving(tmp_path, new_trainer(epochs=1), step=1)
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        fit_saving(tmp_path, new_trainer(epochs=1), step=3)
    assert load_checkpoint(tmp_path).progress["steps"] == 1
