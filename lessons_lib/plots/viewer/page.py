"""The viewer as one piece of HTML that holds its own styles, script, pictures and numbers."""

import base64
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from lessons_lib.errors import InputError
from lessons_lib.language import choose_language, translate
from lessons_lib.plots.viewer.overview import SIDE, make_overview
from lessons_lib.plots.viewer.pictures import INK, preview, thumbnail
from lessons_lib.plots.viewer.plain import MAX_LIT, MAX_ROWS, plain_maps, plain_rows
from lessons_lib.plots.viewer.view import View

MASKED = 255  # among weights that are counted in hundredths
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(t=translate, language=choose_language)
_SCRIPT_WORDS = {
    "gate": "gate",
    "masked": "masked",
    "heads": "Heads",
    "choose": "choose one to see its weights above",
    "point": "point at a word, or click to hold it",
    "held": "held: the arrow keys move it, and Esc lets go",
    "on": "weights on",
    "from": "weights from",
    "blank": "no number: under 0.005",
}


@dataclass(frozen=True, repr=False, eq=False)
class Viewer:
    """Shows itself as a cell's last value, or through `display`."""

    title: str
    views: list[View]
    note: str = ""

    @cached_property
    def html(self) -> str:
        """A fragment for any page. It has no ids, so a page may hold it any number of times."""
        return _TEMPLATES.get_template("viewer.html.jinja").render(
            viewer=self,
            data={"masked": MASKED, "views": [_script_data(view) for view in self.views]},
            words={key: translate(text) for key, text in _SCRIPT_WORDS.items()},
            ink=",".join(map(str, INK)),
            max_lit=MAX_LIT,
            max_rows=MAX_ROWS,
            min_side=SIDE,
            make_overview=make_overview,
            thumbnail=thumbnail,
            plain_maps=plain_maps,
            plain_rows=plain_rows,
        )

    def save(self, path: str | Path) -> Path:
        """Write a whole page to a new file."""
        page = _TEMPLATES.get_template("page.html.jinja").render(viewer=self).encode("utf-8")
        try:
            with Path(path).open("xb") as file:
                file.write(page)
        except FileExistsError:
            raise InputError(f"{path} exists, and is never overwritten. Give a new name.") from None
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Give another path.") from None
        return Path(path)

    def __repr__(self) -> str:
        return f"<attention viewer: {self.title}>"

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        png = base64.b64encode(preview(self.title, self.views[0])).decode()
        return {"text/html": self.html, "image/png": png, "text/plain": repr(self)}


def _script_data(view: View) -> dict[str, Any]:
    """Python does all the rounding and averaging, and the script only looks numbers up."""
    cells = np.stack([np.where(each.mask, each.hundredths, MASKED) for each in view.maps])
    return {
        "name": view.name,
        "queries": view.queries,
        "keys": view.keys,
        "axisNames": view.axis_names,
        "maps": [each.name for each in view.maps],
        "gate": view.gate and [f"{value:.2f}" for value in view.gate],
        "sharpest": view.sharpest,
        "cells": base64.b64encode(zlib.compress(cells.astype(np.uint8).tobytes())).decode(),
    }
