"""Standings as tables: rounded for a reader, and a number to a cell for a spreadsheet."""

from dataclasses import astuple

from lessons_lib.evaluation.markup import Table
from lessons_lib.evaluation.measures import MEASURES
from lessons_lib.evaluation.standings import Standings
from lessons_lib.language import translate

_FAMILIES = {
    "ROUGE F1 by character": ("rouge-1", "rouge-2", "rouge-l"),
    "ROUGE F1 by word": ("word-rouge-1", "word-rouge-2", "word-rouge-l"),
    "Percent of the facts in the references that the headlines state": ("names", "numbers"),
}


def reader_tables(standings: Standings, test_set: str) -> list[Table]:
    *_, baseline = standings.scores
    ours = {name: translate(name) for name in [baseline, *standings.spreads]}  # not the user's
    where = translate(f"{test_set}, {standings.examples:,} examples")
    scored, tables = next(iter(standings.scores.values())), []
    for title, family in _FAMILIES.items():
        if not (measures := [measure for measure in family if measure in scored]):
            continue
        rows = [[translate("System"), *(translate(MEASURES[measure]) for measure in measures)]]
        rows += [
            [ours.get(name, name), *(str(row[m]) for m in measures)]
            for name, row in standings.scores.items()
        ]
        for name, row in standings.spreads.items():
            rows.append(
                [ours[name], *(f"{row[m].mean:.1f} ± {row[m].deviation:.1f}" for m in measures)]
            )
        seeds = " After ±, the standard deviation over seeds." if standings.spreads else ""
        caption = f"{title}. Test set: {where}. In brackets, 95% intervals.{seeds}"
        tables.append(Table(translate(caption), rows))

    rows = [["A", "B", translate("A minus B"), "p", translate("Holm p"), translate("Verdict")]]
    for d in standings.differences:
        names = [ours.get(name, name) for name in (d.higher, d.lower)]
        rows.append([*names, str(d.interval), _p(d.p), _p(d.corrected_p), translate(d.verdict)])
    caption = (
        f"Paired differences in {MEASURES[standings.measure]}. Test set: {where}. "
        "In brackets, 95% intervals. "
        "p is from a two-sided permutation test, and Holm p allows for the number of rows. "
        "They cover the choice of examples, not of the training seed."
    )
    return [*tables, Table(translate(caption), rows, name_columns=2)]


def _p(value: float) -> str:
    return f"{value:.3f}" if value >= 0.001 else "<0.001"


def number_tables(standings: Standings) -> dict[str, list[list[str | float]]]:
    """The rows of each table by its name, the header first."""
    scores: list[list[str | float]] = [["system", "measure", "score", "low", "high"]]
    for name, row in standings.scores.items():
        scores += [[name, measure, *astuple(interval)] for measure, interval in row.items()]
    seeds: list[list[str | float]] = [["system", "measure", "seeds", "mean", "sd", "min", "max"]]
    for name, spreads in standings.spreads.items():
        seeds += [[name, measure, *astuple(spread)] for measure, spread in spreads.items()]
    differences: list[list[str | float]] = [
        ["a", "b", "measure", "a minus b", "low", "high", "p", "holm p", "verdict"]
    ]
    for d in standings.differences:
        numbers = *astuple(d.interval), d.p, d.corrected_p
        differences.append([d.higher, d.lower, standings.measure, *numbers, d.verdict])
    return {"scores": scores, "seeds": seeds, "differences": differences}
