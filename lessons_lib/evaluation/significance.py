"""Whether a difference between two systems on the same examples could be chance."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

LEVEL = 0.05


def p_value(differences: ArrayLike, *, resamples: int = 9999, seed: int = 0) -> float:
    """The two-sided paired permutation test, on one difference an example.

    If two systems were equally good, each difference could as well have had the other sign. This
    is the share of such sign changes that leave a total at least as far from 0 as the real one.
    """
    values = np.asarray(differences, dtype=float)
    values = values[values != 0]
    if 2 ** len(values) <= resamples:  # few enough to try them all
        totals = [values @ signs for signs in product((1, -1), repeat=len(values))]
    else:
        rng = np.random.default_rng(seed)
        totals = [values @ rng.choice((1, -1), len(values)) for _ in range(resamples)]
        totals.append(values.sum())  # the real signs count too, so p is never 0
    return float(np.mean(np.abs(totals) >= abs(values.sum()) - 1e-9))


def holm(p_values: Sequence[float]) -> list[float]:
    """Among many tests, some p-values are small by luck. Holm's correction raises them for it."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist()
