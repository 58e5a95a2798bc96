"""Tables as Markdown, LaTeX and CSV. In each, a user's text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lessons_lib.language import pad, width

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[*`"}  # after \\ or ?, these are commands
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)
# What a spreadsheet would read as a formula, a number, a truth value or a date.
_NOT_TEXT = re.compile(
    r"[\W\d]|(true|false)$|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*\W*\d"
)


@dataclass(frozen=True)
class Table:
    caption: str
    rows: list[list[str]]  # the header first
    name_columns: int = 1  # these stand to the left, and the others to the right


def to_markdown(tables: Iterable[Table]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]>|&~$]|<(?!0\.)", r"\\\g<0>", text)

    blocks = []
    for table in tables:
        rows = [[escape(cell) for cell in row] for row in table.rows]
        widths = [max(3, *map(width, column)) for column in zip(*rows, strict=True)]
        left = table.name_columns
        rows.insert(1, ["-" * (w - 1) + "-:"[i >= left] for i, w in enumerate(widths)])
        lines = [
            " | ".join(pad(cell, widths[i], "<>"[i >= left]) for i, cell in enumerate(row))
            for row in rows
        ]
        blocks += [escape(table.caption), "\n".join(f"| {line} |" for line in lines)]
    return "\n\n".join(blocks) + "\n"


def to_latex(tables: Iterable[Table]) -> str:
    def escape(text: str) -> str:
        text = re.sub(r"([-',])(?=\1)", r"\1{}", text.translate(_LATEX))  # -- would be a dash
        return re.sub(r"(?<![^ (])-(?=\d)", "$-$", text)

    lines = [r"% Needs \usepackage{booktabs}, and for Chinese names \usepackage{ctex}."]
    for table in tables:
        header, *body = (" & ".join(map(escape, row)) + r" \\" for row in table.rows)
        columns = ("l" * table.name_columns).ljust(len(table.rows[0]), "r")
        lines += [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{escape(table.caption)}}}\smallskip",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    return "\n".join(lines)


def to_csv(rows: Iterable[Sequence[str | float]]) -> bytes:
    """With the byte order mark by which Excel knows UTF-8, and a ' before text it would convert."""

    def cell(value: str | float) -> str | float:
        if isinstance(value, str):
            return f"'{value}" if _NOT_TEXT.match(value.lower()) else value
        return round(value, 6)

    text = io.StringIO()
    csv.writer(text).writerows(map(cell, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")
