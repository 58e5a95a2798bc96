"""A model with many heads, as one small picture of them all from which to pick one."""

from dataclasses import dataclass

import numpy as np

from lessons_lib.language import translate
from lessons_lib.plots.viewer.pictures import picture, shrink
from lessons_lib.plots.viewer.view import View

MAX_TILES = 30  # up to here, each map has a large picture of its own
SIDE = 24  # of one head's picture, in pixels. The page draws it no smaller, so no dot is lost


@dataclass(frozen=True)
class Overview:
    address: str  # for <img>
    axis_names: tuple[str, str]  # what the rows are, and what the columns are
    rows: list[str]
    columns: list[str]
    layers_across: bool


def make_overview(view: View) -> Overview | None:
    """None if there are few maps. The longer of layers and heads runs across the page."""
    if len(view.maps) <= MAX_TILES:
        return None
    cells = np.array([[shrink(each.weights, SIDE) for each in layer] for layer in view.layers])
    names = translate("layer"), translate("head")
    rows, columns = ([str(n) for n in range(count)] for count in cells.shape[:2])
    if len(columns) > 1:
        columns[-1] = translate("mean")
    if layers_across := len(rows) >= len(columns):
        cells, names, rows, columns = cells.swapaxes(0, 1), names[::-1], columns, rows
    sheet = np.block([list(row) for row in cells])
    # At this size, hatching would hide the weights.
    return Overview(picture(sheet, np.ones_like(sheet, bool)), names, rows, columns, layers_across)
