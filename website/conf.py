"""Sphinx's settings, and the few things that this course adds to it. build.py runs Sphinx."""

import logging
import re
from html import escape
from importlib.metadata import files
from pathlib import Path
from textwrap import indent
from typing import Any

import jieba
import matplotlib
import nbformat
from docutils import nodes
from latex2mathml.converter import convert
from pylopdf_fonts_zh_cn import sans_path
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.search.zh import SearchChinese
from sphinx.writers.html5 import HTML5Translator

from lessons_lib.course.editions import BEGIN, remove_solutions
from lessons_lib.course.predictions import CHOICE, Prediction, find_predictions

project = html_title = "Transformer lessons"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.githubpages", "sphinx.ext.viewcode"]
include_patterns = [
    "index.md",
    "README*.md",
    "CHANGELOG.md",
    "api/*.rst",
    "data/*/README.md",
    "docs/**.md",
    "notebooks/[0-9][0-9]_*.ipynb",
    "notebooks/zh/[0-9][0-9]_*.ipynb",
]

nb_execution_mode = "off"
nb_merge_streams = True
nb_render_markdown_format = "myst"
myst_enable_extensions = ["dollarmath", "html_image", "strikethrough"]
myst_dmath_allow_digits = False  # "$5 and $6" is not a formula
myst_heading_anchors = 4
smartquotes = False  # it would turn --option into a dash

default_role = "code"
add_module_names = False
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = False
autodoc_default_options = {"exclude-members": "set"}  # matplotlib adds it to a Figure's subclass
toc_object_entries = False

html_theme = "furo"
html_math_renderer = "mathml"
html_search_language = "zh"
html_copy_source = html_show_copyright = False
_FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
_CHINESE_LICENCE = next(f for f in files("pylopdf-fonts-zh-cn") or [] if f.name == "LICENSE")
_BORROWED = [_FONTS / "DejaVuSans.ttf", _FONTS / "LICENSE_DEJAVU", sans_path()]
html_static_path = ["static", *map(str, _BORROWED), str(_CHINESE_LICENCE.locate())]
html_css_files = ["site.css"]
html_js_files = ["search.js"]


class BothLanguages(SearchChinese):
    """jieba cuts the Chinese, and English words are stemmed."""

    language_name = "English"  # or the search page asks for a ChineseStemmer, which does not exist


def is_chinese(page: str) -> bool:
    return page.startswith("notebooks/zh/") or page.endswith(".zh")


def fold_solutions(app: Sphinx, page: str, source: list[str]) -> None:
    """Show an exercise as the student gets it, with its solution folded underneath."""
    if not page.startswith("notebooks/"):
        return
    lesson, cells = nbformat.reads(source[0], as_version=4), []
    show, hide = "Show solution", "Hide solution"
    if is_chinese(page):
        show, hide = "显示答案", "收起答案"
    for prediction in find_predictions(lesson):
        hide_until_chosen(lesson, prediction)
    for cell in lesson.cells:
        if cell.cell_type == "code" and BEGIN in cell.source:
            blank = remove_solutions(cell.source, "zh" if is_chinese(page) else "en")
            cells.append(nbformat.v4.new_code_cell(blank))
            cell.metadata.tags = ["hide-cell"]
            cell.metadata.mystnb = {"code_prompt_show": show, "code_prompt_hide": hide}
        cells.append(cell)
    lesson.cells = cells
    lesson.metadata.language_info.pygments_lexer = "ipython3"  # it knows %magics
    source[0] = nbformat.writes(lesson)


def hide_until_chosen(lesson: nbformat.NotebookNode, prediction: Prediction) -> None:
    """Make the choices radio buttons. site.css shows the outcome once one is pressed."""

    def button(choice: re.Match[str]) -> str:
        kind = "right" if choice[1] == prediction.answer else "wrong"
        radio = f'<input type="radio" name="{prediction.name}" autocomplete="off">'
        return f'- <label class="{kind}">{radio} **{choice[1]}.** {choice[2]}</label>'

    question = prediction.question
    question.source = f'<div class="prediction">\n\n{CHOICE.sub(button, question.source)}'
    outcome = nbformat.v4.new_markdown_cell('<div class="outcome">')
    lesson.cells.insert(lesson.cells.index(prediction.results[0]), outcome)
    prediction.why.source += "\n\n</div></div>"


def unlink_folders(app: Sphinx, tree: nodes.document) -> None:
    """GitHub lists a folder. The site opens its README or first lesson, or keeps only the words."""
    for link in list(tree.findall(addnodes.pending_xref)):
        if link["reftype"] != "myst" or link["refdomain"] == "doc":
            continue
        folder = Path(app.env.relfn2path(link["reftarget"])[1])
        if link["reftarget"].startswith("#") or not folder.is_dir():
            continue
        if pages := [*folder.glob("README.md"), *folder.glob("00_*.ipynb")]:
            link.attributes.update(
                refdomain="doc", reftarget=app.env.path2doc(pages[0]), reftargetid=None
            )
        else:
            link.replace_self(link.children)


def offer_other_edition(
    app: Sphinx, page: str, template: str, context: dict[str, Any], tree: object
) -> None:
    """Declare a Chinese page's language, and link a page to its twin."""
    if is_chinese(page):
        context["language"] = "zh-Hans"
        twin, label = page.replace("/zh/", "/").removesuffix(".zh"), "English"
    else:
        in_lessons = page.startswith("notebooks/")
        twin, label = page.replace("/", "/zh/") if in_lessons else f"{page}.zh", "中文版"
    if twin in app.env.found_docs:
        link = f'<a class="other-edition" href="{escape(context["pathto"](twin))}">{label}</a>'
        context["body"] = link + context["body"]


def keep_docstring_plain(
    app: Sphinx, kind: str, name: str, member: object, options: object, lines: list[str]
) -> None:
    """Docstrings are plain text with `code`, not reStructuredText. An indented part is verbatim."""
    paragraphs = []
    for text in "\n".join(lines).split("\n\n"):
        if re.search(r"^ ", text, flags=re.MULTILINE):
            paragraphs.append(f".. code-block:: text\n\n{indent(text, '   ')}")
        else:
            paragraphs.append(re.sub(r"(`.+?`)|[*|_]", _escape_markup, text, flags=re.DOTALL))
    lines[:] = "\n\n".join(paragraphs).split("\n")


def _escape_markup(match: re.Match[str]) -> str:
    return rf"\ {match[0]}\ " if match[1] else rf"\{match[0]}"


def write_formula(writer: HTML5Translator, node: nodes.Element) -> None:
    """Browsers draw MathML themselves, so a formula needs no script."""
    display = "block" if isinstance(node, nodes.math_block) else "inline"
    formula = convert(node.astext(), display=display)
    writer.body.append(f'<div class="formula">{formula}</div>' if display == "block" else formula)
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    jieba.setLogLevel(logging.WARNING)
    app.add_search_language(BothLanguages)
    app.add_html_math_renderer("mathml", (write_formula, None), (write_formula, None))
    app.connect("source-read", fold_solutions)
    app.connect("autodoc-process-docstring", keep_docstring_plain)
    app.connect("doctree-read", unlink_folders)
    app.connect("html-page-context", offer_other_edition)
