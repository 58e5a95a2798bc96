"""The tree that beam search grows, one step at a time."""

from functools import partial
from typing import Any

import ipywidgets
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from lessons_lib.decoding import Summarizer
from lessons_lib.errors import InputError
from lessons_lib.guided import GuidedSummarizer
from lessons_lib.language import translate
from lessons_lib.plots.attention import visible
from lessons_lib.plots.style import BLUE, GREEN, GREY, new_figure
from lessons_lib.teaching.controls.beam_trace import Candidate, trace_beams
from lessons_lib.teaching.controls.panel import Controls
from lessons_lib.text import Tokenizer

MAX_BEAMS = 6
N_COLUMNS = 6  # the steps that fit side by side
_LOOKS: dict[str, dict[str, Any]] = {
    "kept": {"facecolor": "#D6E9F7", "edgecolor": BLUE, "linewidth": 1.5},
    "ended": {"facecolor": "#CDEEE2", "edgecolor": GREEN, "linewidth": 3},
    "dropped": {"facecolor": "white", "edgecolor": GREY, "linestyle": "--"},
}


def beam_controls(summarizer: Summarizer, article: str, beam_size: int = 3) -> Controls:
    """A slider over the steps of one real search."""
    if isinstance(summarizer, GuidedSummarizer):
        raise InputError(
            "A guided model, such as the shipped one, searches over positions, which cannot be "
            "drawn. Pass a model that writes freely, such as train_small(splits).summarizer."
        )
    if not article.strip():
        raise InputError("The article is empty. Pass the text that the model should read.")
    if not 2 <= beam_size <= MAX_BEAMS:
        raise InputError(f"beam_size={beam_size} cannot be drawn. Choose from 2 to {MAX_BEAMS}.")
    steps, summary = trace_beams(summarizer.with_decoding(beam_size=beam_size), article)
    slider = partial(
        ipywidgets.IntSlider,
        description=translate("step"),
        min=1,
        max=len(steps),
        value=min(N_COLUMNS - 1, len(steps)),
        continuous_update=False,
        layout={"width": "40em", "max_width": "95%"},
    )
    return Controls(partial(plot_beams, summarizer, steps, summary), {"step": slider})


def plot_beams(
    summarizer: Summarizer, steps: list[list[Candidate]], summary: str, *, step: int
) -> Figure:
    """The tree up to `step`, which counts from 1, and under it the beams' whole texts."""
    tokenizer = summarizer.vocabulary.tokenizer
    beams = [each for each in steps[step - 1] if each.fate != "dropped"]
    title = f"Step {step} of {len(steps)}: “{_text(beams[0], tokenizer)}” leads"
    lines = [f"{beam.score:z.2f}   {_text(beam, tokenizer)}" for beam in beams]
    if step == len(steps):
        title = f"Every beam has ended, and the search chooses “{_tail(summary)}”"
        divisors = [len(beam.ids) ** summarizer.decoding.length_penalty for beam in beams]
        lines = [
            translate(f"{beam.score:z.2f} ÷ {by:.3g} for length = {beam.score / by:.3f}")
            + f"   {_text(beam, tokenizer)}"
            for beam, by in zip(beams, divisors, strict=True)
        ]
    rows = max(map(len, steps))
    figure, (axes,) = new_figure(title, size=(10.5, 1.5 + 0.72 * rows))
    first = max(1, step - N_COLUMNS + 1)
    for column in range(first, step + 1):
        _draw_step(axes, steps, column)
    axes.set(xlim=(first - 0.6, first + N_COLUMNS - 0.4), ylim=(rows - 0.4, -0.6), yticks=[])
    axes.set(ylabel="best first, by summed log-probability")
    columns = range(first, step + 1)
    axes.set_xticks(columns, [translate(f"step {n}") for n in columns])
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.set_xlabel("\n".join(lines), loc="left", linespacing=1.5)
    axes.spines[:].set_visible(False)
    key = [Patch(label=fate, **look) for fate, look in _LOOKS.items()]
    figure.legend(handles=key, loc="outside lower right", ncols=3)
    return figure


def _draw_step(axes: Axes, steps: list[list[Candidate]], step: int) -> None:
    before = [each.ids for each in steps[step - 2]] if step > 1 else []
    for row, candidate in enumerate(steps[step - 1]):
        look = _LOOKS[candidate.fate]
        label = f"{visible(candidate.tokens[-1])[:6]}\n{candidate.score:z.2f}"
        box = {"boxstyle": "round,pad=0.3", **look}
        axes.text(step, row, label, ha="center", va="center", size=11.5, bbox=box)
        if before:
            parent = before.index(candidate.ids[: step - 1])  # an ended beam is its own parent
            dropped = candidate.fate == "dropped"
            axes.plot(
                [step - 1, step - 0.75, step - 0.25, step],
                [parent, parent, row, row],
                ":" if dropped else "-",
                color=look["edgecolor"],
                linewidth=1 if dropped else 2,
            )


def _text(candidate: Candidate, tokenizer: Tokenizer) -> str:
    return _tail(tokenizer.join(candidate.tokens))


def _tail(text: str) -> str:
    """As much of the end as a line has room for."""
    return text if len(text) <= 30 else "…" + text[-29:]
