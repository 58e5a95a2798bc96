"""The viewer's pictures: a thumbnail for each head, and a figure for pages that show no HTML."""

import base64
import io
import textwrap
from urllib.parse import quote

import numpy as np
from matplotlib.colors import PowerNorm
from PIL import Image

from lessons_lib.plots.style import new_figure
from lessons_lib.plots.viewer.view import Map, View

INK = (20, 120, 215)  # black text and white text can both be read on this blue
_SHADES = 24
_MAX_LABELS = 56
_MAX_SIDE = 160  # pixels


def shrink(cells: np.ndarray, side: int) -> np.ndarray:
    """Cut the last two axes to at most `side`. A cell keeps the largest value that it covers, so a
    thin line stays visible."""
    for axis in (-2, -1):
        length = cells.shape[axis]
        if length > side:
            cells = np.maximum.reduceat(cells, np.arange(side) * length // side, axis=axis)
    return cells


def thumbnail(heat: Map) -> str:
    """A data address for <img>, with one pixel a weight unless the text is very long."""
    return picture(shrink(heat.weights, _MAX_SIDE), shrink(heat.mask, _MAX_SIDE))


def picture(weights: np.ndarray, mask: np.ndarray) -> str:
    """A data address for <img>, with one pixel a cell.

    The PNG is wrapped in SVG, which keeps pixels sharp and hatches masked cells without any CSS.
    """
    image = Image.fromarray(np.rint(np.sqrt(weights) * _SHADES).astype(np.uint8))
    image.putpalette(INK * (_SHADES + 1))
    opacities = bytes(255 * shade // _SHADES for shade in range(_SHADES + 1))
    parts = [_svg_image(image, transparency=opacities)]
    if not mask.all():
        parts += [
            "<pattern id='p' width='6' height='6' patternUnits='userSpaceOnUse' "
            "patternTransform='rotate(45)'><rect width='1.5' height='6' fill='gray'/></pattern>",
            f"<mask id='m'>{_svg_image(Image.fromarray(~mask))}</mask>",
            "<rect width='100%' height='100%' fill='url(#p)' mask='url(#m)'/>",
        ]
    svg = f"<svg xmlns='http://www.w3.org/2000/svg'>{''.join(parts)}</svg>"
    return "data:image/svg+xml," + quote(svg, safe="/+=:;,()")


def _svg_image(image: Image.Image, **options: bytes) -> str:
    png = base64.b64encode(_png(image, **options)).decode()
    return (
        "<image width='100%' height='100%' preserveAspectRatio='none' "
        f"style='image-rendering:pixelated' href='data:image/png;base64,{png}'/>"
    )


def _png(image: Image.Image, **options: bytes) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, format="png", optimize=True, **options)
    return buffer.getvalue()


def preview(title: str, view: View) -> bytes:
    """The view's opening map as a small, labelled PNG."""
    heat = view.opening
    height, width = np.minimum(heat.weights.shape, _MAX_LABELS)
    size = max(5.5, 0.17 * width + 2.6), max(3.4, 0.2 * height + 2.4)
    figure, (axes,) = new_figure(textwrap.fill(title, int(6 * size[0]), max_lines=2), size=size)
    axes.patch.set(hatch="////", edgecolor="#BBBBBB")  # it shows through the masked cells
    shown = np.ma.masked_array(heat.weights, ~heat.mask)
    image = axes.imshow(shown, cmap="Blues", norm=PowerNorm(0.5, 0, 1), aspect="auto")
    axes.set_yticks(*_labels(view.queries, heat.weights.max(axis=1)))
    axes.set_xticks(*_labels(view.keys, heat.weights.max(axis=0)), rotation=90)
    axes.set(title=f"{view.name}, {heat.name}".rstrip(", "), xlabel="key", ylabel="query")
    axes.tick_params(labelsize=10, length=2)
    figure.colorbar(image, label="weight", pad=0.015, ticks=[0, 0.1, 0.25, 0.5, 1])
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=90)
    return _png(Image.open(buffer).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE))


def _labels(words: list[str], strength: np.ndarray) -> tuple[list[int], list[str]]:
    """Every word if there is room. Otherwise the strongest words that do not overlap."""
    places: list[int] = []
    for place in np.argsort(-strength).tolist():
        if all(abs(place - other) >= len(words) / _MAX_LABELS for other in places):
            places.append(place)
    return places, [words[place][:10] for place in places]
