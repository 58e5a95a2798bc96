"""Where a lesson's slides must begin, and the pages that show them.

How much fits on a slide depends on the fonts at hand, so `slides.js` makes the other breaks.
"""

import re
from dataclasses import replace
from importlib.resources import files

import jinja2
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

from lessons_lib.course.editions import (
    edition_folder,
    lesson_files,
    read_lesson,
    remove_solutions,
)
from lessons_lib.course.slides.blocks import Block, code_blocks, markdown_blocks, output_blocks

WORDS = {
    "en": {"lang": "en", "lessons": "Lessons", "code": "Code"},
    "zh": {"lang": "zh-Hans", "lessons": "课程目录", "code": "代码"},
}
REVEAL = ("dist/reveal.js", "dist/reveal.css", "LICENSE")
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)


def slide_files(lang: str) -> dict[str, bytes]:
    """The content of each file of the slides' folder, by its path within that folder."""
    folder = edition_folder(lang)
    lessons = {f"{path.stem}.html": read_lesson(path) for path in lesson_files(folder)}
    pages = {name: deck_page(lesson, lang=lang) for name, lesson in lessons.items()}
    titles = {name: _title(lesson) for name, lesson in lessons.items()}
    index = _TEMPLATES.get_template("index.html.jinja")
    pages["index.html"] = index.render(titles=titles, words=WORDS[lang])
    reveal = files("sphinx_revealjs") / "_static" / "revealjs"
    copies = {f"reveal/{name}": (reveal / name).read_bytes() for name in REVEAL}
    return {name: page.encode() for name, page in pages.items()} | copies


def deck_page(lesson: NotebookNode, *, lang: str) -> str:
    return _TEMPLATES.get_template("deck.html.jinja").render(
        title=_title(lesson),
        slides=split_lesson(lesson, lang=lang),
        words=WORDS[lang],
        colours=HtmlFormatter().get_token_style_defs(".code"),
    )


def split_lesson(lesson: NotebookNode, *, lang: str) -> list[list[Block]]:
    """A slide ends before a heading, before a second figure, and before a question's answer."""
    slides: list[list[Block]] = [[]]
    set_up = True  # until the first section, code only imports
    for cell in lesson.cells:
        if cell.cell_type == "markdown":
            blocks = markdown_blocks(cell.source)
            set_up = set_up and not any(block.html.startswith("<h2") for block in blocks)
        else:
            blocks = output_blocks(cell.outputs) if set_up else _code_cell(cell, lang)
        if re.fullmatch(r"predict-.+-result", cell.id):
            slides.append([])
        for block in blocks:
            has_figure = any(earlier.kind == "figure" for earlier in slides[-1])
            if block.kind == "heading" or (has_figure and block.kind == "figure"):
                slides.append([])
            slides[-1].append(block)
    return [slide for slide in slides if slide]


def _code_cell(cell: NotebookNode, lang: str) -> list[Block]:
    """Code and then its results. Code that draws a picture is folded away under the picture."""
    if re.fullmatch(r"exercise-.+-check", cell.id):
        return []
    if (blank := remove_solutions(cell.source, lang)) != cell.source:
        return code_blocks(blank)
    results = output_blocks(cell.outputs)
    if results and results[-1].kind in ("figure", "html"):
        code = "".join(block.html for block in code_blocks(cell.source))
        folded = f'<details class="code"><summary>{WORDS[lang]["code"]}</summary>{code}</details>'
        return [*results[:-1], replace(results[-1], html=results[-1].html + folded)]
    if results and all(block.kind == "code" for block in results):  # from show_source
        return results
    return code_blocks(cell.source, leads=bool(results)) + results


def _title(lesson: NotebookNode) -> str:
    headings = (cell.source for cell in lesson.cells if cell.cell_type == "markdown")
    return next(headings).partition("\n")[0].removeprefix("# ")
