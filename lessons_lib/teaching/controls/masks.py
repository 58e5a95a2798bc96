"""Each direction of the decoder's mask, beside the influence that it really allows."""

from functools import partial

import ipywidgets
import seaborn as sns
import torch
from matplotlib.figure import Figure
from torch import Tensor

from lessons_lib.checks.influence import influence
from lessons_lib.language import translate
from lessons_lib.model import MultiHeadAttention
from lessons_lib.plots.influence import SHADES
from lessons_lib.plots.style import BLUE, RED, new_figure
from lessons_lib.teaching.controls.panel import Controls
from lessons_lib.teaching.mistakes import MASKS

TOKENS = ["<bos>", "新", "医院", "今天", "正式", "开诊"]  # "the new hospital opens today"


def mask_controls() -> Controls:
    """A button for each mask, over the mask and the influence measured through it."""
    options = [(translate(name), name) for name in MASKS]
    buttons = partial(
        ipywidgets.ToggleButtons, description=translate("mask"), options=options, value="causal"
    )
    return Controls(plot_mask, {"name": buttons})


def measured_influence(mask: Tensor) -> Tensor:
    """(outputs, inputs), through one untrained MultiHeadAttention on random vectors."""
    with torch.random.fork_rng(devices=[]):  # pressing a button must not change later cells
        torch.default_generator.manual_seed(0)
        attention = MultiHeadAttention(d_model=32, n_heads=4)
        x = torch.randn(8, len(mask), 32)
    return influence(lambda x: attention(x, x, x, mask), x)


def plot_mask(name: str) -> Figure:
    mask = MASKS[name](len(TOKENS))
    moved = measured_influence(mask)
    leaks = (moved > 0).triu(diagonal=1)
    count = int(leaks.any(dim=1).sum())
    finding = f"{count} of {len(TOKENS)} positions see" if count else "no position sees"
    title = f"Mask {name}: {finding} the future" + " (outlined)" * bool(count)
    figure, (left, right) = new_figure(title, panels=2, size=(10, 4.4), share_y=False)
    common = {"xticklabels": TOKENS, "yticklabels": TOKENS, "vmin": 0, "annot_kws": {"size": 11}}
    words = [[str(cell) for cell in row] for row in mask.tolist()]
    colours = ["#EEEEEE", BLUE]
    sns.heatmap(mask, ax=left, annot=words, fmt="", cmap=colours, cbar=False, lw=1, **common)
    left.set(title="the mask: True means may attend", xlabel="key", ylabel="query")
    right.patch.set(hatch="////", edgecolor="#BBBBBB")
    hidden = (moved == 0).numpy()
    sns.heatmap(
        moved, ax=right, mask=hidden, annot=True, fmt=".2f", cmap=SHADES, cbar=False, **common
    )
    right.set(title="how far each output moves (hatched: not at all)")
    right.set(xlabel="input position (nudged)", ylabel="output position")
    for row, column in leaks.nonzero().tolist():
        right.bar(column + 0.5, 0.9, 0.92, row + 0.05, fill=False, edgecolor=RED, lw=2)
    for axes in (left, right):
        axes.tick_params(labelrotation=0, length=0)
    return figure
