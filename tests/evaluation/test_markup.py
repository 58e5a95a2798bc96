"""A user's text stays text in Markdown, LaTeX and CSV."""

import csv
import html
import io
import re

import pytest

from lessons_lib.evaluation.markup import Table, to_csv, to_latex, to_markdown

NAMES = ["a|b", "*x* _y_ `z` ~~w~~", "<b>&amp;", "[a](b)", "a\\|b\\", "$x$ 模型", "<0.1@a.b>"]


def test_markdown_renders_each_name_as_it_was():
    renderer = pytest.importorskip("markdown_it").MarkdownIt().enable(["table", "strikethrough"])
    page = renderer.render(to_markdown([Table("c", [["name", "p"], *([n, "1"] for n in NAMES)])]))
    assert list(map(html.unescape, re.findall("<td>([^<]*)</td>", page))) == NAMES


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("a_b & 5% #1 $x$", r"a\_b \& 5\% \#1 \$x\$"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("[1] a--b", "{[}1] a-{}-b"),
        ("~^<", r"\textasciitilde{}\textasciicircum{}\textless{}"),
        ("-1.0 (-2.0 to 0.1) run-1", "$-$1.0 ($-$2.0 to 0.1) run-1"),
    ],
)
def test_latex(text, wanted):
    assert to_latex([Table(text, [["name"], [text]])]).count(wanted) == 2


def test_csv_guards_what_excel_would_convert_and_leaves_numbers_alone():
    guarded = ["=1+1", "+a", "-a", "@a", "007", "1e-3", "TRUE", "mar-1"]
    plain = ["模型", 'a,"b"', "marker", "true-1"]
    text = to_csv([[*guarded, *plain, -1.5]]).decode("utf-8")
    assert text.startswith("\ufeff")
    assert next(csv.reader(io.StringIO(text[1:]))) == [*(f"'{t}" for t in guarded), *plain, "-1.5"]
