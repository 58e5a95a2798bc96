import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from lessons_lib.course import predict, reveal
from lessons_lib.course.editions import student_edition
from lessons_lib.errors import InputError


def lesson(why="**The answer is b.** Because of carrying."):
    return new_notebook(
        cells=[
            new_markdown_cell(
                "**Predict:** 9 + 1?\n\n- **a.** 91\n- **b.** 10", id="predict-1-sum"
            ),
            new_code_cell("total = 9 + 1", id="experiment"),
            new_code_cell(
                "assert total > 9\nprint('got', total)\ntotal * 'ab'",
                id="predict-1-sum-result",
                metadata={"tags": ["slow", "nbval-check-output"]},
            ),
            new_markdown_cell(why, id="predict-1-sum-why"),
        ]
    )


@pytest.fixture
def shell(tmp_path, monkeypatch):
    nbformat.write(lesson(), tmp_path / "01_sums.ipynb")
    monkeypatch.setattr(reveal, "NOTEBOOKS", tmp_path)
    monkeypatch.setattr(reveal, "_held", {})
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    yield InteractiveShell.instance(user_ns={"total": 10})
    InteractiveShell.clear_instance()


def shown(answer):
    with capture_output() as captured:
        predict("1-sum", answer=answer)
    return captured.stdout + str([output.data for output in captured.outputs])


def test_the_students_copy_holds_the_question_and_nothing_of_the_answer():
    student = student_edition(lesson())
    text = nbformat.writes(student)
    assert "9 + 1?" in text and "total = 9 + 1" in text
    assert not any(word in text for word in ("assert", "got", "The answer", "carrying"))
    assert student.cells[-1].source.startswith('predict("1-sum", answer="?")')
    assert student.cells[-1].metadata.tags == ["slow"]


@pytest.mark.parametrize("answer", ["?", "", "z", "ab", None])
def test_nothing_shows_without_a_choice(shell, answer):
    assert shown(answer) == "Choose first: a, b. The result waits for your answer.\n[]"


@pytest.mark.parametrize(("answer", "sign"), [("a", "✗"), ("b", "✓"), (" B.", "✓"), ("ｂ", "✓")])
def test_a_choice_shows_the_result_and_the_reason(shell, answer, sign):
    text = shown(answer)
    assert all(part in text for part in ("got 10", "ab" * 10, "carrying", sign))


def test_a_late_choice_shows_what_happened_at_its_place_in_the_lesson(shell):
    shown("?")
    shell.user_ns["total"] = 77
    assert "got 10" in shown("b")
    assert "got 77" in shown("b")


def test_the_claim_is_still_asserted(shell):
    shell.user_ns["total"] = 0
    with pytest.raises(AssertionError):
        shown("b")


def test_an_unknown_prediction_is_refused(shell):
    with pytest.raises(InputError, match="no prediction 1-product"):
        predict("1-product", "a")


def test_a_name_may_have_several_words():
    worked = lesson()
    for cell in worked.cells:
        cell.id = cell.id.replace("sum", "long-sum")
    assert "carrying" not in nbformat.writes(student_edition(worked))


def test_an_answer_that_is_no_choice_is_the_authors_mistake():
    with pytest.raises(InputError, match="predict-1-sum needs choices"):
        student_edition(lesson("**The answer is c.**"))
