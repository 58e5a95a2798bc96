"""Several systems in one figure: how far apart they are, and how their runs trained."""

from collections.abc import Mapping, Sequence
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lessons_lib.evaluation.measures import MEASURES
from lessons_lib.evaluation.standings import Standings
from lessons_lib.language import translate
from lessons_lib.plots.losses import label_loss_axes
from lessons_lib.plots.style import BLUE, GREY, ORANGE, PALETTE, blank_figure
from lessons_lib.training import History

_LOOKS = {
    "A is better": (BLUE, "o"),
    "depends on the seed": (ORANGE, "D"),
    "could be chance": (GREY, "s"),
}


def plot_standings(standings: Standings, histories: Mapping[str, Sequence[History]]) -> Figure:
    """The differences, and below them any loss curves. A group of seeds shares one colour."""
    count = len(standings.differences)
    clear = sum(d.verdict == "A is better" for d in standings.differences)
    best = _shown(standings.differences[0].higher, standings)
    heights = [0.8 + 0.45 * count] + [max(3.2, 0.3 * len(histories))] * bool(histories)
    figure = blank_figure((10, sum(heights) + 1))
    figure.suptitle(f"Highest score: {best}. Clear differences: {clear} of {count}")
    # Each panel has its own margins, as only the first needs room for long names.
    panels = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    _draw_differences(panels[0].subplots(), standings)
    if histories:
        _draw_histories(panels[1].subplots(), histories)
    return figure


def _draw_differences(axes: Axes, standings: Standings) -> None:
    axes.axvline(0, color=GREY, linestyle=":")
    dots = {}
    for row, difference in enumerate(standings.differences):
        (colour, marker), gap = _LOOKS[difference.verdict], difference.interval
        axes.plot([gap.low, gap.high], [row, row], color=colour, marker="|")
        (dots[difference.verdict],) = axes.plot(gap.mean, row, marker, color=colour)
    names = [[_shown(n, standings) for n in (d.higher, d.lower)] for d in standings.differences]
    axes.set_yticks(range(len(names)), [f"{a}  −  {b}" for a, b in names], size=10)
    axes.set(
        xlabel=f"difference in {MEASURES[standings.measure]}, 95% interval",
        ylim=(len(names) - 0.5, -0.5),
    )
    axes.set_ylabel("A − B", labelpad=10)
    axes.grid(axis="y", color="#E4E4E4")
    axes.legend(dots.values(), dots, loc="upper left", bbox_to_anchor=(1, 1), fontsize=10)


def _draw_histories(axes: Axes, histories: Mapping[str, Sequence[History]]) -> None:
    lines, labels, losses = [], [], []
    for (name, runs), colour, marker in zip(histories.items(), cycle(PALETTE), cycle("os^Dv")):
        lowest = min(run.validation_loss[run.best_epoch - 1] for run in runs)
        labels.append(f"{_short(name)}: lowest {lowest:.3g}")
        for run in runs:
            losses += run.train_loss + run.validation_loss
            epochs = range(1, len(run.train_loss) + 1)
            axes.plot(epochs, run.train_loss, ":", color=colour, lw=1)
            (line,) = axes.plot(
                epochs, run.validation_loss, c=colour, marker=marker, markevery=[run.best_epoch - 1]
            )
        lines.append(line)
    label_loss_axes(axes, losses)
    axes.set_title("Validation loss (solid, marked at the weights kept) and training loss (dotted)")
    axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), fontsize=10)


def _shown(name: str, standings: Standings) -> str:
    *_, baseline = standings.scores  # the one name that is ours to translate
    return translate(name) if name == baseline else _short(name)


def _short(name: str) -> str:
    return name if len(name) <= 24 else f"{name[:9]}…{name[-14:]}"
