"""What nbval does not see. It runs the worked lessons, and compares each check's verdict."""

import builtins
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from nbclient import NotebookClient

import lessons_lib
from lessons_lib.course.editions import find_exercises, lesson_files, read_lesson, student_edition
from lessons_lib.course.predictions import find_predictions
from lessons_lib.course.upgrade.statements import own_names, undefined_names
from lessons_lib.data.files import write_rows
from lessons_lib.data.splits import template_splits
from lessons_lib.paths import NOTEBOOKS
from tests.published import OF_LESSON, why_not_here

LESSONS = lesson_files(NOTEBOOKS)
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def tags(cell):
    return cell.metadata.get("tags", [])


def verdicts(lesson):
    cells = {cell.id: cell for cell in lesson.cells}
    outputs = [cells[exercise.check_id].outputs[-1] for exercise in find_exercises(lesson)]
    return [output.metadata["lessons"]["status"] for output in outputs]


def execute(lesson, folder):
    NotebookClient(lesson, timeout=300, resources={"metadata": {"path": folder}}).execute()


def test_the_lessons_are_numbered_and_so_are_their_exercises():
    assert [path.name[:2] for path in LESSONS] == [f"{number:02}" for number in range(19)]
    for number, path in enumerate(LESSONS):
        found = [exercise.number for exercise in find_exercises(read_lesson(path))]
        assert len(found) >= 3 and found == [f"{number}.{n + 1}" for n in range(len(found))]


@each_lesson
def test_the_student_writes_before_the_library_shows(path):
    lesson = read_lesson(path)
    ids = [cell.id for cell in lesson.cells]
    for exercise in find_exercises(lesson):
        assert exercise.check_source.count("checks.exercise(") == 1
        above = "\n".join(cell.source for cell in lesson.cells[: ids.index(exercise.check_id)])
        shown = set(
            re.findall(r"[\w.]+", " ".join(re.findall(r"show_source\((.*?)\)", above, re.S)))
        )
        assert not shown & set(re.findall(r'"[a-z]+\.([\w.]+)"', exercise.check_source))


@each_lesson
@pytest.mark.parametrize("edition", ["", "zh"])
def test_every_question_is_a_prediction_whose_experiment_gives_nothing_away(path, edition):
    lesson = read_lesson(path.parent / edition / path.name)
    predictions, ids = find_predictions(lesson), [cell.id for cell in lesson.cells]
    asking = [cell for cell in lesson.cells if re.search(r"\*\*(Predict|预测)[:*]", cell.source)]
    assert asking and asking == [prediction.question for prediction in predictions]
    for one, english in zip(predictions, find_predictions(read_lesson(path)), strict=True):
        assert (one.choices, one.answer) == (english.choices, english.answer)
        assert any("assert " in cell.source for cell in one.results)
        start, end = ids.index(one.question.id), ids.index(one.results[0].id)
        assert lesson.cells[end : ids.index(one.why.id)] == one.results
        for cell in lesson.cells[start + 1 : end]:
            assert not cell.get("outputs") and not re.search("assert |title ?=", cell.source)


@each_lesson
def test_an_exercise_is_worth_the_same_in_both_editions(path):
    english, chinese = (
        find_exercises(read_lesson(path.parent / to / path.name)) for to in (".", "zh")
    )
    assert [one.points for one in english] == [one.points for one in chinese]


def test_no_letter_is_a_safe_guess():
    answers = Counter(one.answer for path in LESSONS for one in find_predictions(read_lesson(path)))
    assert max(answers.values()) < answers.total() / 2


@each_lesson
def test_the_students_copy_needs_no_name_from_a_withheld_cell(path):
    def undefined(lesson):
        sources = [cell.source for cell in lesson.cells if cell.cell_type == "code"]
        return undefined_names(sources) - set(dir(builtins))

    lesson = read_lesson(path)
    assert undefined(student_edition(lesson)) <= undefined(lesson)


def test_nbgraders_validate_finds_each_check_as_a_test():
    lesson = student_edition(read_lesson(LESSONS[4]))
    tests = [cell.id for cell in lesson.cells if cell.metadata.get("nbgrader", {}).get("grade")]
    assert tests == [exercise.check_id for exercise in find_exercises(lesson)]


