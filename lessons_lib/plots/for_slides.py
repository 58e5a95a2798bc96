"""A figure drawn again for a slide, where no label may be under 22 pixels.

A slide gives a figure 1200 by 540 pixels. So a copy is laid out on at most 600 by 270 points, with
all its text at 11 points. It is kept as SVG whose text stays text, which a browser can measure.
"""

import base64
import copy
import io
import math
import warnings
import zlib
from itertools import combinations, pairwise

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

WIDTH, HEIGHT = 600 / 72, 270 / 72  # inches
TEXT = 11  # points


def slide_drawings(figure: Figure) -> list[str]:
    """Compressed SVG of the figure without its title, or of each panel if they cannot share a
    slide. The figure itself is left as it was."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "constrained_layout not applied")
        count = 0 if figure.subfigs else len(_panels(figure))
        if count > 1 and figure.get_figheight() > 1.6 * HEIGHT:
            pages = [_fitted(figure, panel) for panel in range(count)]
        else:
            pages = [_fitted(figure)]
            if count > 1 and crowded(pages[0]):
                pages = [_fitted(figure, panel) for panel in range(count)]
        return [_packed(page) for page in pages]


def crowded(figure: Figure) -> list[str]:
    """The texts of a drawn figure that run into another, or over its edge."""
    texts = list(figure.texts)
    for axes in figure.axes:
        texts += [axes.title, *axes.texts]
        for axis in (axes.xaxis, axes.yaxis) if axes.axison else ():
            texts += [axis.label, *_tick_labels(axis)]
    for legend in filter(None, [*figure.legends, *(axes.get_legend() for axes in figure.axes)]):
        texts += legend.get_texts()
    inks = {text: _ink(text) for text in texts if text.get_visible() and text.get_text().strip()}
    found = [a for a, b in combinations(inks, 2) if inks[a].overlaps(inks[b])]
    inside = figure.bbox.contains
    found += [text for text, ink in inks.items() if not (inside(*ink.min) and inside(*ink.max))]
    return [text.get_text() for text in found]


def _fitted(original: Figure, panel: int | None = None) -> Figure:
    # From Python 3.14, an axis of names holds a counter that cannot be copied. So it is shared.
    units = [axis.get_units() for axes in original.axes for axis in (axes.xaxis, axes.yaxis)]
    figure = copy.deepcopy(original, {id(each): each for each in units if each is not None})
    figure.suptitle("", in_layout=False)  # the slide shows the title, and can wrap it
    if panel is not None:
        _keep_one(figure, panel)
    width, height = figure.get_size_inches()
    figure.set_size_inches(min(1.2 * width, WIDTH), min(height, HEIGHT))
    for axes in figure.axes:
        axes.tick_params(which="both", labelsize=TEXT)
        for image in axes.images:
            image.set_interpolation("none")  # one pixel a cell, which the browser enlarges
    for text in figure.findobj(Text):
        text.set(fontsize=TEXT, linespacing=1.1)
        if box := text.get_bbox_patch():
            box.set_boxstyle("round", pad=0.2 if height > HEIGHT else 0.3)
    figure.draw_without_rendering()
    for remedy in (_stack_legends, _share_ticks, _share_label, _turn_ticks, _thin_ticks):
        if remedy(figure):
            figure.draw_without_rendering()
    return figure


def _panels(figure: Figure) -> list[Axes]:
    return [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]


def _keep_one(figure: Figure, index: int) -> None:
    """Give one panel the whole figure, with the labels and the colour bar that it shared."""
    panels = _panels(figure)
    kept = panels[index]
    kept.set_xlabel(kept.get_xlabel() or panels[-1].get_xlabel())
    kept.set_ylabel(kept.get_ylabel() or panels[0].get_ylabel())
    bars = [image.colorbar for axes in panels for image in axes.images if image.colorbar]
    names = [bar.ax.get_ylabel() for bar in bars]
    for bar in bars:
        bar.remove()
    for axes in panels:
        if axes is not kept:
            axes.remove()
    kept.set_subplotspec(figure.add_gridspec()[0])
    kept.tick_params(labelbottom=True, labelleft=True)
    if names and kept.images:
        figure.colorbar(kept.images[0], ax=kept, label=names[0], pad=0.01, aspect=30)


def _stack_legends(figure: Figure) -> bool:
    """A legend wider than the figure gets two rows."""
    wide = [each for each in figure.legends if each.get_window_extent().width > figure.bbox.width]
    for legend in wide:
        names = [text.get_text() for text in legend.get_texts()]
        handles, columns = filter(None, legend.legend_handles), math.ceil(len(names) / 2)
        figure.legends.remove(legend)  # a copy's own `remove` would look in the original
        figure.legend([*handles], names, loc="outside lower center", ncols=columns, fontsize=TEXT)
    return bool(wide)


def _share_ticks(figure: Figure) -> bool:
    """Three or more maps with the same rows name them once."""
    panels = _panels(figure)
    rows = {tuple(label.get_text() for label in _tick_labels(axes.yaxis)) for axes in panels}
    side_by_side = len({round(axes.get_position().y0, 2) for axes in panels}) == 1
    if len(panels) < 3 or len(rows) > 1 or not side_by_side:
        return False
    for axes in panels[1:]:
        axes.tick_params(labelleft=False)
    return True


def _share_label(figure: Figure) -> bool:
    """Panels whose one label has no room to be repeated show it once."""
    labels = [axes.xaxis.label for axes in _panels(figure)]
    if len({label.get_text() for label in labels}) > 1 or not _touch(labels, gap=20):
        return False
    for label in labels[1:]:
        label.set_text("")
    return True


def _turn_ticks(figure: Figure) -> bool:
    tight = [axes for axes in figure.axes if _touch(_tick_labels(axes.xaxis))]
    for axes in tight:
        labels = _tick_labels(axes.xaxis)
        if max(len(label.get_text()) for label in labels) <= 8 or len(labels) > 12:
            axes.tick_params(axis="x", labelrotation=90)
        else:
            axes.tick_params(axis="x", labelrotation=20, labelrotation_mode="xtick")
    return bool(tight)


def _thin_ticks(figure: Figure) -> bool:
    """Where turning is not enough, only every second or third tick keeps its label."""
    thinned = False
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        labels, step = _tick_labels(axis), 1
        while _touch(labels[::step]):
            step, thinned = step + 1, True
        for place, label in enumerate(labels):
            label.set_visible(place % step == 0)
    return thinned


def _tick_labels(axis: Axis) -> list[Text]:
    """Those that are drawn: an axis also holds ticks beyond its ends."""
    low, high = sorted(axis.get_view_interval())
    along = 0 if axis is axis.axes.xaxis else 1
    return [each for each in axis.get_ticklabels() if low <= each.get_position()[along] <= high]


def _touch(labels: list[Text], gap: float = 0) -> bool:
    # The boxes of slanted labels overlap where their letters do not.
    inks = [_ink(each) for each in labels if each.get_text() and each.get_rotation() % 90 == 0]
    return any(a.padded(gap).overlaps(b) for a, b in pairwise(inks))


def _ink(text: Text) -> Bbox:
    """A text's box, without the empty room above and below its letters."""
    room = -0.15 * TEXT * text.figure.dpi / 72
    box = text.get_window_extent()
    if text.get_rotation() % 90:
        return box.expanded(0.3, 0.3)
    return box.padded(room, 0) if text.get_rotation() % 180 else box.padded(0, room)


def _packed(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.set_layout_engine("none")  # the layout is done
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "slide", "savefig.bbox": None}):
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(svg, format="svg", metadata=unsigned)
    return base64.b64encode(zlib.compress(svg.getvalue(), 9)).decode()
