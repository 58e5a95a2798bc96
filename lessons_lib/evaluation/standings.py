"""Several systems on one test set: their scores, and the difference between each two."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import mean, stdev

import numpy as np

from lessons_lib.data.examples import Example
from lessons_lib.errors import InputError
from lessons_lib.evaluation.baselines import lead
from lessons_lib.evaluation.intervals import Interval
from lessons_lib.evaluation.measures import Points, measure_all
from lessons_lib.evaluation.significance import LEVEL, holm, p_value

MOST_FOR_ALL_PAIRS = 8  # with more systems, each is set against the first and the baseline


@dataclass(frozen=True)
class Spread:
    """One score over runs that differ only by seed."""

    runs: int
    mean: float
    deviation: float  # the sample standard deviation
    lowest: float
    highest: float


@dataclass(frozen=True)
class Difference:
    """A, which has the higher score, minus B. A group of seeds counts as its mean."""

    higher: str
    lower: str
    interval: Interval
    p: float
    corrected_p: float  # for the number of differences that were tested
    closest: float  # the worst seed of `higher` minus the best seed of `lower`

    @property
    def verdict(self) -> str:
        if self.corrected_p >= LEVEL or self.interval.low <= 0:
            return "could be chance"
        return "A is better" if self.closest > 0 else "depends on the seed"


@dataclass(frozen=True)
class Standings:
    examples: int
    measure: str  # the one in `differences`
    scores: dict[str, dict[str, Interval]]  # by system and measure; the lead baseline is last
    spreads: dict[str, dict[str, Spread]]  # by group of seeds and measure
    differences: list[Difference]


def rank_systems(
    examples: Sequence[Example],
    headlines: Mapping[str, Sequence[str]],
    *,
    lead_length: int,
    groups: Mapping[str, Sequence[str]],
    measure: str = "rouge-l",
) -> Standings:
    """`headlines` is by system. `groups` names each set of systems that differ only by seed."""
    baseline = f"first {lead_length} characters"
    if baseline in headlines:
        raise InputError(f"{baseline!r} is the baseline's name. Give your system another.")
    by_lead = measure_all(examples, lead(examples, lead_length))
    if measure not in by_lead:
        raise InputError(
            f"This test set has no measure {measure!r}. Choose from {', '.join(by_lead)}."
        )
    points = {name: measure_all(examples, texts) for name, texts in headlines.items()}
    points[baseline] = by_lead
    scores = {name: {m: p.interval() for m, p in row.items()} for name, row in points.items()}
    spreads = {
        group: {m: _spread([scores[name][m].mean for name in names]) for m in by_lead}
        for group, names in groups.items()
    }
    # With nothing else to set them against, the seeds of one group are set against each other.
    group_of = {n: g for g, names in groups.items() if len(names) < len(headlines) for n in names}
    rivals: dict[str, list[Points]] = {}
    for name, row in points.items():
        rivals.setdefault(group_of.get(name, name), []).append(row[measure])
    return Standings(len(examples), measure, scores, spreads, _differences(rivals))


def _spread(means: list[float]) -> Spread:
    return Spread(len(means), mean(means), stdev(means), min(means), max(means))


def _differences(rivals: Mapping[str, list[Points]]) -> list[Difference]:
    means = {name: [run.mean for run in runs] for name, runs in rivals.items()}
    earned = {name: np.mean([run.earned for run in runs], axis=0) for name, runs in rivals.items()}
    pairs = list(combinations(sorted(rivals, key=lambda name: -mean(means[name])), 2))
    if len(rivals) > MOST_FOR_ALL_PAIRS:
        first, *_, baseline = rivals
        pairs = [pair for pair in pairs if first in pair or baseline in pair]
    gaps = [Points(earned[a] - earned[b], rivals[a][0].tries) for a, b in pairs]
    p_values = [p_value(gap.earned) for gap in gaps]
    return [
        Difference(a, b, gap.interval(), p, corrected, closest=min(means[a]) - max(means[b]))
        for (a, b), gap, p, corrected in zip(pairs, gaps, p_values, holm(p_values), strict=True)
    ]
