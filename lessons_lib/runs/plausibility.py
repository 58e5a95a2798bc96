"""Whether a checkpoint's content could have come from training. Format 1 has no checksum."""

import math
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from lessons_lib.runs.recipe import Recipe
from lessons_lib.runs.settings import checked
from lessons_lib.training.state import Epoch, History

LONGEST_STEP = 3600  # seconds by which a time budget may be overrun


def check_sense(
    recipe: Recipe, progress: Mapping[str, Any], groups: Mapping[str, Mapping[str, Tensor]]
) -> None:
    """Raises ValueError, or what a missing or mistyped entry raises."""
    _require(checked("seed", recipe["the seed"]) == recipe["the seed"], "its seed is no number")
    _check_progress(recipe, progress)
    shapes = {name: tensor.shape for name, tensor in groups["model"].items()}
    best = {name: tensor.shape for name, tensor in groups.get("best", {}).items()}
    _require(best == (shapes if progress["history"]["best_epoch"] else {}), "weights are missing")
    moments = [members for group, members in groups.items() if group.isdigit()]
    _require(
        sorted(members["exp_avg"].shape for members in moments) == sorted(shapes.values()),
        "AdamW's averages do not fit the weights",
    )
    for name, tensor in (*groups["model"].items(), *groups.get("best", {}).items()):
        _require(bool((tensor.abs() < 1e4).all()), f"{name} holds impossible values")
        if name.endswith("weight"):  # a bias may start at 0
            _require(int((tensor == 0).sum()) < 4, f"{name} holds zeros in place of weights")
    for members in moments:
        mean, square = members["exp_avg"], members["exp_avg_sq"]
        _require(members["step"].item() == progress["steps"], "its counts of steps disagree")
        # With betas of 0.9 and 0.98, mean² is at most 2.9 times the mean square.
        fits = mean.shape == square.shape and (mean**2 <= 3 * square + 1e-30).all()
        _require(bool(fits and square.isfinite().all()), "AdamW's averages are impossible")


def _check_progress(recipe: Recipe, progress: Mapping[str, Any]) -> None:
    steps, seconds = progress["steps"], progress["seconds"]
    epoch, history = Epoch(**progress["epoch"]), History(**progress["history"])
    losses = history.validation_loss
    counts = steps, epoch.steps, epoch.tokens, history.best_epoch
    amounts = seconds, history.seconds, epoch.total_loss, *history.train_loss, *losses
    _require(all(type(n) is int and 0 <= n < 2**53 for n in counts), "a count is impossible")
    _require(all(0 <= x < math.inf for x in amounts), "a time or a loss is impossible")
    _require(
        len(losses) == len(history.train_loss)
        and history.best_epoch == (losses.index(min(losses)) + 1 if losses else 0),
        "its losses do not fit its best epoch",
    )

    n_pairs = int(str(recipe["the training data"]).split()[0].replace(",", ""))
    per_epoch = math.ceil(n_pairs / checked("batch_size", recipe["the preset's batch_size"]))
    length, unit = str(recipe["the length"]).split()
    timed = unit == "minutes"
    spent = seconds / 60 if timed else steps / per_epoch
    missing = len(losses) * per_epoch + epoch.steps - steps
    cut_short = timed and spent >= float(length) and not epoch.steps and 0 < missing < per_epoch
    _require(
        (cut_short or not missing)
        and epoch.steps <= min(per_epoch, epoch.tokens)
        and bool(epoch.steps) == bool(epoch.tokens),
        "its counts of steps disagree",
    )
    _require(
        history.seconds <= seconds and spent <= float(length) + timed * LONGEST_STEP / 60,
        "its time or its steps go beyond the run's length",
    )


def _require(holds: bool, cause: str) -> None:
    if not holds:
        raise ValueError(cause)