@each_lesson
def test_a_lesson_is_stored_as_run_with_every_solution_passing(path):
    lesson = read_lesson(path)
    code = [cell for cell in lesson.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    for output in (output for cell in code for output in cell.outputs):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
    assert set(verdicts(lesson)) == {"passed"}
    assert all("nbval-check-output" in tags(cell) for cell in code if cell.id.endswith("-check"))
    for target in re.findall(r"\]\((\w+\.ipynb)\)", json.dumps(lesson)):
        assert (NOTEBOOKS / target).exists()


@each_lesson
def test_unsolved_a_lesson_runs_to_its_end_and_no_blank_passes(path, tmp_path):
    lesson = student_edition(read_lesson(path))
    # nbval runs the slow cells. One that uses an answer, and all above it, run here too.
    own = {name for one in find_exercises(lesson) for name in own_names(one.code_source)}
    needed = [
        place
        for place, cell in enumerate(lesson.cells)
        if "slow" in tags(cell) and own & undefined_names([cell.source])
    ]
    end = max(needed, default=-1) + 1
    lesson.cells[end:] = [cell for cell in lesson.cells[end:] if "slow" not in tags(cell)]
    offline = path.stem in OF_LESSON and why_not_here(OF_LESSON[path.stem])
    if offline:
        lesson.cells = [cell for cell in lesson.cells if "slow" not in tags(cell)]
    for cell in lesson.cells:
        cell.source = cell.source.replace('answer="?"', 'answer="a"')
    execute(lesson, tmp_path)
    assert set(verdicts(lesson)) == {"unsolved"}
    if offline:
        pytest.skip(f"Only the quick cells ran. {offline}")


@each_lesson
@pytest.mark.parametrize("edition", ["", "zh"])
def test_a_lesson_imports_from_eight_packages_at_most(path, edition):
    lesson = read_lesson(path.parent / edition / path.name)
    lesson.cells += student_edition(lesson).cells
    code = "\n".join(cell.source for cell in lesson.cells if cell.cell_type == "code")
    imported = set(re.findall(r"^from lessons_lib\.([\w.]+) import", code, flags=re.MULTILINE))
    imported |= set(re.findall(r"^from lessons_lib import (\w+)", code, flags=re.MULTILINE))
    assert 0 < len(imported) <= 8
    assert imported <= {each.name for each in Path(lessons_lib.__file__).parent.iterdir()}


def test_a_reversed_causal_mask_in_the_library_fails_a_lesson(tmp_path):
    shutil.copytree(Path(lessons_lib.__file__).parent, tmp_path / "lessons_lib")
    masks = tmp_path / "lessons_lib" / "model" / "attention.py"
    masks.write_bytes(masks.read_bytes().replace(b" <= ", b" >= "))
    lesson = shutil.copy(NOTEBOOKS / "05_transformer.ipynb", tmp_path)  # it never prints the mask
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--nbval-lax", "--nbval-current-env", lesson],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 1
    assert "assert report.ok" in done.stdout
    assert re.search(r"\d+ failed, \d+ passed", done.stdout)


def test_lesson_11_trains_on_the_corpus_when_it_is_there(tmp_path):
    splits = template_splits(n_templates=2, n_train=400, n_validation=20, n_test=20)
    parts = {"train": splits.train, "validation": splits.validation}
    for folder in ("corpora/tainan", "my-course"):
        (tmp_path / folder).mkdir(parents=True)
    for name, part in (parts | {"test": splits.tests["seen templates"]}).items():
        rows = [{"article": example.article, "summary": example.summary} for example in part]
        write_rows(tmp_path / "corpora" / "tainan" / f"{name}.jsonl", rows)

    lesson = read_lesson(NOTEBOOKS / "11_real_news.ipynb")
    (cell,) = (cell for cell in lesson.cells if "CORPUS.is_dir()" in cell.source)
    cell.source = cell.source.replace("minutes=40 / 60", "epochs=2")
    lesson.cells = lesson.cells[: lesson.cells.index(cell) + 1]
    execute(lesson, tmp_path / "my-course")
    assert cell.outputs[0].text.startswith("LIVE")
