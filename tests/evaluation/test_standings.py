"""The statistics of a comparison, against scipy's."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from lessons_lib.data import SEEN, UNSEEN_TEMPLATES, Example, template_splits
from lessons_lib.errors import InputError
from lessons_lib.evaluation import bootstrap, holm, lead, p_value, rank_systems, score, verdicts
from lessons_lib.evaluation.measures import Points
from lessons_lib.evaluation.scores import beside_lead

EXAMPLES = template_splits(n_train=1, n_validation=1, n_test=40).tests[SEEN]


def noisy(kept, seed=0):
    """Each reference, with this share of its characters."""
    rng = np.random.default_rng(seed)
    return ["".join(c for c in e.summary if rng.random() < kept) for e in EXAMPLES]


def scipy_p(a, b):
    def gap(a, b, axis):
        return np.mean(a - b, axis=axis)

    return stats.permutation_test((a, b), gap, permutation_type="samples", rng=1).pvalue


@pytest.mark.parametrize(("size", "tolerance"), [(2, 0), (7, 0), (13, 0), (14, 0.03), (300, 0.03)])
@pytest.mark.parametrize("shift", [0, 0.25, -1])
def test_p_values(size, tolerance, shift):
    a, b = np.random.default_rng(size).integers(-8, 9, size=(2, size)) / 4  # with exact ties
    assert p_value(a + shift - b) == pytest.approx(scipy_p(a + shift, b), abs=tolerance + 1e-9)


def test_p_is_the_sign_test_when_all_differences_are_of_one_size():
    assert p_value([5] * 9 + [-5] * 2 + [0] * 500) == pytest.approx(stats.binomtest(9, 11).pvalue)
    assert p_value([0] * 50) == 1
    assert p_value([1] * 50) == 1 / 10_000


def test_holm_is_the_largest_bonferroni_p_of_any_set_that_holds_the_test():
    p = [0.04, 0.001, 0.6, 0.012, 0.04, 0.9]
    sets = [s for size in range(1, 7) for s in combinations(range(6), size)]
    wanted = [max(min(1, len(s) * min(p[j] for j in s)) for s in sets if i in s) for i in range(6)]
    assert holm(p) == pytest.approx(wanted)


def test_the_interval_of_facts_draws_whole_examples():
    rng = np.random.default_rng(0)
    tries = rng.integers(1, 6, 150).astype(float)
    earned = 100 * tries * rng.integers(0, 2, 150)
    wanted = stats.bootstrap(
        (earned, tries), lambda e, t: e.sum() / t.sum(), paired=True, method="percentile", rng=1
    ).confidence_interval
    found = Points(earned, tries).interval()
    assert (found.low, found.high) == pytest.approx(wanted, abs=1)


def test_scores_spreads_and_differences():
    headlines = {f"s{seed}": noisy(0.7, seed) for seed in range(3)} | {"other": noisy(0.66, 9)}
    found = rank_systems(EXAMPLES, headlines, lead_length=20, groups={"g": ["s0", "s1", "s2"]})
    *seeds, other = (score(EXAMPLES, texts) for texts in headlines.values())
    assert found.scores["other"]["word-rouge-2"] == bootstrap(other.rouge["words"]["rouge-2"])
    assert found.scores["other"]["names"].mean == pytest.approx(other.facts["names"].percent)

    means, spread = [s.rouge_l.mean() for s in seeds], found.spreads["g"]["rouge-l"]
    assert (spread.mean, spread.deviation) == pytest.approx((stats.tmean(means), stats.tstd(means)))

    first, *rest = found.differences
    assert (first.higher, first.lower) == ("g", "other")
    assert [(d.lower, d.verdict) for d in rest] == [("first 20 characters", "A is better")] * 2
    group = np.mean([s.rouge_l for s in seeds], axis=0)
    wanted = stats.bootstrap((group - other.rouge_l,), np.mean, method="percentile", rng=1)
    assert (first.interval.low, first.interval.high) == pytest.approx(
        wanted.confidence_interval, abs=0.4
    )
    assert first.p == pytest.approx(scipy_p(group, other.rouge_l), abs=0.03)


def test_one_lucky_seed_does_not_make_a_group_better():
    headlines = {"lucky": noisy(1), "usual": noisy(0.5), "other": noisy(0.55)}
    found = rank_systems(EXAMPLES, headlines, lead_length=1, groups={"g": ["lucky", "usual"]})
    assert found.differences[0].verdict == "depends on the seed"


def test_seeds_alone_are_set_against_each_other():
    headlines = {"a": noisy(0.9), "b": noisy(0.9)}
    first = rank_systems(EXAMPLES, headlines, lead_length=1, groups={"g": ["a", "b"]}).differences[
        0
    ]
    assert (first.higher, first.lower, first.p, first.verdict) == ("a", "b", 1, "could be chance")


def test_many_systems_are_set_against_the_first_and_the_baseline():
    headlines = {str(seed): noisy(0.5, seed)[:4] for seed in range(9)}
    found = rank_systems(EXAMPLES[:4], headlines, lead_length=1, groups={})
    assert len(found.differences) == 9 + 8
    assert all({"0", "first 1 characters"} & {d.higher, d.lower} for d in found.differences)


def test_a_measure_that_the_test_set_lacks_is_refused():
    with pytest.raises(InputError, match="no measure 'names'"):
        rank_systems(
            [Example("甲乙", "甲")], {"a": ["甲"]}, lead_length=1, groups={}, measure="names"
        )


def test_verdicts_start_with_the_hardest_set_whatever_its_name():
    better, level, worse = (
        beside_lead(EXAMPLES, texts, 20) for texts in (noisy(1), lead(EXAMPLES, 20), noisy(0))
    )
    found = verdicts({"a": better, "b": worse, "c": level})
    assert [(v.test_set, v.relation) for v in found] == [
        ("b", "worse than"),
        ("c", "level with"),
        ("a", "better than"),
    ]
    first = verdicts({SEEN: worse, UNSEEN_TEMPLATES: level})[0]
    assert first.test_set == UNSEEN_TEMPLATES and "real news" in first.limit


def test_three_examples_prove_nothing():
    result = beside_lead(EXAMPLES[:3], noisy(1)[:3], 20)
    assert result.gain.low > 0 and verdicts({"test": result})[0].relation == "level with"
