"""A lesson as a page: solutions and outcomes wait until they are asked for, and figures speak."""

import re

import nbformat
from docutils import nodes
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell
from sphinx.application import Sphinx

from lessons_lib.course.editions import BEGIN, remove_solutions
from lessons_lib.course.predictions import CHOICE, Prediction, find_predictions
from website.editions import is_chinese, label

OUTCOME_START, OUTCOME_END = '<div class="outcome">', "</div><!-- outcome -->"


def prepare_lesson(app: Sphinx, page: str, source: list[str]) -> None:
    if not page.startswith("notebooks/"):
        return
    lesson = nbformat.reads(source[0], as_version=4)
    for prediction in find_predictions(lesson):
        hide_until_chosen(lesson, prediction)
    for cell in list(lesson.cells):
        if cell.cell_type == "code" and BEGIN in cell.source:
            fold_solution(lesson, cell, page)
        for output in cell.get("outputs", []):
            # The still picture of a control keeps its words here, and a figure in its plain text.
            if words := output.get("metadata", {}).get("image/png", {}).get("alt"):
                output.data["text/plain"] = words
    lesson.metadata.language_info.pygments_lexer = "ipython3"  # it knows %magics
    source[0] = nbformat.writes(lesson)


def fold_solution(lesson: NotebookNode, solution: NotebookNode, page: str) -> None:
    """Show the blank and its check as the student gets them. Fold the solution with its verdict."""
    place = lesson.cells.index(solution)
    shown = [new_code_cell(remove_solutions(solution.source, "zh" if is_chinese(page) else "en"))]
    for check in lesson.cells[place + 1 : place + 2]:
        if check.id == solution.id.removesuffix("-code") + "-check":
            solution.outputs += check.outputs
            check.outputs = []
            shown.append(check)
    lesson.cells[place : place + len(shown)] = [*shown, solution]
    solution.metadata.tags = ["hide-cell"]
    solution.metadata.mystnb = {
        "code_prompt_show": label("Show solution", page),
        "code_prompt_hide": label("Hide solution", page),
    }


def hide_until_chosen(lesson: NotebookNode, prediction: Prediction) -> None:
    """Make the choices radio buttons. site.css shows the outcome once one is pressed."""

    def button(choice: re.Match[str]) -> str:
        kind = "right" if choice[1] == prediction.answer else "wrong"
        radio = f'<input type="radio" name="{prediction.name}" autocomplete="off">'
        return f'- <label class="{kind}">{radio} **{choice[1]}.** {choice[2]}</label>'

    question = prediction.question
    question.source = f'<div class="prediction">\n\n{CHOICE.sub(button, question.source)}'
    lesson.cells.insert(lesson.cells.index(prediction.results[0]), new_markdown_cell(OUTCOME_START))
    prediction.why.source += f"\n\n{OUTCOME_END}</div>"


def describe_figures(app: Sphinx, tree: nodes.document) -> None:
    """A picture's alternative text is the plain text that was stored beside it."""
    for bundle in tree.findall(nodes.container):
        if bundle.get("nb_element") == "mime_bundle":
            forms = {form["mime_type"]: form for form in bundle.children}
            if "image/png" in forms and "text/plain" in forms:
                forms["image/png"].next_node(nodes.image)["alt"] = forms["text/plain"].astext()


def setup(app: Sphinx) -> None:
    app.connect("source-read", prepare_lesson)
    app.connect("doctree-read", describe_figures)
