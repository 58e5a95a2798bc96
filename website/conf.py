"""Sphinx's settings, and the few things that this course adds to it. build.py runs Sphinx."""

import re
import sys
from importlib.metadata import files
from pathlib import Path
from textwrap import indent

import matplotlib
from docutils import nodes
from latex2mathml.converter import convert
from pylopdf_fonts_zh_cn import sans_path
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

sys.path.insert(0, str(Path(__file__).parents[1]))

project = html_title = "Transformer lessons"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.githubpages", "sphinx.ext.viewcode"]
extensions += ["website.editions", "website.lessons", "website.search"]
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
templates_path = ["templates"]
html_additional_pages = {"search": "search.html", "search.zh": "search.html"}
html_copy_source = html_show_copyright = html_use_index = False
_FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
_CHINESE_LICENCE = next(f for f in files("pylopdf-fonts-zh-cn") or [] if f.name == "LICENSE")
_BORROWED = [_FONTS / "DejaVuSans.ttf", _FONTS / "LICENSE_DEJAVU", sans_path()]
html_static_path = ["static", *map(str, _BORROWED), str(_CHINESE_LICENCE.locate())]
html_css_files = ["site.css"]
html_js_files = ["site.js"]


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
    app.add_html_math_renderer("mathml", (write_formula, None), (write_formula, None))
    app.connect("autodoc-process-docstring", keep_docstring_plain)
    app.connect("doctree-read", unlink_folders)
