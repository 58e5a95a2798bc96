import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from lessons_lib.checks.wording import Wording
from lessons_lib.course.editions import find_exercises, lesson_files, read_lesson
from lessons_lib.course.progress import show_progress
from lessons_lib.course.start import start_course
from lessons_lib.course.translation import differences, read_table, translate_course
from lessons_lib.errors import InputError
from lessons_lib.paths import NOTEBOOKS
from tests.course.tiny_course import write_course

NAME = "01_second.ipynb"
TRANSLATION = "### 练习 1.1：返回 1"
# SmolLM2 is asked in English, and these cells of lesson 17 print what it reads and writes.
QUOTING = {"chat-text", "first-answer", "predict-17-layout-result", "tiled-heads"}
each_lesson = pytest.mark.parametrize("path", lesson_files(NOTEBOOKS), ids=lambda path: path.stem)


@each_lesson
def test_the_chinese_lesson_has_the_same_code_and_is_up_to_date(path):
    chinese = NOTEBOOKS / "zh" / path.name
    assert differences(read_lesson(path), read_lesson(chinese), read_table(chinese)) == []


@each_lesson
def test_the_chinese_lesson_is_stored_as_run_in_chinese(path):
    lesson = read_lesson(NOTEBOOKS / "zh" / path.name)
    title = Wording("common", "zh").say("lessons", path.name[:2])
    assert lesson.cells[0].source.startswith(f"# {path.name[:2]} · {title}\n")
    code = {cell.id: cell for cell in lesson.cells if cell.cell_type == "code"}
    assert [cell.execution_count for cell in code.values()] == list(range(1, len(code) + 1))
    for exercise in find_exercises(lesson):
        verdict = code[exercise.check_id].outputs[-1].metadata["lessons"]
        assert verdict["status"] == "passed" and "通过" in verdict["summary"]
    for output in (output for name in code.keys() - QUOTING for output in code[name].outputs):
        assert not re.search(r"\b[a-z]{2,} [a-z]{2,} [a-z]{2,}\b", output.get("text", "")), output


@each_lesson
def test_a_translation_keeps_the_links_formulas_hints_and_headings(path):
    def skeleton(cell):
        return re.findall(r"\]\([^)]+\)|\$\$|</?details>|^#+ |^```", cell.source, re.M)

    chinese = {cell.id: cell for cell in read_lesson(NOTEBOOKS / "zh" / path.name).cells}
    for cell in read_lesson(path).cells:
        assert skeleton(chinese[cell.id]) == skeleton(cell)


def edit(path, change):
    lesson = read_lesson(path)
    change(lesson.cells)
    nbformat.write(lesson, path)


def sources(course):
    return [cell.source for cell in read_lesson(course / "zh" / NAME).cells]


def left(course):
    lessons = read_lesson(course / NAME), read_lesson(course / "zh" / NAME)
    return "\n".join(differences(*lessons, read_table(course / "zh" / NAME)))


def update(course, **options):
    return translate_course(["1"], **{"run": False, "course": course} | options)


@pytest.fixture
def course(tmp_path):
    """A tiny course whose Chinese edition is up to date. Cell 1 of NAME is its only prose."""
    course = write_course(tmp_path / "课 程", exercises=1)
    assert translate_course([], run=False, course=course) == 1
    edit(course / "zh" / NAME, lambda cells: cells[2].update(source=TRANSLATION))
    assert update(course, accept=["exercise-1-1"]) == 0
    return course


@pytest.mark.parametrize("side", ["", "zh"])
def test_code_that_differs_is_found_and_the_english_wins(course, side):
    edit(course / side / NAME, lambda cells: cells[-1].update(source="changed"))
    assert "The code" in left(course)
    assert update(course) == 0
    assert sources(course)[-1] == read_lesson(course / NAME).cells[-1].source
    assert TRANSLATION in sources(course)


