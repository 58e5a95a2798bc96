import subprocess
import sys

import nbformat
import pytest

from lessons_lib.course.editions import (
    BEGIN,
    END,
    find_exercises,
    remove_solutions,
    student_edition,
)
from lessons_lib.errors import InputError
from tests.course.tiny_course import tiny_lesson


def test_each_region_becomes_a_blank_at_its_own_indentation():
    source = (
        f"def f():\n    {BEGIN}\n    return 1\n    {END}\n"
        f"class C:\n    def g(self):\n        {BEGIN} \n\n        x = 2\n        {END}\n"
        "        return x  # 保留\n"
    )
    assert remove_solutions(source) == (
        "def f():\n    # YOUR CODE HERE\n    raise NotImplementedError\n"
        "class C:\n    def g(self):\n        # YOUR CODE HERE\n        raise NotImplementedError\n"
        "        return x  # 保留\n"
    )


@pytest.mark.parametrize(
    "markers", [[BEGIN], [END], [END, BEGIN], [BEGIN, BEGIN, END], [BEGIN, END, END]]
)
def test_unbalanced_markers_are_refused_with_the_cells_name(markers):
    lesson = tiny_lesson()
    lesson.cells[2].source = "\n".join(markers)
    with pytest.raises(InputError, match="exercise-1-1-code"):
        student_edition(lesson)


def test_the_student_edition_has_no_answers_and_the_source_is_untouched():
    lesson = tiny_lesson()
    student = student_edition(lesson)
    nbformat.validate(student)
    text = nbformat.writes(student)
    assert "return 1" not in text and "the answer" not in text and "SOLUTION" not in text
    assert all(cell.get("execution_count") is None for cell in student.cells)
    assert [one.check_source for one in find_exercises(student)] == ["Check(f1, 1)", "Check(f2, 2)"]
    assert lesson == tiny_lesson()


def test_exercises_come_in_order():
    exercises = find_exercises(tiny_lesson(12, exercises=11))
    assert [exercise.number for exercise in exercises] == [f"12.{n}" for n in range(1, 12)]
    assert (exercises[0].title, exercises[0].check_source) == ("Return 1", "Check(f1, 1)")


@pytest.mark.parametrize("lost", [1, 2, 3])
def test_an_incomplete_exercise_is_refused(lost):
    lesson = tiny_lesson()
    del lesson.cells[lost]
    with pytest.raises(InputError, match=r"Exercise 1\.1 needs three cells"):
        find_exercises(lesson)


def test_start_and_progress_do_not_wait_for_torch():
    modules = "lessons_lib.course.start, lessons_lib.course.progress"
    program = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
