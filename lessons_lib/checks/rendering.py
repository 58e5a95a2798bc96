"""A report as terminal text and as HTML.

The HTML has inline styles only, inherits its text colour and tints with transparent colours. So it
survives Jupyter's cleaning of an untrusted notebook, and suits light and dark themes alike.
"""

import re
from html import escape

from lessons_lib.checks.verdict import Fault, Verdict
from lessons_lib.checks.wording import Wording

Grid = tuple[tuple[bool, ...], ...]

BLUE, GREY = "0,114,178", "128,128,128"
COLOURS = {"passed": "0,158,115", "failed": "213,94,0", "unsolved": GREY, "unchecked": "230,159,0"}
# For HTML only: a terminal's encoding may lack them.
SIGNS = {"passed": "✓", "failed": "✗", "unsolved": "○", "unchecked": "?"}


def _label(report: Verdict, key: str, **values: object) -> str:
    return Wording("common", report.lang).say("labels", key, **values)


def _advice(report: Verdict, fault: Fault) -> list[str]:
    advice = [_label(report, "hint", hint=fault.hint)]
    if fault.lesson is not None:
        lesson = Wording("common", report.lang).say("lessons", f"{fault.lesson:02}")
        advice.append(_label(report, "reread", number=f"{fault.lesson:02}", lesson=lesson))
    return advice


def _closing(report: Verdict) -> list[str]:
    """What was found to be right, and the notes."""
    items = _label(report, "separator").join(report.checked)
    checked = _label(report, "checked" if report.ok else "right-so-far", items=items)
    return [checked, *report.notes] if items else list(report.notes)


def _panels(report: Verdict, fault: Fault) -> dict[str, Grid]:
    if fault.picture is None:
        return {}
    return {
        _label(report, "seen"): fault.picture.seen,
        _label(report, "expected"): fault.picture.expected,
    }


def _text_grid(name: str, grid: Grid) -> list[str]:
    lines = [name, "  " + "".join(f"{column:3}" for column in range(len(grid[0])))]
    for number, row in enumerate(grid):
        lines.append(f"{number:2}" + "".join("  #" if cell else "  ." for cell in row))
    return ["  " + line for line in lines]


def as_text(report: Verdict) -> str:
    """Lines are left whole for the terminal to wrap."""
    lines = [report.summary]
    for rank, fault in enumerate(report.faults):
        if rank:
            lines.append(_label(report, "also", cause=fault.cause))
        body = _label(report, "evidence", evidence=fault.evidence).splitlines()
        if fault.picture:
            body.append(_label(report, "text-legend", caption=fault.caption))
        for name, grid in _panels(report, fault).items():
            body += _text_grid(name, grid)
        lines += ["  " + line for line in body + _advice(report, fault)]
    return "\n".join(lines + _closing(report))


def _paragraph(text: str, style: str = "") -> str:
    code = r'<code style="color:inherit;background-color:transparent;padding:0">\1</code>'
    body = re.sub(r"`([^`\n]+)`", code, escape(text))
    return f'<div style="margin:4px 0;white-space:pre-wrap;{style}">{body}</div>'


def _html_grid(name: str, grid: Grid) -> str:
    def cell(text: object, colour: str = "transparent") -> str:
        return (
            '<span style="display:inline-block;width:22px;line-height:22px;margin:1px;'
            f'text-align:center;font-size:12px;background-color:{colour}">{text}</span>'
        )

    filled, empty = cell("●", f"rgba({BLUE},0.55)"), cell("·", f"rgba({GREY},0.15)")
    rows = [cell("&nbsp;") + "".join(map(cell, range(len(grid[0]))))]
    for number, row in enumerate(grid):
        rows.append(cell(number) + "".join(filled if seen else empty for seen in row))
    body = "".join(f'<div style="white-space:nowrap">{row}</div>' for row in rows)
    name = _paragraph(name, "text-align:center;padding-left:24px")
    return f'<div style="display:inline-block;margin:0 24px 4px 0">{name}{body}</div>'


def as_html(report: Verdict) -> str:
    """One box, with no script and nothing to fetch."""
    parts = [_paragraph(f"{SIGNS[report.status]} {report.summary}", "font-weight:bold")]
    for rank, fault in enumerate(report.faults):
        if rank:
            also = _label(report, "also", cause=fault.cause)
            parts.append(_paragraph(also, "font-weight:bold;padding-top:8px"))
        parts.append(_paragraph(_label(report, "evidence", evidence=fault.evidence)))
        if fault.picture:
            parts.append(_paragraph(_label(report, "html-legend", caption=fault.caption)))
        parts += [_html_grid(name, grid) for name, grid in _panels(report, fault).items()]
        parts += map(_paragraph, _advice(report, fault))
    parts += [_paragraph(line, "font-size:90%") for line in _closing(report)]
    colour = COLOURS[report.status]
    # MathJax would otherwise typeset whatever lies between two dollar signs in a student's text.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" lang="{report.lang}" '
        f'style="border-left:4px solid rgb({colour});background-color:rgba({colour},0.1);'
        f'padding:6px 12px;max-width:760px;line-height:1.5">{"".join(parts)}</div>'
    )
