"""Find the English of every message in the source. In a template, each slot is written {}."""

import ast
import re
from pathlib import Path

import jinja2

ROOT = Path(__file__).parents[1]
# Whatever is handed to these is a message. So is an option's help, and a bar's description.
SPEAKERS = {"InputError", "info", "warning", "say", "print", "fail"}
KEYWORDS = {"help", "description", "desc"}
# Elsewhere, any phrase counts as a part of one. Here, phrases are labels of figures, which
# `translate` finds by running the lessons, or belong to the checks, which have their own messages.
ONLY_SPEAKERS = ("plots/", "teaching/", "checks/", "guided/", "course/slides/")
PHRASE = re.compile(r"(^|[ (])([A-Za-z][a-z']+,? (\{\}|[a-z]+\b)|\{\} [a-z]{2,}\b)")


def sources():
    return [ROOT / "run.py", *sorted((ROOT / "lessons_lib").rglob("*.py"))]


def texts():
    """Yields (path, template, whether it is a message) for each string that is no docstring."""
    for path in sources():
        name = path.relative_to(ROOT).as_posix()
        phrases_count = not name.removeprefix("lessons_lib/").startswith(ONLY_SPEAKERS)
        for text, role in _strings(ast.parse(path.read_bytes()), ""):
            spoken = role == "spoken" and re.search("[A-Za-z]{2}", text)
            spoken = spoken or (
                role == "translated" and phrases_count and re.search("[a-z]{2}", text)
            )
            phrase = role != "key" and phrases_count and PHRASE.search(text)
            yield name, text.strip(), bool(spoken or phrase)
    for path in [ROOT / "lessons_lib/runs/report.html.jinja", *ROOT.glob("*/homework/*.jinja")]:
        yield from _page_texts(path.relative_to(ROOT).as_posix())


def _page_texts(name):
    page = jinja2.Environment().parse((ROOT / name).read_text(encoding="utf-8"))
    for call in page.find_all(jinja2.nodes.Call):
        if getattr(call.node, "name", "") == "t":
            keys = [item.arg for item in call.find_all(jinja2.nodes.Getitem)]
            keys += [operand.expr for operand in call.find_all(jinja2.nodes.Operand)]
            keys += [keyword.value for keyword in call.find_all(jinja2.nodes.Keyword)]
            for node in call.find_all(jinja2.nodes.Const):
                if node.value and node not in keys:
                    yield name, re.sub(r"\{[^{}]*\}", "{}", node.value), True


def _strings(node, role):
    match node:
        case ast.Expr(value=ast.Constant()):
            return
        case ast.Constant(value=str(text)):
            yield text, role
        case ast.JoinedStr(values=parts):
            yield "".join(p.value if isinstance(p, ast.Constant) else "{}" for p in parts), role
            for part in parts:
                if isinstance(part, ast.FormattedValue):
                    yield from _strings(part.value, "")
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _strings(child, _role(child, node, role))


def _role(child, parent, role):
    """ "spoken" in a speaker's own text, "key" in what is only looked up or matched, or else ""."""
    match parent:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            if name in ("compile", "fullmatch", "match", "sub", "search", "get"):
                return "key"
            if child not in parent.args or (name == "say" and len(parent.args) > 1):  # a check's
                return ""
            return "spoken" if name in SPEAKERS else "translated" if name == "translate" else ""
        case ast.keyword(arg=name):
            return "spoken" if name in KEYWORDS else ""
        case ast.Compare():
            return "key"
        case ast.Subscript(slice=key) if child is key:
            return "key"
        case ast.Dict(keys=keys) if child in keys:
            return "key"
    return role
