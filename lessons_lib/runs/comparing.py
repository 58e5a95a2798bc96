"""What `lessons compare` does: from runs and prediction files to tables and a figure."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lessons_lib.data import Example
from lessons_lib.errors import InputError
from lessons_lib.evaluation import Standings, lead, rank_systems, score
from lessons_lib.evaluation.markup import to_csv, to_latex, to_markdown
from lessons_lib.evaluation.standings_tables import number_tables, reader_tables
from lessons_lib.runs.folder import refuse_to_replace, write_files
from lessons_lib.runs.matching import choose_test, headlines_for
from lessons_lib.runs.saved import load_model
from lessons_lib.runs.systems import Source, load_systems, printable, seed_groups
from lessons_lib.training import History

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class SystemComparison:
    """As a cell's last line, it shows its tables."""

    test_set: str
    standings: Standings
    histories: dict[str, list[History]]  # by run, or by group of seeds

    def __repr__(self) -> str:
        return to_markdown(reader_tables(self.standings, self.test_set))

    _repr_markdown_ = __repr__

    def plot(self) -> "Figure":
        from lessons_lib.plots import plot_standings  # matplotlib would slow down `summarize`

        return plot_standings(self.standings, self.histories)

    def save(self, folder: Path | str, *, overwrite: bool = False) -> None:
        from lessons_lib.plots.style import figure_files

        files = {
            "comparison.md": repr(self).encode("utf-8"),
            "comparison.tex": to_latex(reader_tables(self.standings, self.test_set)).encode(
                "utf-8"
            ),
            **{f"{name}.csv": to_csv(rows) for name, rows in number_tables(self.standings).items()},
            **figure_files(self.plot(), "comparison"),
        }
        refuse_to_replace([Path(folder, name) for name in files], overwrite=overwrite)
        write_files(Path(folder), files)


def compare_systems(
    sources: Mapping[str, Source] | Sequence[str | Path],
    *,
    examples: Sequence[Example] | None = None,
    test_set: str | None = None,
    measure: str = "rouge-l",
    lead_length: int | None = None,
) -> SystemComparison:
    """Compare runs, prediction files or lists of headlines, and the lead baseline.

    The test set is `examples`, which `test_set` then names. Without them it is one of the first
    run's or workbook's, which `test_set` chooses.
    """
    systems = load_systems(sources)
    recorded = [system.tests for system in systems.values() if system.tests]
    if examples:
        tests = {test_set or "test": examples}
    elif recorded:
        tests = {name: predictions.examples for name, predictions in recorded[0].items()}
    else:
        raise InputError(
            "Headlines alone do not say which articles they are for. "
            "Give the test set too: --data PATH, or examples= in Python."
        )
    test = choose_test(tests, systems, test_set)
    headlines = {name: headlines_for(s, tests, test, name=name) for name, s in systems.items()}
    lengths = {predictions.lead_length for own in recorded for predictions in own.values()}
    groups = seed_groups(systems)
    standings = rank_systems(
        tests[test],
        headlines,
        lead_length=lead_length or _strongest_lead(tests[test], lengths),
        groups=groups,
        measure=measure,
    )
    group_of = {name: group for group, names in groups.items() for name in names}
    histories: dict[str, list[History]] = {}
    for name, system in systems.items():
        if system.history:
            histories.setdefault(group_of.get(name, name), []).append(system.history)
            if "seed" not in system.settings:
                logger.warning(
                    f"{name} does not record its settings, so it is in no group of seeds."
                )
    return SystemComparison(printable(test), standings, histories)


def _strongest_lead(examples: Sequence[Example], lengths: set[int]) -> int:
    """Of the lengths that the systems chose on validation data, or else as `evaluate` has it."""
    if not lengths:
        return load_model().lead_length
    return max(sorted(lengths), key=lambda n: score(examples, lead(examples, n)).rouge_l.mean())
