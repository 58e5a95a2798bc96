"""Tiny lessons in the form of the real ones."""

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

CHECKER = """
class Check:
    def __init__(self, function, expected):
        try:
            self.status = "passed" if function() == expected else "failed"
        except NotImplementedError:
            self.status = "unsolved"

    def _repr_mimebundle_(self, **options):
        return {"text/plain": "报告"}, {"lessons": {"status": self.status, "summary": "一行"}}
"""


def exercise(lesson, n):
    name = f"exercise-{lesson}-{n}"
    code = f"def f{n}():\n    ### BEGIN SOLUTION\n    return {n}\n    ### END SOLUTION"
    answer = new_output("stream", text="the answer")
    return [
        new_markdown_cell(f"### Exercise {lesson}.{n}: Return {n}\n\n返回它。", id=name),
        new_code_cell(code, id=f"{name}-code"),
        new_code_cell(f"Check(f{n}, {n})", id=f"{name}-check", outputs=[answer], execution_count=n),
    ]


def tiny_lesson(lesson=1, exercises=2):
    cells = [new_code_cell(CHECKER, id="checker")]
    for n in range(1, exercises + 1):
        cells += exercise(lesson, n)
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernel})


def write_course(folder, exercises=2):
    """A lesson with no exercise, and one with some."""
    folder.mkdir()
    nbformat.write(tiny_lesson(0, exercises=0), folder / "00_first.ipynb")
    nbformat.write(tiny_lesson(1, exercises), folder / "01_second.ipynb")
    return folder
