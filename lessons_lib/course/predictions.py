"""A prediction's cells, and the student's edition of them, which holds no answer."""

import re
from dataclasses import dataclass

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from lessons_lib.errors import InputError

CHOICE = re.compile(r"^- \*\*([a-f])\.\*\* (.+)", re.MULTILINE)
_ANSWER = re.compile(r"\*\*(?:The answer is|答案是) ([a-f])[.。]\*\*")
_HOW = {
    "en": "Put your letter in place of the ?, and run this cell.",
    "zh": "把 ? 换成你选的字母，再运行。",
}


@dataclass(frozen=True)
class Prediction:
    name: str  # "3-spread"
    question: NotebookNode
    results: list[NotebookNode]  # the code that shows and asserts what happens
    why: NotebookNode
    choices: list[str]
    answer: str


def find_predictions(lesson: NotebookNode) -> list[Prediction]:
    """A prediction is cells with ids such as predict-3-spread, ...-result and ...-why."""
    found = []
    for question in lesson.cells:
        if not re.fullmatch(r"predict-(?!.*-(result|why|guess)\b).+", question.id):
            continue
        results = [cell for cell in lesson.cells if cell.id.startswith(f"{question.id}-result")]
        why = next((cell for cell in lesson.cells if cell.id == f"{question.id}-why"), None)
        choices = [letter for letter, _ in CHOICE.findall(question.source)]
        answer = _ANSWER.match(why.source) if why else None
        if not (results and why and answer and answer[1] in choices):
            raise InputError(
                f"{question.id} needs choices such as '- **a.** Yes', code with the id "
                f"{question.id}-result, and a cell {question.id}-why that starts with "
                "'**The answer is a.**'."
            )
        name = question.id.removeprefix("predict-")
        found.append(Prediction(name, question, results, why, choices, answer[1]))
    return found


def withhold_answers(lesson: NotebookNode, lang: str) -> None:
    """In place of each result and its explanation, put a cell that asks for the student's guess."""
    predictions = find_predictions(lesson)
    for prediction in predictions:
        call = f'predict("{prediction.name}", answer="?")  # {_HOW[lang]}'
        guess = new_code_cell(call, id=f"{prediction.question.id}-guess")
        tags = {tag for cell in prediction.results for tag in cell.metadata.get("tags", [])}
        if needs := [tag for tag in ("slow", "download") if tag in tags]:
            guess.metadata.tags = needs
        withheld = {cell.id for cell in [*prediction.results, prediction.why]}
        lesson.cells.insert(lesson.cells.index(prediction.why), guess)
        lesson.cells = [cell for cell in lesson.cells if cell.id not in withheld]
    if predictions:  # in a cell of its own, which is never slow
        importer = new_code_cell("from lessons_lib.course import predict", id="import-predict")
        first = next(cell for cell in lesson.cells if cell.cell_type == "code")
        lesson.cells.insert(lesson.cells.index(first) + 1, importer)
