"""Find the one test set that several systems share, or refuse to compare them."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence

from lessons_lib.data import UNSEEN_TEMPLATES, Example
from lessons_lib.errors import InputError
from lessons_lib.invocation import command
from lessons_lib.runs.headlines import fits, one_for_each
from lessons_lib.runs.systems import System

logger = logging.getLogger(__name__)

Tests = Mapping[str, Sequence[Example]]


def choose_test(tests: Tests, systems: Mapping[str, System], wanted: str | None) -> str:
    """The wanted one of `tests`, or else the strictest for which every system has headlines."""
    if wanted is not None:
        if wanted not in tests:
            raise InputError(f"There is no test set {wanted!r}. Choose from {_listed(tests)}.")
        return wanted
    # A set with some examples left out is stricter than the whole.
    names = sorted(tests, key=lambda name: (name != UNSEEN_TEMPLATES, len(tests[name])))
    shared = [n for n in names if all(_answered(s, tests, n) for s in systems.values())]
    if len(shared) > 1:
        logger.info(f"Comparing on {shared[0]!r}. --test-set also takes {_listed(shared[1:])}.")
    return shared[0] if shared else max(names, key=lambda name: len(tests[name]))


def headlines_for(system: System, tests: Tests, test: str, *, name: str) -> list[str]:
    """The system's headlines for `tests[test]`, in its order."""
    whole = _answered(system, tests, test) or tests[test]
    if system.lines is not None:
        examples, headlines = whole, one_for_each(whole, system.lines, name=name)
    elif own := [p for p in system.tests.values() if _count(p.examples) == _count(whole)]:
        examples, headlines = own[0].examples, own[0].headlines
    else:
        common, size = max(
            ((_count(p.examples) & _count(whole)).total(), len(p.examples))
            for p in system.tests.values()
        )
        raise InputError(
            f"{name} was tested on other examples: of its {size:,} articles with their references, "
            f"{common:,} are among the {len(whole):,} of the test set {test!r}. Scores on "
            "different test sets cannot be compared. Score each model on one, with "
            f"`{command('evaluate', '--model', 'RUN', '--data', 'TEST', '--save', 'FILE.xlsx')}`, "
            "and compare those files."
        )
    waiting: dict[tuple[str, str], list[str]] = {}  # an example may stand in a test set twice
    for example, headline in zip(examples, headlines, strict=True):
        waiting.setdefault(_key(example), []).append(headline)
    return [waiting[_key(example)].pop(0) for example in tests[test]]


def _answered(system: System, tests: Tests, test: str) -> Sequence[Example] | None:
    """The set that the system has headlines for: this one, or one of `tests` that includes it."""
    wholes = [examples for examples in tests.values() if _count(tests[test]) <= _count(examples)]
    # The largest first, because lines that end in empty headlines may fit a smaller set too.
    for whole in sorted(wholes, key=len, reverse=True):
        if system.lines is not None and fits(system.lines, len(whole)):
            return whole
        if any(_count(p.examples) == _count(whole) for p in system.tests.values()):
            return whole
    return None


def _key(example: Example) -> tuple[str, str]:
    return example.article, example.summary


def _count(examples: Sequence[Example]) -> Counter[tuple[str, str]]:
    return Counter(map(_key, examples))


def _listed(names: Tests | Sequence[str]) -> str:
    return ", ".join(map(repr, names))
