"""What nbval does not see. It runs the worked lessons, and compares each check's verdict."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from nbclient import NotebookClient

import lessons_lib
from lessons_lib.course.editions import find_exercises, lesson_files, read_lesson, student_edition
from lessons_lib.data.files import write_rows
from lessons_lib.data.splits import template_splits
from lessons_lib.paths import NOTEBOOKS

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


def test_the_course_has_13_lessons_and_30_exercises_or_more():
    counts = [len(find_exercises(read_lesson(path))) for path in LESSONS]
    assert [path.name[:2] for path in LESSONS] == [f"{number:02}" for number in range(13)]
    assert sum(counts) >= 30
    assert set(counts) <= {2, 3, 4}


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
    first = next(i for i, cell in enumerate(lesson.cells) if cell.id.startswith("exercise"))
    # The experiments before the first exercise are the same in both editions, and nbval runs them.
    lesson.cells[:first] = [cell for cell in lesson.cells[:first] if "slow" not in tags(cell)]
    execute(lesson, tmp_path)
    assert set(verdicts(lesson)) == {"unsolved"}


@each_lesson
@pytest.mark.parametrize("edition", ["", "zh"])
def test_a_lesson_imports_from_eight_packages_at_most(path, edition):
    lesson = read_lesson(path.parent / edition / path.name)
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
