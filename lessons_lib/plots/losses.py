"""Loss curves."""

from collections.abc import Mapping, Sequence
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from lessons_lib.errors import InputError
from lessons_lib.language import translate
from lessons_lib.plots.style import GREY, new_figure
from lessons_lib.training import History


def draw_losses(axes: Axes, curves: Mapping[str, Sequence[float]], *, unit: str = "epoch") -> None:
    """One line for each curve, on a logarithmic scale unless all losses are of one size."""
    for (name, losses), marker in zip(curves.items(), cycle("os^Dv")):
        steps = range(1, len(losses) + 1)
        axes.plot(steps, losses, label=name, marker=marker, markevery=len(losses) // 20 + 1, ms=4)
    label_loss_axes(axes, [loss for losses in curves.values() for loss in losses], unit=unit)
    if any(curves):  # one without a name needs no legend
        axes.legend()


def label_loss_axes(axes: Axes, values: Sequence[float], *, unit: str = "epoch") -> None:
    axes.set(xlabel=unit, ylabel="loss per token")
    if max(values) > 20 * min(values):
        axes.set(yscale="log", ylabel="loss per token (log scale)")
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def plot_losses(
    curves: Sequence[float] | Mapping[str, Sequence[float]],
    *,
    title: str = "The loss during training",
    unit: str | None = None,
) -> Figure:
    """Draw one list of losses, or several by name.

    Unless `unit` says otherwise, a list alone has a loss for each step, as from overfitting one
    batch, and named ones have a loss for each epoch.
    """
    named = curves if isinstance(curves, Mapping) else {"": curves}
    checked = {name: _numbers(losses) for name, losses in named.items()}
    if not any(checked.values()):
        raise InputError("There is nothing to draw. Pass a list of losses.")
    figure, (axes,) = new_figure(title)
    draw_losses(axes, checked, unit=unit or ("epoch" if named is curves else "step"))
    return figure


def _numbers(losses: Sequence[float]) -> list[float]:
    try:
        return [float(loss) for loss in losses]
    except (TypeError, ValueError):
        raise InputError(
            'A curve is a list of numbers. Pass one, or several as {"a name": losses}.'
        ) from None


def plot_history(history: History) -> Figure:
    """Training and validation loss, and the epoch whose weights were kept."""
    best = history.validation_loss[history.best_epoch - 1]
    figure = plot_losses(
        {"training": history.train_loss, "validation": history.validation_loss},
        title=f"Validation loss is lowest, {best:.3g}, after epoch {history.best_epoch}",
    )
    figure.axes[0].axvline(history.best_epoch, color=GREY, linestyle=":", label="weights kept")
    figure.axes[0].legend()
    return figure


def plot_losses_beside_text(
    curves: Mapping[str, Sequence[float]], texts: Mapping[str, str], *, title: str
) -> Figure:
    """Loss curves on the left, and on the right some texts, each under its label."""
    figure, (left, right) = new_figure(title, panels=2, size=(10, 4), share_y=False)
    draw_losses(left, curves)
    right.set_axis_off()
    for row, (label, text) in enumerate(texts.items()):
        top = 1 - row / len(texts)
        shown = text if len(text) <= 24 else text[:24] + "…"
        right.text(0, top, translate(label), va="top", size=10, color="#555555")
        right.text(0, top - 0.065, shown or translate("(nothing)"), va="top", size=12)
    return figure
