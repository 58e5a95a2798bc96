"""Figures drawn again for slides. tests/course/test_slides.py measures them in a browser."""

import base64
import io
import zlib
from xml.etree import ElementTree

import pytest
import torch

from lessons_lib.plots import new_figure, plot_bars, plot_influence, plot_weights
from lessons_lib.plots.for_slides import crowded, slide_drawings


def drawn(figure):
    packed = slide_drawings(figure)
    return [ElementTree.fromstring(zlib.decompress(base64.b64decode(each))) for each in packed]


def texts(svg):
    return [each.text for each in svg.iter("{http://www.w3.org/2000/svg}text")]


def png(figure):
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=30)
    return buffer.getvalue()


def bars():
    series = {f"the series that has the number {n}": [n, 7] for n in range(4)}
    return plot_bars(series, groups=["甲", "<b>&"], title="The finding", ylabel="count")


def test_the_drawing_keeps_every_label_inside_it_and_the_figure_as_it_was():
    figure = bars()
    (svg,) = drawn(figure)
    assert {"甲", "<b>&", "count", "7", "the series that has the number 3"} <= set(texts(svg))
    width = float(svg.get("viewBox").split()[2])
    legend = [each for each in svg.iter() if (each.text or "").startswith("the series")]
    assert all(0 < float(each.get("x")) < width - 150 for each in legend)
    assert png(figure) == png(bars())


def test_a_tall_stack_of_maps_gets_a_slide_for_each_with_all_its_labels():
    keys, queries = [f"词{n}" for n in range(12)], list("ABCDEFGHIJKLMNOP")
    maps = {name: torch.rand(16, 12) for name in ("first", "second")}
    figure = plot_weights(maps, queries=queries, keys=keys, title="Two maps")
    pages = drawn(figure)
    assert len(figure.axes) == 4  # it keeps its maps and colour bars
    for name, svg in zip(maps, pages, strict=True):
        assert set(texts(svg)) & set(maps) == {name}
        assert {*keys, *queries, "key", "query", "weight"} <= set(texts(svg))


def test_panels_that_are_compared_stay_on_one_slide():
    panels = {name: torch.eye(4) for name in ("causal", "transposed", "missing", "off by one")}
    (svg,) = drawn(plot_influence(panels, tokens=["<bos>", "球队", "夺得", "冠军"]))
    assert set(panels) <= set(texts(svg)) and texts(svg).count("球队") == 4 + 1  # columns, and rows


@pytest.mark.parametrize(("x", "found"), [(0.52, ["left"]), (0.7, []), (1.5, ["right"])])
def test_labels_that_touch_or_leave_the_figure_are_found(x, found):
    figure, _ = new_figure("")
    figure.text(0.5, 0.5, "left")
    figure.text(x, 0.5, "right")
    figure.draw_without_rendering()
    assert crowded(figure) == found


def test_a_notebook_gets_the_drawing_only_on_request(monkeypatch):
    monkeypatch.delenv("LESSONS_SLIDE_FIGURES", raising=False)
    assert bars()._repr_mimebundle_() == ({}, {})
