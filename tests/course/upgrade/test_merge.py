"""Each test hands out a lesson, edits the copy, changes the lesson, upgrades, and runs it."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from lessons_lib.course.editions import lesson_bytes, read_lesson
from lessons_lib.course.start import start_course

NAME = "01_lesson.ipynb"
BLANK = "\n    ### BEGIN SOLUTION\n    return 2\n    ### END SOLUTION"
ANSWER = "exercise-1-1-code"
LESSON = {
    "text": "Old prose.",
    "setup": "import math\nsize = 4",
    "work": "half = size / 2\n\ntwice = size * 2",
    "exercise-1-1": "### Exercise 1.1: Two",
    ANSWER: "def two():" + BLANK,
    "exercise-1-1-check": "check = lambda: two() == 2",
}


def cell(key, source):
    is_prose = key.startswith("text") or key[-1].isdigit()
    made = (new_markdown_cell if is_prose else new_code_cell)(source, id=key)
    if key.startswith("slow"):
        made.metadata.tags = ["slow"]
    return made


def edited(cells, edits):
    """An edit replaces a cell: with a source, or with cells by id, among them perhaps itself."""
    result = []
    for old in cells:
        edit = edits.get(old.id, {old.id: old})
        for key, new in ({old.id: edit} if isinstance(edit, str) else edit).items():
            result.append(old if new is ... else cell(key, new) if isinstance(new, str) else new)
    return result


class Copy:
    def __init__(self, tmp_path, capsys):
        self.course, self.path, self.capsys = tmp_path / "course", tmp_path / "mine" / NAME, capsys
        self.course.mkdir()
        self.lesson = [cell(*item) for item in LESSON.items()]
        self.start()

    def start(self, **options):
        nbformat.write(new_notebook(cells=self.lesson), self.course / NAME)
        folder = self.path.parent
        start_course(folder, solutions=False, open_lab=False, course=self.course, **options)
        self.report = self.capsys.readouterr().out

    def upgrade(self, *, student, course, damage=lambda notebook: None):
        notebook = read_lesson(self.path)
        notebook.cells = edited(notebook.cells, student)
        damage(notebook)
        self.path.write_text(nbformat.v4.writes(notebook), encoding="utf-8")
        self.lesson = edited(self.lesson, {"text": self.lesson[0].source + "!"} | course)
        self.start(upgrade=True)
        notebook = nbformat.reader.reads(self.path.read_text(encoding="utf-8"))
        nbformat.validate(notebook)
        assert lesson_bytes(notebook) == self.path.read_bytes()
        self.cells = {cell.id: cell for cell in notebook.cells}
        self.text = "\n".join(cell.source for cell in notebook.cells)
        self.notes = [line.strip() for line in self.report.splitlines() if line.startswith("    ")]
        return self.run()

    def run(self, *, slow=True):
        names = {}
        for cell in self.cells.values():
            if cell.cell_type == "code" and (slow or "slow" not in cell.metadata.get("tags", [])):
                exec(cell.source.replace("%time ", ""), names)
        return names


@pytest.fixture
def copy(tmp_path, capsys):
    return Copy(tmp_path, capsys)


def test_each_side_keeps_what_only_it_changed(copy):
    picture = {"a.png": {"image/png": "AAAA"}}
    note = new_markdown_cell("![](attachment:a.png) 笔记", id="text-mine", attachments=picture)
    student = {
        "text": {"first": "mine = 1", "text": ..., "text-mine": note},
        "work": {"work": ..., "after": "mine += size"},
        "setup": "import math\nsize = 10",
        ANSWER: "def two(): return 2",
    }
    names = copy.upgrade(student=student, course={"work": {"new": "third = size / 3"}})
    assert list(copy.cells)[:6] == ["first", "text", "text-mine", "setup", "after", "new"]
    assert names["mine"] == 11 and names["third"] == 10 / 3 and names["check"]()
    assert copy.cells["text"].source == "Old prose.!" and copy.cells["text-mine"] == note
    assert "half" not in copy.text and not copy.notes


def test_work_survives_one_upgrade_after_another(copy):
    student = {ANSWER: "def two(): return math.isqrt(4)", "work": {}}
    copy.upgrade(student=student, course={"setup": "size = 5"})
    names = copy.upgrade(student={}, course={"setup": "size = 6"})
    assert names["check"]() and names["size"] == 6 and "half" not in names and not copy.notes


def test_outputs_and_tags_stay_unless_the_course_changed_the_code(copy):
    def run_all(notebook):
        for cell in notebook.cells[1:3]:
            cell.outputs, cell.metadata.tags = [new_output("stream", text="ran")], ["mine", "slow"]

    course = {"setup": "import os\nsize = 4", "work": "half = 2"}
    copy.upgrade(student={}, course=course, damage=run_all)
    assert copy.cells["setup"].outputs and not copy.cells["work"].outputs
    assert copy.cells["setup"].metadata.tags == ["mine"] and "import os" in copy.text


def test_a_changed_cell_stays_where_the_course_changed_only_its_imports(copy):
    course = {"setup": "from os import sep\nsize = 4", "work": "half = sep * size"}
    names = copy.upgrade(student={"setup": "import math\nsize = 1"}, course=course)
    assert len(names["half"]) == 1 and not copy.notes


def test_where_both_changed_a_cell_the_courses_runs_and_the_students_is_kept(copy):
    mine = (
        "from math import isqrt\nsize = 9\nfour = 4\n@(lambda f: f)\ndef root(): return isqrt(four)"
    )
    student = {"text": "My words.", "setup": mine, ANSWER: "def two(): return root()"}
    names = copy.upgrade(student=student, course={"setup": "size = 5"})
    assert names["size"] == 5 and names["check"]()
    assert mine in copy.text and "My words." in copy.text and "Old prose.!" in copy.text
    assert sum("changed this cell too" in note for note in copy.notes) == 2


def test_a_changed_cell_that_the_course_removed_is_kept_as_text(copy):
    names = copy.upgrade(student={"work": "half = 1 / 0"}, course={"work": {}})
    assert "half" not in names and "half = 1 / 0" in copy.text
    assert copy.notes[0].startswith("Cell 3 (half = 1 / 0): The course removed")


def test_an_answer_stays_when_its_exercise_changes(copy):
    course = {ANSWER: "def two(hint=None):" + BLANK}
    assert copy.upgrade(student={ANSWER: "def two(): return 2"}, course=course)["check"]()
    assert "hint=None" in copy.text and "exercise has changed" in copy.notes[0]


def test_an_answer_follows_its_exercise_to_a_new_number(copy):
    course = {
        ANSWER: "def one():" + BLANK,
        "exercise-1-1-check": {
            "exercise-1-1-check": "one",
            "exercise-1-2": "### Exercise 1.2: Two",
            "exercise-1-2-code": LESSON[ANSWER],
            "exercise-1-2-check": LESSON["exercise-1-1-check"],
        },
    }
    assert copy.upgrade(student={ANSWER: "def two(): return 2"}, course=course)["check"]()
    assert copy.cells["exercise-1-2-code"].source == "def two(): return 2"
    assert "def one" in copy.cells[ANSWER].source
    assert "You deleted" not in copy.report and "you moved" not in copy.report


def test_an_answer_whose_exercise_is_gone_still_runs(copy):
    course = {key: {} for key in LESSON if key.startswith("exercise")}
    assert copy.upgrade(student={ANSWER: "def two(): return 2"}, course=course)["two"]() == 2
    assert "no exercise asks for it" in copy.notes[0]


def test_an_answer_retyped_in_a_new_cell_takes_its_place(copy):
    copy.upgrade(student={ANSWER: {"retyped": "def two(): return 2"}}, course={})
    assert copy.cells[ANSWER].source == "def two(): return 2" and not copy.notes


@pytest.mark.parametrize(
    "instead",
    [
        {},
        {"setup": {"slow": "import math"}},
        {"exercise-1-1-check": {"exercise-1-1-check": ..., "later": "import math"}},
    ],
    ids=["dropped", "slow", "later"],
)
def test_an_answer_keeps_an_import_that_the_lesson_gave_it(copy, instead):
    course = {"setup": {}, "work": {}} | instead
    copy.upgrade(student={ANSWER: "%time TWO = math.isqrt(4)\ntwo = lambda: TWO"}, course=course)
    assert copy.run(slow=False)["check"]() and not copy.notes


def test_a_cell_keeps_a_variable_that_the_lesson_gave_it(copy):
    student = {ANSWER: "def two(): return half"}
    names = copy.upgrade(student=student, course={"setup": {}, "work": "other = 1"})
    assert names["check"]() and "twice" not in names and "Added" in copy.notes[0]


def test_a_deleted_cell_comes_back_only_if_the_course_changed_it(copy):
    names = copy.upgrade(student={"setup": {}, "work": {}}, course={"work": "half = size // 2"})
    assert names["half"] == 2 and "setup" not in copy.cells and "It is back" in copy.report


@pytest.mark.parametrize("ids", [("a", "b"), ("work", "b"), ("a", "work")])
@pytest.mark.parametrize("course", [{}, {"work": "half, twice = 2, 8"}])
def test_a_split_cell_is_neither_lost_nor_doubled(copy, ids, course):
    pieces = dict(zip(ids, LESSON["work"].split("\n\n"), strict=True))
    names = copy.upgrade(student={"work": pieces}, course=course)
    assert (names["half"], names["twice"]) == (2, 8) and copy.text.count("twice") == 1
    assert not copy.notes and (course or set(ids) <= set(copy.cells))


def test_a_moved_cell_is_upgraded_once_and_goes_back(copy):
    student = {"work": {}, ANSWER: {ANSWER: ..., "pasted": LESSON["work"]}}
    copy.upgrade(student=student, course={"work": "half = 2"})
    assert list(copy.cells) == list(LESSON) and "you moved" in copy.notes[0]


def test_a_duplicate_with_the_same_id_is_the_students_own(copy):
    def duplicate(notebook):
        notebook.cells.insert(3, cell("work", "again = half"))

    assert copy.upgrade(student={}, course={"work": "half = 7"}, damage=duplicate)["again"] == 7


def test_a_new_cell_of_the_course_may_have_the_id_of_a_students(copy):
    student, course = ({"work": {"work": ..., "same": f"{name} = 1"}} for name in "ab")
    assert {"a", "b"} <= copy.upgrade(student=student, course=course).keys()


def test_an_editor_that_drops_the_ids_costs_nothing(copy):
    def drop_ids(notebook):
        notebook.nbformat_minor = 4
        for cell in notebook.cells:
            del cell["id"]

    student = {ANSWER: "def two(): return 2"}
    names = copy.upgrade(student=student, course={"work": "half = 7"}, damage=drop_ids)
    assert list(copy.cells) == list(LESSON) and names["check"]() and names["half"] == 7


def test_with_no_record_every_cell_that_differs_is_kept(copy):
    student = {ANSWER: "def two(): return 1 + 1", "work": {"work": "half = 3", "own": "own = 1"}}
    names = copy.upgrade(student=student, course={}, damage=lambda old: old.metadata.clear())
    assert names["check"]() and names["own"] and "half = 3" in copy.text
    assert "SOLUTION" not in copy.text and "unknown" in copy.notes[0]
