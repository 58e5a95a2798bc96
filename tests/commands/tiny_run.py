"""`lessons train` with two tiny presets. As a script, it can send itself a signal in mid-run."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

from lessons_lib.cli import main
from lessons_lib.model import ModelConfig
from lessons_lib.runs import report
from lessons_lib.runs.presets import PRESETS, Preset
from lessons_lib.training import Trainer, TrainingConfig

# 33 pairs in batches of 8: five steps an epoch, of which one has a single row.
_TINY = Preset(
    model=ModelConfig(d_model=16, n_heads=2, n_layers=1, d_ff=16, dropout=0.1),
    training=TrainingConfig(epochs=3, batch_size=8, word_dropout=0.2, mixed_precision=False),
    vocab_size=200,
    n_examples=33,
)
TINY_PRESETS = {
    "tiny": _TINY,
    "no-dropout": replace(
        _TINY,
        model=replace(_TINY.model, dropout=0.0),
        training=replace(_TINY.training, word_dropout=0.0),
    ),
}


def shrink(patch):
    """Keep ten examples for validation and testing, and write the history in place of a report."""
    whole = Preset.template_data

    def template_data(self, seed):
        splits = whole(self, seed)
        tests = {"test": splits.validation[9:10]}
        return replace(splits, validation=splits.validation[:9], tests=tests)

    def result_files(summarizer, record, history, results, n_train):
        losses = [*history.train_loss, *history.validation_loss]
        return {"metrics.json": str(losses).encode()}

    patch.setattr(Preset, "template_data", template_data)
    patch.setattr(report, "result_files", result_files)
    for name, preset in TINY_PRESETS.items():
        patch.setitem(PRESETS, name, preset)


def signal_in_step(patch, number, step):
    """The process gets a real signal while it takes that step, counted from 1."""
    real_step, steps = Trainer.step, count(1)

    def step_and_signal(self, batch, rate):
        if next(steps) == step:
            signal.raise_signal(number)
        return real_step(self, batch, rate)

    patch.setattr(Trainer, "step", step_and_signal)


def rising_losses(patch):
    """The validation loss is the number of steps so far, so the first epoch is the best."""

    def validate(self, pairs):
        return next(iter(self.optimizer.state.values()))["step"].item()

    patch.setattr(Trainer, "validate", validate)


def arguments(out, *more):
    return ["train", "--preset", "tiny", "--device", "cpu", "--out", str(out), *more]


def in_new_process(out, *more, launcher=(), **environment):
    return subprocess.run(
        [sys.executable, *launcher, str(Path(__file__)), *arguments(out, *more)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=600,
    )


if __name__ == "__main__":
    import pytest

    sys.path.append(str(Path(__file__).parents[2]))
    from tests.sweep.vary import vary

    vary()
    patch, rank = pytest.MonkeyPatch(), os.environ.get("RANK", "0")
    shrink(patch)
    if "RISING" in os.environ:
        rising_losses(patch)
    if "SIGNAL" in os.environ and rank == os.environ.get("SIGNAL_RANK", "0"):
        signal_in_step(patch, signal.Signals[os.environ["SIGNAL"]], int(os.environ["STEP"]))
    sys.exit(main([word.replace("{rank}", rank) for word in sys.argv[1:]]))
