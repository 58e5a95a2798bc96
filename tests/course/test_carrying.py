import nbformat
import pytest
from nbformat.v4 import new_code_cell

from lessons_lib.course import carry_over, carrying
from lessons_lib.course.editions import read_lesson, student_edition
from lessons_lib.errors import InputError
from lessons_lib.model import sinusoidal_positions, split_heads
from lessons_lib.paths import NOTEBOOKS
from lessons_lib.teaching.pieces import PIECES

NAME = "03_attention.ipynb"
MERGE = "def my_merge(x):\n    return x.transpose(1, 2).flatten(2)\n"
SPLIT = "def my_split(x, n):\n    return x.unflatten(-1, (n, -1)).transpose(1, 2)\n"


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Saves lesson 03 with these cells in place of the blank of exercise 3.2."""
    monkeypatch.chdir(tmp_path)

    def save(*sources):
        lesson = student_edition(read_lesson(NOTEBOOKS / NAME))
        place = [cell.id for cell in lesson.cells].index("exercise-3-2-code")
        if sources:
            lesson.cells[place : place + 1] = [new_code_cell(source) for source in sources]
        nbformat.write(lesson, NAME)

    return save


def test_an_answer_comes_with_what_it_needs_and_nothing_else_runs(save, tmp_path, capsys):
    helper = "import operator\ndef swap(x):\n    return operator.methodcaller('transpose', 1, 2)(x)"
    split = "def my_split(x, n):\n    return swap(x.unflatten(-1, (n, -1)))"
    save("open('touched', 'w')\n1 / 0", split, helper, "def broken(:", MERGE)
    mine = carry_over("my_split")
    assert mine.__name__ == "my_split" and "**yours**" in capsys.readouterr().out
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("sources", "reason"),
    [
        ((), "not written yet"),
        ((SPLIT.replace("transpose(1, 2)", "clone()"), MERGE), "does not pass"),
        (("from lessons_lib.model import split_heads\nmy_split = split_heads", MERGE), "not pass"),
        (("my_split = carry_over('my_split')", MERGE), "does not pass"),
        (("def my_split(x, n):\n    while True:\n        pass", MERGE), "does not pass"),
    ],
)
def test_the_library_stands_in_and_the_table_says_why(save, sources, reason, capsys, monkeypatch):
    monkeypatch.setattr(carrying, "SECONDS", 3)
    save(*sources)
    assert carry_over("my_split") is split_heads
    assert reason in capsys.readouterr().out


def test_an_answer_never_runs_a_piece_that_the_table_gives_to_the_library(save):
    lesson = read_lesson(NOTEBOOKS / "05_transformer.ipynb")
    (cell,) = (cell for cell in lesson.cells if cell.id == "exercise-5-1-code")
    cell.source = "def my_positions(length, d_model):\n    return torch.eye(length, d_model)"
    nbformat.write(lesson, "05_transformer.ipynb")
    model = carry_over("MyTransformer")
    assert model.forward.__globals__["my_positions"] is sinusoidal_positions


@pytest.mark.parametrize("content", [None, b"{", b"[]"])
def test_a_lesson_runs_without_the_earlier_one(save, tmp_path, content, capsys):
    if content:
        (tmp_path / NAME).write_bytes(content)
    assert carry_over("my_split") is split_heads
    assert "not in this folder" in capsys.readouterr().out


def test_an_unknown_piece_is_refused():
    with pytest.raises(InputError, match="my_split"):
        carry_over("my_splat")


@pytest.mark.parametrize("edition", ["", "zh"])
def test_every_worked_answer_carries_over(edition, monkeypatch, capsys):
    monkeypatch.chdir(NOTEBOOKS / edition)
    carry_over(*PIECES)
    assert "the library" not in capsys.readouterr().out
