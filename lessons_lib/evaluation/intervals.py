"""How far a mean might move with another test set of the same size."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lessons_lib.language import translate


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return translate(f"{self.mean:.1f} ({self.low:.1f} to {self.high:.1f})")


def bootstrap(scores: ArrayLike, *, resamples: int = 1000, seed: int = 0) -> Interval:
    """The mean of one score an example, with its 95% percentile bootstrap interval.

    To compare two systems, give their differences on the same examples.
    """
    values = np.asarray(scores, dtype=float)
    rng = np.random.default_rng(seed)
    means = [rng.choice(values, size=len(values), replace=True).mean() for _ in range(resamples)]
    low, high = np.percentile(means, [2.5, 97.5])
    return Interval(float(values.mean()), float(low), float(high))
