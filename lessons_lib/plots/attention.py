"""Attention weights as heat maps."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from lessons_lib.decoding import Explanation
from lessons_lib.plots.style import blank_figure


def visible(token: str) -> str:
    """A space would be an empty label."""
    return token if token.strip() else "␣"


def plot_weights(
    panels: Mapping[str, Tensor],
    *,
    queries: Sequence[str],
    keys: Sequence[str],
    title: str,
    axis_names: tuple[str, str] = ("query", "key"),
) -> Figure:
    """One heat map for each (queries, keys) tensor.

    Small maps stand side by side on a scale of 0 to 1, and show their numbers. Large ones stand
    one above another, each with a scale of its own.
    """
    small = len(keys) <= 8
    if small:
        size = max(6, len(panels) * 0.46 * len(keys) + 2), 0.46 * len(queries) + 1.8
    else:
        size = max(7, 0.19 * len(keys) + 2.4), len(panels) * (0.2 * len(queries) + 0.5) + 1.5
    figure = blank_figure(size)
    figure.suptitle(title)
    grid = (1, len(panels)) if small else (len(panels), 1)
    maps = figure.subplots(*grid, sharex=True, sharey=True, squeeze=False).flatten()
    for axes, (name, weights) in zip(maps, panels.items(), strict=True):
        values = weights.detach().cpu().numpy()
        image = axes.imshow(values, cmap="Blues", vmin=0, vmax=1 if small else None, aspect="auto")
        axes.set_xticks(range(len(keys)), map(visible, keys), rotation=0 if small else 90)
        axes.set_yticks(range(len(queries)), map(visible, queries))
        axes.set(title=name, ylabel=axis_names[0], xlabel=axis_names[1])
        axes.tick_params(labelsize=10, length=0)
        axes.spines[:].set(visible=True, color="#BBBBBB")
        axes.label_outer()
        if not small or axes is maps[-1]:
            figure.colorbar(image, ax=axes, label="weight", pad=0.015, aspect=20)
        if small:
            _write_numbers(axes, weights)
    return figure


def _write_numbers(axes: Axes, weights: Tensor) -> None:
    for row, line in enumerate(weights.tolist()):
        for column, value in enumerate(line):
            colour = "white" if value > 0.55 else "black"
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", c=colour, size=9)


def plot_cross_attention(explanation: Explanation) -> Figure:
    """Where the decoder looked while it wrote each word, and where it copied from, if it copies."""
    weights = explanation.weights["cross"][-1].mean(dim=0)  # (target, source)
    panels = {"cross-attention: last layer, mean of the heads": weights}
    if explanation.pointer is not None:
        panels["the pointer: the attention that chooses what to copy"] = explanation.pointer
    step, position = divmod(int(weights.argmax()), weights.size(1))
    written, read = visible(explanation.target[step]), visible(explanation.source[position])
    return plot_weights(
        panels,
        queries=explanation.target,
        keys=explanation.source,
        title=f"Cross-attention is strongest on {read} while the model writes {written}",
        axis_names=("word being written", "word of the article"),
    )
