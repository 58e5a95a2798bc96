"""Every measure in one form, so that any of them can be averaged over seeds and subtracted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lessons_lib.data.examples import Example
from lessons_lib.evaluation.facts import fact_accuracy
from lessons_lib.evaluation.intervals import Interval
from lessons_lib.evaluation.scores import score

# By the name that is typed, the name that is shown.
MEASURES = {
    "rouge-1": "ROUGE-1",
    "rouge-2": "ROUGE-2",
    "rouge-l": "ROUGE-L",
    "word-rouge-1": "word ROUGE-1",
    "word-rouge-2": "word ROUGE-2",
    "word-rouge-l": "word ROUGE-L",
    "names": "names right",
    "numbers": "numbers right",
}


@dataclass(frozen=True)
class Points:
    """What each example earned, and in how many tries: one for ROUGE, and else one a fact."""

    earned: NDArray[np.float64]  # (examples,), up to 100 a try
    tries: NDArray[np.float64]  # (examples,)

    @property
    def mean(self) -> float:
        return float(self.earned.sum() / self.tries.sum())

    def interval(self, *, resamples: int = 1000, seed: int = 0) -> Interval:
        """As `bootstrap` does, and with its draws. An example's facts are drawn together."""
        rng, count = np.random.default_rng(seed), len(self.earned)
        draws = (rng.choice(count, size=count) for _ in range(resamples))
        means = [self.earned[rows].sum() / self.tries[rows].sum() for rows in draws]
        return Interval(self.mean, *np.percentile(means, [2.5, 97.5]).tolist())


def measure_all(examples: Sequence[Example], headlines: Sequence[str]) -> dict[str, Points]:
    """The points by each of `MEASURES`. Names or numbers are left out if no reference has any."""
    points = {
        ("word-" if unit == "words" else "") + metric: Points(values, np.ones(len(values)))
        for unit, metrics in score(examples, headlines).rouge.items()
        for metric, values in metrics.items()
    }
    tallies = [fact_accuracy([e], [h]) for e, h in zip(examples, headlines, strict=True)]
    for kind in ("names", "numbers"):
        if counts := [(t[kind].right, t[kind].total) for t in tallies if t[kind].total]:
            right, total = np.array(counts, dtype=float).T
            points[kind] = Points(100 * right, total)
    return points
