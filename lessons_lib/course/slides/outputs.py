"""A cell's stored outputs as blocks."""

import base64
import hashlib
import re
import zlib
from html import escape

from nbformat import NotebookNode

from lessons_lib.course.slides.blocks import Block, markdown_blocks, printed

_IMAGES = ("image/svg+xml", "image/png", "image/jpeg")


def output_blocks(outputs: list[NotebookNode]) -> list[Block]:
    """The results of a cell, without its progress messages."""
    blocks = []
    for output in outputs:
        data = output.get("data", {})
        if output.get("name") == "stdout":
            blocks += printed(output.text)
        elif output.output_type == "error":
            blocks += printed(f"{output.ename}: {output.evalue}")
        elif "text/html" in data:
            kind = "viewer" if 'class="av ' in data["text/html"] else "html"
            blocks += [] if is_control(output) else [Block(kind, data["text/html"])]
        elif "slides" in output.get("metadata", {}):
            blocks += _drawings(output)
        elif mime := next((mime for mime in _IMAGES if mime in data), None):
            blocks.append(_picture(output, mime))
        elif "text/markdown" in data:
            blocks += markdown_blocks(data["text/markdown"])
        else:
            blocks += printed(data.get("text/plain", ""))
    return blocks


def is_control(output: NotebookNode) -> bool:
    """Live controls need a kernel. Their first picture is stored as a later output."""
    return "controls-note" in output.get("data", {}).get("text/html", "")


def _drawings(output: NotebookNode) -> list[Block]:
    """What plots/for_slides.py stored, under the figure's title."""
    stored, blocks = output.metadata.slides, []
    for packed in stored.drawings:
        svg = _with_own_ids(zlib.decompress(base64.b64decode(packed)).decode())
        label = f'<svg role="img" aria-label="{escape(_description(output))}"'
        title = f'<p class="finding">{escape(stored.title)}</p>'
        blocks.append(Block("figure", title + label + svg.partition("<svg")[2]))
    return blocks


def _with_own_ids(svg: str) -> str:
    """Figures share ids, and a browser cannot use the first of them while its slide is hidden."""
    own = rf"\g<0>f{hashlib.sha256(svg.encode()).hexdigest()[:8]}-"
    return re.sub(r"<[^>]+>", lambda tag: re.sub(r' id="|url\(#|href="#', own, tag[0]), svg)


def _picture(output: NotebookNode, mime: str) -> Block:
    content = output.data[mime]
    if mime == "image/svg+xml":  # the one kind that a notebook stores as text
        content = base64.b64encode(content.encode()).decode()
    address = f"data:{mime};base64,{escape(content)}"
    return Block("picture", f'<img alt="{escape(_description(output))}" src="{address}">')


def _description(output: NotebookNode) -> str:
    """A course figure's text is its title, axes and legend. Others' is `<Figure size ...>`."""
    text = output.data.get("text/plain", "")
    if re.fullmatch(r"<(Figure size|IPython\.).*>", text):
        text = ""
    return output.metadata.get("image/png", {}).get("alt", text)
