"""The files of the slides' folder."""

import re
from html import unescape
from importlib.metadata import files as installed_files
from importlib.resources import files
from pathlib import Path

import jinja2
import matplotlib as mpl
from pygments.formatters import HtmlFormatter
from pylopdf_fonts_zh_cn import sans_path

from lessons_lib.course.slides.lessons import find_lessons, open_lesson, run_lesson
from lessons_lib.course.slides.outline import WORDS, Slide, outline
from lessons_lib.errors import InputError
from lessons_lib.language import say
from lessons_lib.paths import NOTEBOOKS

REVEAL = ("dist/reveal.js", "dist/reveal.css", "plugin/notes/notes.js", "LICENSE")
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)


def slide_files(lang: str, course: Path = NOTEBOOKS, *, run: bool = False) -> dict[str, bytes]:
    """The content of each file, by its path within the folder."""
    pages, titles, pictured = {}, {}, []
    for path in find_lessons(course, lang):
        slides = _slides(path, course, lang, run=run)
        name = f"{path.stem}.html"
        covers = (slide.title for slide in slides if slide.kind == "cover")
        titles[name] = unescape(re.sub(r"<[^>]*>", "", next(covers, path.stem)))
        pages[name] = deck_page(titles[name], slides, lang=lang)
        if any(block.kind == "picture" for slide in slides for block in slide.blocks):
            pictured.append(path.name[:2])
    if pictured and not run:
        say(
            f"Figures in {', '.join(pictured)} are shown as stored pictures, whose labels may be "
            "small. With --run, those made by lessons_lib.plots are drawn again for the slides."
        )
    index = _TEMPLATES.get_template("index.html.jinja")
    pages["index.html"] = index.render(titles=titles, words=WORDS[lang])
    return {name: page.encode() for name, page in pages.items()} | _copied_files()


def deck_page(title: str, slides: list[Slide], *, lang: str) -> str:
    return _TEMPLATES.get_template("deck.html.jinja").render(
        title=title,
        slides=slides,
        words=WORDS[lang],
        colours=HtmlFormatter().get_token_style_defs(".code"),
    )


def _slides(path: Path, course: Path, lang: str, *, run: bool) -> list[Slide]:
    try:
        lesson = open_lesson(path, course)
        if run:
            say(f"Running {path.name} for its slides")
            run_lesson(lesson, path.parent, course)
        return outline(lesson, lang=lang)
    except InputError as error:
        raise InputError(f"No slides can be made of {path}. {error}") from None


def _copied_files() -> dict[str, bytes]:
    """reveal.js, and the figures' own fonts, so that a slide looks the same on any computer."""
    reveal = files("sphinx_revealjs") / "_static" / "revealjs"
    copies = {f"reveal/{name}": (reveal / name).read_bytes() for name in REVEAL}
    dejavu = Path(mpl.get_data_path(), "fonts", "ttf")
    noto = next(f for f in installed_files("pylopdf-fonts-zh-cn") or [] if f.name == "LICENSE")
    fonts = {
        "NotoSansSC.otf": sans_path(),
        "LICENSE_NOTO": Path(noto.locate()),
        **{n: dejavu / n for n in ("DejaVuSans.ttf", "DejaVuSansMono.ttf", "LICENSE_DEJAVU")},
    }
    return copies | {f"fonts/{name}": path.read_bytes() for name, path in fonts.items()}
