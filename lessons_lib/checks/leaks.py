"""The check for how much of an article's wording was seen in training."""

from lessons_lib.checks.cases import Function, Quirks, judge
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check

CASES = [
    (["abcd"], "abcx", 2),
    (["abc", "def"], "bcdef", 2),
    (["xabcd", "cde"], "abcdeabcqq", 3),
    (["飞鹰队夺冠", "雪豹队获胜"], "海燕队夺冠雪豹队夺冠", 3),
    (["aab"], "aaaaabc", 2),
]
MISTAKES = (
    *("last-run-lost", "last-run-lost/training", "runs-do-not-overlap", "texts-joined"),
    *("repeats-counted-once", "new-share", "percent", "divided-by-length", "first-text-only"),
)


def check_seen_share(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(train, article, n)` is the share of its runs of `n` characters that `train` has."""
    return run_check(
        "leaks", "seen-share", judge("seen-share", fn, _share, CASES, MISTAKES), lang=lang
    )


def _share(quirks: Quirks, train: list[str], article: str, n: int) -> float:
    step = n if "runs-do-not-overlap" in quirks else 1
    starts = range(0, len(article) - n + ("last-run-lost" not in quirks), step)
    runs = [article[start : start + n] for start in starts]
    runs = list(set(runs)) if "repeats-counted-once" in quirks else runs
    train = ["".join(train)] if "texts-joined" in quirks else train
    train = train[:1] if "first-text-only" in quirks else train
    train = [text[:-1] for text in train] if "last-run-lost/training" in quirks else train
    seen = sum(any(run in text for text in train) for run in runs)
    share = seen / (len(article) if "divided-by-length" in quirks else len(runs))
    return (1 - share if "new-share" in quirks else share) * (100 if "percent" in quirks else 1)
