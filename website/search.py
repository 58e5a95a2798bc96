"""Write searchindex.js: the text of every section, and the glossary. static/search.js reads it.

Sphinx's own search knows only whole words. Chinese has no spaces, and a dictionary cuts 束宽 or
交叉熵 in the wrong place, so the search looks through the text itself.
"""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

from website.editions import is_chinese, twin_of
from website.lessons import OUTCOME_END, OUTCOME_START

_pages: dict[str, list["Section"]] = {}


@dataclass
class Section:
    anchor: str
    title: str
    shown: list[str] = field(default_factory=list)
    folded: list[str] = field(default_factory=list)  # it can be found, but is never quoted

    def as_json(self) -> dict[str, str]:
        shown, folded = (" ".join("".join(text).split()) for text in (self.shown, self.folded))
        return {"anchor": self.anchor, "title": self.title, "shown": shown, "folded": folded}


def read_sections(tree: nodes.document) -> list[Section]:
    """Each heading, and each name in the API reference, starts a section."""
    sections = [Section("", "")]
    folds = 0  # how many hints and outcomes are open. Their tags are raw HTML between the nodes

    def read(node: nodes.Node, in_solution: bool) -> None:
        nonlocal folds
        words = sections[-1].folded if folds or in_solution else sections[-1].shown
        if isinstance(node, nodes.raw):
            folds += sum(map(node.astext().count, ["<details", OUTCOME_START]))
            folds -= sum(map(node.astext().count, ["</details>", OUTCOME_END]))
        elif isinstance(node, nodes.math | nodes.math_block):  # LaTeX is no good to quote
            sections[-1].folded.append(f" {node.astext()} ")
        elif isinstance(node, nodes.Text | nodes.image):
            words.append(node.astext())
        elif isinstance(node, nodes.title) and isinstance(node.parent, nodes.section):
            sections.append(Section(node.parent["ids"][0], node.astext()))
        elif isinstance(node, addnodes.desc_signature) and node["ids"]:
            sections.append(Section(node["ids"][0], node["fullname"]))
        elif isinstance(node, nodes.Element) and not isinstance(node, nodes.Invisible):
            for child in node.children:
                read(child, in_solution or bool(node.get("hide_mode")))
            words.append("" if isinstance(node, nodes.Inline) else " ")

    read(tree, in_solution=False)
    return sections[1:]


def read_glossary(path: Path) -> list[dict[str, Any]]:
    """Each row's terms, and its lesson. A name in brackets is a term too."""
    rows = re.findall(r"^\| (.+) \| (.+) \| (\d\d) \|$", path.read_text("utf-8"), re.MULTILINE)
    return [
        {
            "row": f"{english} · {chinese}",
            "terms": re.findall(r"[^\s,;()、；（）][^,;()、；（）]*(?<! )", f"{english},{chinese}"),
            "lesson": lesson,
        }
        for english, chinese, lesson in rows
    ]


def turn_off_sphinx_search(app: Sphinx) -> None:
    app.builder.search = False  # type: ignore[attr-defined]


def note_page(app: Sphinx, page: str, template: str, context: object, tree: Any) -> None:
    if tree and page != "index":  # the front page only repeats the other pages' titles
        _pages[page] = read_sections(tree)


def write_index(app: Sphinx, error: Exception | None) -> None:
    if error:
        return
    pages = [
        {
            "name": page,
            "twin": twin_of(page),
            "chinese": is_chinese(page),
            "sections": [section.as_json() for section in sections],
        }
        for page, sections in sorted(_pages.items())
    ]
    index = {"pages": pages, "glossary": read_glossary(app.srcdir / "docs" / "glossary.md")}
    # A script, since a page that is opened from a file may not fetch one.
    script = f"const SEARCH_INDEX = {json.dumps(index, ensure_ascii=False)};\n"
    (app.outdir / "searchindex.js").write_text(script, encoding="utf-8")


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", turn_off_sphinx_search)
    app.connect("html-page-context", note_page)
    app.connect("build-finished", write_index)
