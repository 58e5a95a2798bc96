"""One site holds both editions. Each page gets the menu and the labels of its own."""

import re
import tomllib
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

from sphinx import addnodes
from sphinx.application import Sphinx

CHINESE = tomllib.loads(Path(__file__).with_name("chinese.toml").read_text(encoding="utf-8"))
CHINESE_PAGES = {"index": "README.zh", "search": "search.zh"}  # where the theme's links lead


def is_chinese(page: str) -> bool:
    return page.startswith("notebooks/zh/") or page.endswith(".zh")


def twin_of(page: str) -> str:
    """The name that the page has in the other edition, if it is there at all."""
    if is_chinese(page):
        return page.replace("/zh/", "/").removesuffix(".zh")
    return page.replace("/", "/zh/") if page.startswith("notebooks/") else f"{page}.zh"


def label(english: str, page: str) -> str:
    return CHINESE.get(english, english) if is_chinese(page) else english


def label_attributes(html: str, page: str) -> str:
    """Translate the tooltips and the names for screen readers, which the theme does not look up."""
    values = r'(?:(?<= aria-label=")|(?<= title="))[^"]+'
    return re.sub(values, lambda match: label(match[0], page), html) if is_chinese(page) else html


def menu(app: Sphinx, page: str) -> list[tuple[str, list[tuple[str, str]]]]:
    """Each caption of index.md with its pages and their titles, less the other edition's pages."""
    parts = []
    for tree in app.env.tocs["index"].findall(addnodes.toctree):
        entries = [
            (name, title or app.env.titles[name].astext())
            for title, name in tree["entries"]
            if is_chinese(name) == is_chinese(page) or twin_of(name) not in app.env.found_docs
        ]
        if entries:
            parts.append((label(tree["caption"] or "", page), entries))
    return parts


def fit_to_edition(
    app: Sphinx, page: str, template: str, context: dict[str, Any], tree: object
) -> None:
    pathto, twin = context["pathto"], twin_of(page)
    del context["toctree"]  # or the theme works out a menu of its own for every page, slowly
    context["menu"] = menu(app, page)
    context["gettext"] = partial(label, page=page)
    context["label_attributes"] = partial(label_attributes, page=page)
    _, previous, following = app.builder.relations.get(page, [None] * 3)  # type: ignore[attr-defined]
    for key, neighbour in ("prev", previous), ("next", following):
        if neighbour and is_chinese(neighbour) != is_chinese(page):
            context[key] = None
    if is_chinese(page):
        context["language"] = "zh-Hans"
        context["docstitle"] = label(context["docstitle"], page)
        context["pathto"] = lambda name, *rest: pathto(CHINESE_PAGES.get(name, name), *rest)
    other, home = ("English", "index") if is_chinese(page) else ("中文版", "README.zh")
    context["other_edition"] = (other, pathto(twin if twin in app.env.found_docs else home))
    if twin in app.env.found_docs:
        link = f'<a class="other-edition" href="{escape(pathto(twin))}">{other}</a>'
        context["body"] = link + context["body"]


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", fit_to_edition, priority=400)  # before the theme
