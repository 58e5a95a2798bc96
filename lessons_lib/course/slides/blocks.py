"""The parts that a slide is made of, and how Markdown and code become such parts."""

import ast
import re
from dataclasses import dataclass
from html import escape
from unicodedata import east_asian_width

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

QUESTION = re.compile(r"\*\*(Predict|预测)")
_KINDS = {"table": "table", "math_block": "formula", "bullet_list": "list", "ordered_list": "list"}


@dataclass(frozen=True)
class Block:
    kind: str  # also its class in slides.css
    html: str
    source: str = ""  # the Markdown of a paragraph or a heading
    spare: bool = False  # it is also in the notes or behind a button, so a full slide can drop it


def _mathml(latex: str, options: dict[str, bool]) -> str:
    math = convert(latex, display="block" if options["display_mode"] else "inline")
    return math.replace("<math ", '<math lang="en" ')  # or signs come from a Chinese font


MARKDOWN = MarkdownIt("commonmark").enable("table").use(dollarmath_plugin, renderer=_mathml)


def markdown_blocks(text: str) -> list[Block]:
    """One block for each heading, paragraph, list, table, formula, hint and piece of code."""
    text = re.sub(r"\]\((\w+)\.ipynb\)", r"](\1.html)", text)
    blocks: list[Block] = []
    for node in SyntaxTreeNode(MARKDOWN.parse(text)).children:
        html = MARKDOWN.renderer.render(node.to_tokens(), MARKDOWN.options, {})
        source = node.children[0].content if node.type in ("paragraph", "heading") else ""
        if blocks and blocks[-1].html.count("<details") > blocks[-1].html.count("</details"):
            blocks[-1] = Block("hint", blocks[-1].html + html)
        elif html.startswith("<details"):
            blocks.append(Block("hint", html))
        elif node.type == "fence":
            blocks += code_blocks(node.content) if node.info == "python" else printed(node.content)
        elif node.type == "heading":
            blocks.append(Block(node.tag, MARKDOWN.renderInline(source), source))
        elif "<img " in html:
            blocks.append(Block("picture", html))
        elif node.type == "paragraph":
            blocks.append(Block("question" if QUESTION.match(source) else "prose", html, source))
        elif node.type != "hr":
            blocks.append(Block(_KINDS.get(node.type, "text"), html))
    return blocks


def code_blocks(source: str) -> list[Block]:
    """One block for each definition and method, so that a slide can end between two."""
    pieces = []
    for definition in re.split(r"\n\n\n(?=\S)", source.strip("\n")):
        parts = re.split(r"\n\n(?=    (?:def |@))", definition)
        together = 1 if "def " in parts[0] else 2  # a class's first lines stay with a method
        pieces += ["\n\n".join(parts[:together]), *parts[together:]]
    coloured = (highlight(piece, PythonLexer(), HtmlFormatter(nowrap=True)) for piece in pieces)
    return [_listing("code", html, source) for html in coloured if html.strip()]


def printed(text: str) -> list[Block]:
    plain = re.sub(r"\x1b\[[\d;]*m", "", text)
    html = escape(plain)
    if max(map(_columns, plain.split("\n"))) < 90:  # it may be a table, so keep it lined up
        html = "".join(f"<span>{each}</span>" if _columns(each) == 2 else each for each in html)
    return [_listing("printed", html.replace("</span><span>", ""), plain)] if plain.strip() else []


def _listing(kind: str, html: str, text: str) -> Block:
    """A slide can end after any line, as no tag spans two. The longest sets the letters' size."""
    widest = max(text.split("\n"), key=_columns)
    rows = "".join(f"<div>{line}</div>" for line in html.strip("\n").split("\n"))
    return Block(kind, f'<pre style="--columns:{_columns(widest)}">{rows}</pre>')


def _columns(line: str) -> int:
    return sum(1 + (east_asian_width(letter) in "WF") for letter in line)


def without(source: str, *kinds: type[ast.stmt]) -> str:
    """A cell's code without its magics, and without its own statements of these kinds."""
    lines = [line for line in source.split("\n") if not line.startswith(("%", "!"))]
    try:
        statements = ast.parse("\n".join(lines)).body
    except SyntaxError:  # such as a cell in another language, which is then shown as it is
        return source
    for statement in reversed(statements):
        if isinstance(statement, kinds):
            del lines[statement.lineno - 1 : statement.end_lineno]
    return re.sub(r"\n{3,}", "\n\n\n", "\n".join(lines)).strip("\n")