def test_comments_and_strings_come_from_the_lessons_table(course):
    code = 'print(f"the score {1 + 1:>3}", "key", "苹果 is red")  # a note\nx = 1  # (batch, keys)'
    edit(course / NAME, lambda cells: cells.append(new_code_cell(code)))
    assert update(course) == 1
    assert re.findall('lacks "(.*)"', left(course)) == [
        "the score {1 + 1:>3}",
        "苹果 is red",
        "a note",
    ]

    with (course / "zh" / NAME).with_suffix(".toml").open("a", encoding="utf-8") as table:
        table.write('"the score {1 + 1:>3}" = "得分 {1 + 1:>3}"\n"苹果 is red" = "苹果是红的"\n')
        table.write('"a note" = "注释"\n')
    assert update(course) == 0
    wanted = 'print(f"得分 {1 + 1:>3}", "key", "苹果是红的")  # 注释\nx = 1  # (batch, keys)'
    assert sources(course)[-1] == wanted

    reformatted = wanted.replace("print(", "print(\n    ")
    edit(course / "zh" / NAME, lambda cells: cells[-1].update(source=reformatted))
    assert left(course) == ""
    edit(course / NAME, lambda cells: cells.pop())
    assert update(course) == 1 and 'no longer has "a note"' in left(course)


def test_changed_prose_is_reported_until_it_is_accepted(course):
    edit(course / NAME, lambda cells: cells[1].update(source="Other words"))
    assert update(course) == 1 and "the English has changed" in left(course)
    assert update(course, accept=["exercise-1-1"]) == 0
    assert TRANSLATION in sources(course)


def test_new_prose_arrives_in_english(course):
    edit(course / NAME, lambda cells: cells.insert(0, new_markdown_cell("Welcome", id="new")))
    assert update(course) == 1 and "is new" in left(course)
    assert sources(course)[0] == "Welcome"


@pytest.mark.parametrize("successor", ["another-id", "exercise-1-1"])
def test_a_translation_outlives_its_english_cell(course, successor):
    edit(course / NAME, lambda cells: cells.__setitem__(1, new_code_cell("1", id=successor)))
    for _ in range(2):
        assert update(course) == 1 and "has no English cell" in left(course)
        assert sources(course).count(TRANSLATION) == 1


@pytest.mark.parametrize("content", [b"<<<<<<< conflict", b"[]", b"\xff"])
def test_a_damaged_translation_is_left_alone(course, content):
    (course / "zh" / NAME).write_bytes(content)
    with pytest.raises(InputError, match="left alone"):
        update(course)
    assert (course / "zh" / NAME).read_bytes() == content


@pytest.mark.parametrize(
    ("numbers", "accept", "message"),
    [(["7"], [], "no lesson 7"), ([], ["a"], "one lesson"), (["01"], ["checker"], "no prose")],
)
def test_bad_arguments(course, numbers, accept, message):
    with pytest.raises(InputError, match=message):
        translate_course(numbers, run=False, accept=accept, course=course)


def test_running_stores_outputs_and_names_labels_without_chinese(course, capsys):
    title = "'A n' + 'ew ' + 'ti' + 'tl' + 'e'"  # out of the table's sight, as the library's are
    code = (
        f"from lessons_lib.course import translate as t; print(t('la' + 'ye' + 'r 3'), t({title}))"
    )
    edit(course / NAME, lambda cells: cells.append(new_code_cell(code)))
    assert update(course, run=True) == 1
    assert "'A new title' has no entry" in capsys.readouterr().out

    edit(course / NAME, lambda cells: cells.append(new_code_cell("1 / 0")))
    assert update(course, run=True) == 1
    assert "ZeroDivisionError" in capsys.readouterr().out
    assert read_lesson(course / "zh" / NAME).cells[-2].outputs[0].text == "层 3 A new title\n"


def test_a_chinese_folder_stays_chinese_and_its_progress_is_read(course, tmp_path, capfd):
    folder = tmp_path / "我的 课程"
    start_course(folder, solutions=False, open_lab=False, lang="zh", course=course)
    (folder / NAME).unlink()
    start_course(folder, solutions=False, open_lab=False, course=course)
    show_progress(folder, course=course)
    printed = capfd.readouterr()
    assert "unsolved  1.1 返回 1" in printed.out and printed.err == ""


@pytest.mark.parametrize(("held", "asked"), [("en", "zh"), ("zh", "en")])
def test_languages_are_not_mixed_in_one_folder(course, tmp_path, held, asked):
    folder = tmp_path / "mine"
    start_course(folder, solutions=False, open_lab=False, lang=held, course=course)
    (folder / NAME).unlink()
    with pytest.raises(InputError, match=f"own folder.*--lang {asked}"):
        start_course(folder, solutions=False, open_lab=False, lang=asked, course=course)
    assert not (folder / NAME).exists()
