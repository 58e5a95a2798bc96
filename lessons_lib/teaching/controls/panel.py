"""Widgets and the picture that they redraw.

The picture is shown twice. One is inside the widgets, since after a reload of the page the kernel
can reach nothing else. The other is an ordinary output, since a saved notebook keeps nothing else.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import ipywidgets
from IPython.core.getipython import get_ipython
from IPython.display import Image, display
from matplotlib.figure import Figure

from lessons_lib.language import translate
from lessons_lib.plots.style import CourseFigure

# A saved widget outlives its kernel, and JupyterLab then prints an error in its place. These
# styles show the widgets while they work, and the note and the ordinary output at all other times.
_NOTE = "Run this cell in JupyterLab to get live controls for what follows."
_NOTE_OUTPUT = ".jp-OutputArea-child:has(.controls-note.live)"
_WORKING = ".lesson-controls:not(.jupyter-widgets-disconnected)"
_STYLE = f"""<style>
{_NOTE_OUTPUT}:has(+ * {_WORKING}),
{_NOTE_OUTPUT} + :not(:has({_WORKING})),
{_NOTE_OUTPUT} + :has({_WORKING}) + * {{ display: none; }}
</style>"""


@dataclass(frozen=True, repr=False)
class Controls:
    """Shows itself as a cell's last value, or through `display`."""

    draw: Callable[..., Any]  # takes one named argument for each input
    inputs: dict[str, partial[ipywidgets.Widget]]  # each makes a widget, and names its first value
    button: str = ""  # with a label here, nothing is redrawn until that button is pressed

    def _ipython_display_(self) -> None:
        first = self._picture({name: make.keywords["value"] for name, make in self.inputs.items()})
        live = _someone_is_watching()
        note = translate(_NOTE)
        html = f'{_STYLE}<i class="controls-note {"live" * live}">{note}</i>'
        display({"text/html": html, "text/plain": note}, raw=True)
        if not live:  # even an unshown widget would make an exported page ask a CDN for scripts
            display(first["data"], metadata=first["metadata"], raw=True)
            return
        widgets = {name: make() for name, make in self.inputs.items()}
        screen = ipywidgets.Output(outputs=[first])

        def redraw(_: Any) -> None:
            picture = self._picture({name: each.value for name, each in widgets.items()})
            screen.outputs = [picture]
            kept.update(picture["data"], metadata=picture["metadata"], raw=True)

        box = ipywidgets.VBox(list(widgets.values())).add_class("lesson-controls")
        if self.button:
            button = ipywidgets.Button(description=translate(self.button), button_style="primary")
            button.on_click(redraw)
            box.children += (button,)
        else:
            for widget in widgets.values():
                widget.observe(redraw, "value")
        box.children += (screen,)
        view = {"version_major": 2, "version_minor": 0, "model_id": box.model_id}
        display({"application/vnd.jupyter.widget-view+json": view, "text/plain": ""}, raw=True)
        kept = display(first["data"], metadata=first["metadata"], raw=True, display_id=True)

    def _picture(self, values: dict[str, Any]) -> dict[str, Any]:
        """What `draw` gives, as a notebook stores an output."""
        drawn = self.draw(**values)
        slides = drawn.for_slides() if isinstance(drawn, CourseFigure) else {}
        if isinstance(drawn, Figure):
            buffer = io.BytesIO()
            drawn.savefig(buffer, format="png")
            drawn = Image(buffer.getvalue(), metadata={"alt": drawn.get_suptitle()})
        shell: Any = get_ipython()
        data, metadata = shell.display_formatter.format(drawn)
        return {"output_type": "display_data", "data": data, "metadata": metadata | slides}


def _someone_is_watching() -> bool:
    """JupyterLab lets a cell ask for input. nbclient, nbconvert and nbval do not."""
    shell: Any = get_ipython()
    return hasattr(shell, "kernel") and shell.get_parent()["content"].get("allow_stdin", False)
