"""A lesson's cells as blocks of HTML, each small enough to be placed on a slide whole."""

import base64
import io
import re
from dataclasses import dataclass, replace
from html import escape

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode
from PIL import Image
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

MAX_LINES = 21  # of code or printed text, on a slide of 1280 by 720
FIGURE_WIDTH, FIGURE_HEIGHT = 1160, 440
QUESTION = re.compile(r"<strong>(Predict|预测)")


@dataclass(frozen=True)
class Block:
    kind: str  # "heading", "prose", "question", "code", "printed", "figure" or "html"
    html: str
    leads: bool = False  # it introduces the next block, so the two share a slide if they can


def _mathml(latex: str, options: dict[str, bool]) -> str:
    return convert(latex, display="block" if options["display_mode"] else "inline")


MARKDOWN = MarkdownIt("commonmark").enable("table").use(dollarmath_plugin, renderer=_mathml)


def markdown_blocks(text: str) -> list[Block]:
    """One block for each heading, paragraph, list, table, formula and piece of code."""
    text = re.sub(r"\]\((\w+)\.ipynb\)", r"](\1.html)", text)
    blocks: list[Block] = []
    for node in SyntaxTreeNode(MARKDOWN.parse(text)).children:
        html = MARKDOWN.renderer.render(node.to_tokens(), MARKDOWN.options, {})
        if blocks and blocks[-1].html.count("<details") > blocks[-1].html.count("</details"):
            blocks[-1] = Block("prose", blocks[-1].html + html)  # a folded hint stays whole
        elif node.type == "fence":
            blocks += code_blocks(node.content) if node.info == "python" else _printed(node.content)
        elif QUESTION.search(html):
            blocks = [replace(block, leads=True) for block in blocks]  # what it asks about
            blocks.append(Block("question", html))
        elif blocks and blocks[-1].kind == "question":  # its choices
            blocks[-1] = Block("question", blocks[-1].html + html)
        elif node.type == "heading":
            blocks.append(Block("heading", html, leads=True))
        elif node.type == "math_block":
            blocks[-1:] = [replace(block, leads=True) for block in blocks[-1:]]
            blocks.append(Block("prose", html, leads=True))
        else:
            blocks.append(Block("prose", html, leads=html.endswith((":</p>\n", "：</p>\n"))))
    return blocks


def code_blocks(source: str, *, leads: bool = False) -> list[Block]:
    # No tag spans two lines, so the text can be cut at any line break.
    coloured = highlight(source, PythonLexer(), HtmlFormatter(nowrap=True))
    return [Block("code", f"<pre>{piece}</pre>", leads) for piece in _pieces(coloured)]


def output_blocks(outputs: list[NotebookNode]) -> list[Block]:
    """The stored results of a cell, without its progress messages."""
    blocks = []
    for output in outputs:
        data = output.get("data", {})
        if output.get("name") == "stdout":
            blocks += _printed(output.text)
        elif "controls-note" in data.get("text/html", ""):
            continue  # live controls need a kernel; their first picture is the next output
        elif "text/html" in data:
            blocks.append(Block("html", data["text/html"]))
        elif "image/png" in data:
            blocks.append(_figure(output))
        elif "text/markdown" in data:
            blocks += markdown_blocks(data["text/markdown"])
        elif "text/plain" in data:
            blocks += _printed(data["text/plain"])
    return blocks


def _printed(text: str) -> list[Block]:
    return [Block("printed", f"<pre>{piece}</pre>") for piece in _pieces(escape(text))]


def _pieces(text: str) -> list[str]:
    """Cut a long listing into pieces that fit, between definitions or at a blank line."""
    pieces, lines = [], text.strip("\n").split("\n")
    while len(lines) > MAX_LINES:
        blanks = [n for n in range(MAX_LINES // 3, MAX_LINES + 1) if not lines[n]]
        cut = max(blanks, key=lambda n: (not lines[n - 1], n), default=MAX_LINES)
        pieces.append(lines[:cut])
        lines = lines[cut:]
    return ["\n".join(piece).strip("\n") for piece in [*pieces, lines]]


def _figure(output: NotebookNode) -> Block:
    png = output.data["image/png"]
    width, height = Image.open(io.BytesIO(base64.b64decode(png))).size
    # A small figure grows, but leaves room for a sentence. A tall one may take the whole slide.
    scale = min(FIGURE_WIDTH / width, max(FIGURE_HEIGHT / height, 1), 1.6)
    alt = escape(output.metadata.get("image/png", {}).get("alt", ""))
    image = f'<img width="{width * scale:.0f}" alt="{alt}" src="data:image/png;base64,{png}">'
    return Block("figure", image)
