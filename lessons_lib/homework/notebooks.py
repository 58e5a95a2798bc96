"""A paper as the notebook that its student gets."""

import re

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from lessons_lib.course.editions import LANGUAGE_KEY
from lessons_lib.homework.assignment import Assignment, Paper
from lessons_lib.homework.questions import words
from lessons_lib.homework.variants import BugVariant, CalculationVariant, fill
from lessons_lib.language import translate

PAPER_KEY = "homework"  # in the notebook's metadata
POINTS = {"name": 1, "fix": 2, "number": 1}
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def file_name(paper: Paper) -> str:
    return f"homework-{paper.lesson}-{paper.student.id}.ipynb"


def cell_id(number: str, kind: str) -> str:
    return f"homework-{number.replace('.', '-')}-{kind}"


def function_name(variant: BugVariant) -> str:
    """The last function of the code is the one that is marked."""
    return re.findall(r"^def (\w+)", variant.question.code, re.MULTILINE)[-1]


def variable(number: str, kind: str) -> str:
    return f"{'mistake' if kind == 'name' else 'answer'}_{number.replace('.', '_')}"


def paper_notebook(paper: Paper, assignment: Assignment) -> NotebookNode:
    opening = [
        "# " + translate(f"Homework on lesson {paper.lesson}"),
        _as_text(f"{paper.student.id} {paper.student.name}"),
        translate(
            "This paper is yours alone. Its rules and numbers differ from your classmates' and "
            "from the lesson's, so their answers do not fit it, and the course's checks cannot "
            "judge it. Add cells and try things as you like. Then save, and hand in this file."
        ),
    ]
    cells = [
        new_markdown_cell("\n\n".join(opening), id="homework"),
        new_code_cell("\n".join(paper.imports), id="homework-imports"),
    ]
    for number, variant in paper.variants.items():
        if isinstance(variant, BugVariant):
            cells += _bug_cells(number, variant)
        else:
            cells += _calculation_cells(number, variant)
    owner = {"name": assignment.name, "lesson": paper.lesson, "student": paper.student.id}
    metadata = {"kernelspec": KERNEL, LANGUAGE_KEY: assignment.lang, PAPER_KEY: owner}
    return new_notebook(cells=cells, metadata=metadata)


def _bug_cells(number: str, variant: BugVariant) -> list[NotebookNode]:
    question = variant.question
    rules = [f"{n}. {variant.rule(*way)}" for n, way in enumerate(variant.asked.items(), start=1)]
    suspects = [f"- `{label}` {variant.rule(*one)}" for label, one in variant.suspects.items()]
    task = [
        f"## H{number} {words(question.title)}",
        fill(words(question.task), variant.numbers),
        translate("It must keep these rules:"),
        "\n".join(rules),
        translate(
            f"**Fix it ({POINTS['fix']} points).** The code below runs, but one line breaks one "
            "rule. Change it in its cell. Any code that keeps all the rules is right."
        ),
    ]
    naming = translate(
        f"**Name the mistake ({POINTS['name']} point).** Which of these did the code do, as you "
        "were given it? Put its label in place of the question mark."
    )
    example = f"{function_name(variant)}({fill(question.example, variant.numbers)})"
    return [
        new_markdown_cell("\n\n".join(task), id=cell_id(number, "task")),
        new_code_cell(variant.code(variant.planted), id=cell_id(number, "fix")),
        new_code_cell(example, id=cell_id(number, "example")),
        new_markdown_cell(naming + "\n\n" + "\n".join(suspects), id=cell_id(number, "suspects")),
        new_code_cell(f'{variable(number, "name")} = "?"', id=cell_id(number, "name")),
    ]


def _calculation_cells(number: str, variant: CalculationVariant) -> list[NotebookNode]:
    task = [
        f"## H{number} {words(variant.question.title)}",
        fill(words(variant.question.task), variant.numbers),
        translate(
            f"**Work it out ({POINTS['number']} point).** In place of `None`, give a number that "
            "is right to two decimal places, or Python that computes it."
        ),
    ]
    return [
        new_markdown_cell("\n\n".join(task), id=cell_id(number, "task")),
        new_code_cell(f"{variable(number, 'number')} = None", id=cell_id(number, "number")),
    ]


def _as_text(text: str) -> str:
    """Neither Markdown, HTML nor MathJax makes anything of a name that is set as code."""
    return f"`{text.replace('`', chr(39)).strip()}`"
