"""`predict`: take the student's guess, and only then show the result and the explanation."""

import ast
import unicodedata
from typing import Any

from lessons_lib.course.editions import edition_folder, lesson_files, read_lesson
from lessons_lib.course.predictions import Prediction, find_predictions
from lessons_lib.errors import InputError
from lessons_lib.language import choose_language, translate
from lessons_lib.paths import NOTEBOOKS

_held: dict[str, list[Any]] = {}  # the outputs of results that have run, and wait for a guess


def predict(name: str, answer: str = "?") -> None:
    """Commit to one of the question's letters.

    The result is computed with or without a guess. So after "Run All", one that is filled in later
    shows what happened here, whatever the cells below have since done to the variables.
    """
    from IPython.display import Markdown, display

    prediction = _look_up(name)
    guess = unicodedata.normalize("NFKC", str(answer)).strip(" .。()").lower()
    if guess not in prediction.choices:
        _held[name] = [_run(cell.source) for cell in prediction.results]
        letters = ", ".join(prediction.choices)
        print(translate(f"Choose first: {letters}. The result waits for your answer."))
        return
    outputs = _held.pop(name, None) or [_run(cell.source) for cell in prediction.results]
    for cell, output in zip(prediction.results, outputs, strict=True):
        display(Markdown(f"```python\n{cell.source}\n```"))
        output.show()
    sign = "✓" if guess == prediction.answer else "✗"
    display(Markdown(f"{sign} {translate(f'You chose {guess}.')} {prediction.why.source}"))


def _look_up(name: str) -> Prediction:
    for path in lesson_files(edition_folder(choose_language(), NOTEBOOKS)):
        if path.name.startswith(name.partition("-")[0].zfill(2)):
            for prediction in find_predictions(read_lesson(path)):
                if prediction.name == name:
                    return prediction
    raise InputError(f"The course has no prediction {name}. Change only what follows answer=.")


def _run(source: str) -> Any:
    """Run a cell's code among the notebook's variables, and keep what it would have shown."""
    from IPython.core.interactiveshell import InteractiveShell
    from IPython.display import display
    from IPython.utils.capture import capture_output

    shell, tree = InteractiveShell.instance(), ast.parse(source)
    file = shell.compile.cache(source)  # so that a traceback can quote it
    last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) else None
    with capture_output() as captured:
        exec(compile(tree, file, "exec"), shell.user_ns)
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), file, "eval"), shell.user_ns)
            if value is not None:
                display(value)
    return captured
