"""The check for how often a metric orders two headlines as a judge does."""

from itertools import combinations, pairwise

from lessons_lib.checks.cases import Function, Quirks, judge
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check

MISTAKES = (
    *("equal-marks-counted/as-wrong", "equal-marks-counted/as-half", "equal-marks-counted/if-tied"),
    *("tied-scores/right", "tied-scores/wrong", "tied-scores/skipped", "neighbours-only"),
    *("one-direction/falling", "one-direction/rising", "order-reversed", "percent"),
)
_CASES = (
    ([10, 30, 20], [0, 1, 2]),
    ([50, 50, 20], [2, 1, 0]),
    ([40, 70, 10, 20], [1, 1, 0, 2]),
    ([35, 80, 35, 60, 60, 90, 15], [1, 2, 0, 3, 3, 1, 0]),
    ([20, 20, 75, 45, 90, 10], [0, 2, 2, 1, 3, 1]),
)


def check_agreement(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(scores, marks)` returns the share of pairs, 0 to 1, that both put in the same order.

    A pair with equal marks is left out. Otherwise, one with equal scores counts as half.
    """
    probes = judge("agreement", fn, _agreement, _CASES, MISTAKES)
    return run_check("agreement", "agreement", probes, lang=lang)


def _agreement(quirks: Quirks, scores: list[int], marks: list[int]) -> float:
    form = dict(quirk.partition("/")[::2] for quirk in quirks)
    places, credits = range(len(scores)), []
    for i, j in pairwise(places) if "neighbours-only" in form else combinations(places, 2):
        score_gap, mark_gap = scores[i] - scores[j], marks[i] - marks[j]
        if form.get("one-direction") == ("rising" if mark_gap > 0 else "falling"):
            continue
        credit: float | None = (score_gap * mark_gap > 0) != ("order-reversed" in form)
        if mark_gap == 0:
            ways = {"as-wrong": 0, "as-half": 0.5, "if-tied": 0.5 * (score_gap == 0)}
            credit = ways.get(form.get("equal-marks-counted", ""))
        elif score_gap == 0:
            credit = {"right": 1, "wrong": 0, "skipped": None}.get(form.get("tied-scores", ""), 0.5)
        credits += [] if credit is None else [credit]
    return sum(credits) / max(len(credits), 1) * (100 if "percent" in form else 1)
