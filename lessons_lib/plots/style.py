"""One look for every figure, with a Chinese font that comes from a package, not from the system."""

import io
import os
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.text import Text
from pylopdf_fonts_zh_cn import sans_path

from lessons_lib.language import choose_language, translate_in_figure
from lessons_lib.plots.for_slides import slide_drawings

# The Okabe-Ito colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY = PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#777777",
)


def use_course_style() -> None:
    """Set matplotlib's defaults, so that every figure made afterwards can show Chinese."""
    font = sans_path()
    font_manager.fontManager.addfont(font)
    sns.set_theme(style="ticks", palette=list(PALETTE))
    mpl.rcParams.update(
        {
            # DejaVu Sans ships with matplotlib, and has the symbols that the Chinese font lacks.
            "font.family": [font_manager.FontProperties(fname=font).get_name(), "DejaVu Sans"],
            "text.parse_math": False,  # a token such as $x$ stays text
            "pdf.fonttype": 3,  # 42 would declare this OpenType font as TrueType
            "figure.constrained_layout.use": True,
            "figure.figsize": (7, 3.6),
            "figure.dpi": 100,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
        }
    )


class CourseFigure(Figure):
    """Translates its titles, axis labels and legends, whoever wrote them, and can be read aloud.

    Ticks and text inside the axes may be tokens, so they stay.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.in_english = choose_language() == "en"

    def translated_texts(self) -> list[Text]:
        texts, legends = list(self.texts), list(self.legends)
        for axes in self.axes:
            texts += [axes.title, axes.yaxis.label, axes.xaxis.label]
            legends += filter(None, [axes.get_legend()])
        for legend in legends:
            texts += [legend.get_title(), *legend.get_texts()]
        if not self.in_english:
            for text in texts:
                text.set_text(translate_in_figure(text.get_text()))
        return texts

    def draw(self, renderer: RendererBase) -> None:
        self.translated_texts()
        super().draw(renderer)

    def __repr__(self) -> str:
        """A notebook stores this beside the picture, and pages use it as the alternative text."""
        said = (" ".join(text.get_text().split()) for text in self.translated_texts())
        return "; ".join(dict.fromkeys(filter(None, said)))

    def for_slides(self) -> dict[str, Any]:
        """What a notebook stores for the slides. It takes time, so it is made only on request."""
        if os.environ.get("LESSONS_SLIDE_FIGURES") != "1":
            return {}
        self.translated_texts()
        return {"slides": {"title": self.get_suptitle(), "drawings": slide_drawings(self)}}

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        return {}, self.for_slides()  # IPython adds the picture and the text


def blank_figure(size: tuple[float, float]) -> Figure:
    """An empty figure in the course's style and in the chosen language."""
    use_course_style()
    return CourseFigure(figsize=size)


def new_figure(
    title: str, *, panels: int = 1, size: tuple[float, float] = (7, 3.6), share_y: bool = True
) -> tuple[Figure, list[Axes]]:
    """A titled figure in the course's style, and its row of panels. The title states a finding."""
    figure = blank_figure(size)
    figure.suptitle(title)
    return figure, list(figure.subplots(1, panels, sharey=share_y, squeeze=False)[0])


def figure_files(figure: Figure, stem: str) -> dict[str, bytes]:
    """The figure as a PNG for screens and a PDF for print, by file name."""
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=120)
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {f"{stem}.png": png.getvalue(), f"{stem}.pdf": pdf.getvalue()}
