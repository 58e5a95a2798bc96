"""Which positions influence which, as heat maps side by side."""

import math
from collections.abc import Mapping

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from torch import Tensor

from lessons_lib.errors import InputError
from lessons_lib.plots.style import BLUE, blank_figure

SHADES = sns.blend_palette(["#BFDDF0", BLUE, "#002B45"], as_cmap=True)
# A cell with no influence is left out, so this hatching shows through.
_NO_INFLUENCE = {"facecolor": "white", "edgecolor": "#BBBBBB", "hatch": "////", "linewidth": 0}


def plot_influence(
    panels: Tensor | Mapping[str, Tensor],
    *,
    title: str = "Which inputs move which outputs",
    tokens: list[str] | None = None,
) -> Figure:
    """Draw one (outputs, inputs) result of a probe, or several by name on one colour scale.

    Exactly no influence is hatched, and the weakest influence is still blue. `tokens` label both
    axes.
    """
    named = panels if isinstance(panels, Mapping) else {"": panels}
    if not named:
        raise InputError('There is nothing to draw. Pass {"a name": influence(function, x)}.')
    grids = {name: _grid(name, panel, tokens) for name, panel in named.items()}
    # A whole article is far longer than its headline, so such panels are wide, one below another.
    wide = any(grid.shape[1] > 3 * grid.shape[0] for grid in grids.values())
    count = len(grids)
    figure = blank_figure((10, 2 * count + 1.4) if wide else (max(5.5, 3 * count + 1.2), 4.4))
    row = list(figure.subplots(*((count, 1) if wide else (1, count)), squeeze=False).flat)
    strongest = max(grid.max() for grid in grids.values()) or 1.0
    for axes, (name, grid) in zip(row, grids.items(), strict=True):
        axes.patch.set(**_NO_INFLUENCE)
        image = axes.imshow(np.ma.masked_equal(grid, 0), cmap=SHADES, vmin=0, vmax=strongest)
        axes.set(title=name, xlabel="input position (nudged)", aspect="auto" if wide else "equal")
        for axis, length in zip((axes.yaxis, axes.xaxis), grid.shape, strict=True):
            axis.set_ticks(range(0, length, 1 if tokens else math.ceil(length / 12)), tokens)
        if tokens and sum(map(len, tokens)) > 12:
            axes.tick_params(axis="x", labelrotation=90)
        axes.spines[:].set_visible(False)
    row[0].set_ylabel("output position")
    figure.colorbar(image, ax=row, label="how far the output moves", shrink=0.8)
    key = Patch(label="exactly no influence")
    key.set(**_NO_INFLUENCE)
    figure.legend(handles=[key], loc="outside lower center")
    figure.suptitle(title)
    return figure


def _grid(name: str, panel: object, tokens: list[str] | None) -> np.ndarray:
    what = repr(name) if name else "The influence"
    if not isinstance(panel, Tensor):
        raise InputError(
            f"{what} is a {type(panel).__name__}. Pass the tensor that a probe returns, "
            'or several as {"a name": tensor, "another": tensor}.'
        )
    grid = panel.detach().cpu().float().numpy()
    if grid.ndim != 2 or not grid.size:
        raise InputError(f"{what} has shape {grid.shape}. Pass an (outputs, inputs) tensor.")
    if not np.isfinite(grid).all():
        raise InputError(f"{what} holds NaN or inf. Look for a row with every key hidden.")
    if tokens is not None and grid.shape != (len(tokens), len(tokens)):
        raise InputError(
            f"{what} has shape {grid.shape}, but there are {len(tokens)} tokens. "
            "Give one token for each position, or none."
        )
    return grid
