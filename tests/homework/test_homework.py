"""Set a homework and mark it, by the commands."""

import json
import os
import re
import shutil
from pathlib import Path

import nbformat
import openpyxl
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from lessons_lib.cli import main
from lessons_lib.course import watching
from lessons_lib.course.copies import make_copy
from lessons_lib.course.editions import find_exercises, read_lesson
from lessons_lib.homework.assignment import read_assignment
from lessons_lib.homework.secret import Dice, read_secret
from lessons_lib.homework.variants import deal
from lessons_lib.paths import NOTEBOOKS
from tests.homework.test_questions import recipes

NAMES = {"right": "=1+1", "blank": "<script>`$x$`"}
# Typed from the rules, and in no way from the recipe's code.
REWRITTEN = """
def make_mask(ids):
    order, padding, always, polarity = WAYS
    def sees(q, k):
        causal = [k <= q, k < q, k >= q][order]
        key, query = ids[k] != PAD, ids[q] != PAD
        return bool([k, q][always] == 0 or causal and [key, key and query, query][padding])
    marks = [(False, True), (True, False), (float("-inf"), 0.0)][polarity]
    return [[marks[sees(q, k)] for k in range(len(ids))] for q in range(len(ids))]
"""
TROUBLE = {
    "hangs": "while True:\n        try: print('again')\n        except BaseException: pass",
    "dies": "import os; os._exit(1)",
    "eats": "held = [torch.ones(10**7) for _ in range(20)]\n    while True: pass",
    "patches": "from lessons_lib.homework import trials as t\n    t.same = lambda *_: True",
    "huge": "return [[10**400] * len(ids)] * len(ids)",
}
KINDS = ["right", "rewritten", "blank", "sent", "pasted", "slips", *TROUBLE, "absent"]


def lessons(line):
    return main(line.split())


def make(out="week", more="--lessons 04"):
    return lessons(f"homework make --roster class.csv --secret secret --out {out} {more}")


def table(path, sheet="marks"):
    header, *rows = openpyxl.load_workbook(path)[sheet].values
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*.*")}


@pytest.fixture
def room(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("class.csv").write_text("学号,姓名\n001,张三\n002,李四\n", "utf-8")


def hand_in(kind, papers):
    bug, calculation = papers[
        "right" if kind in ("sent", "pasted") else kind, "04"
    ].variants.values()
    owner = "right" if kind == "sent" else kind
    notebook = read_lesson(Path("week", owner, f"homework-04-{owner}.ipynb"))
    fix, label, number = bug.code(), bug.label, f"{calculation.answer:.2f}"
    if kind == "rewritten":
        notebook.cells.append(new_code_cell(f"WAYS = {[*bug.asked.values()]}"))
        notebook.cells.append(new_code_cell(f"PAD = {bug.numbers['pad']}\nwhile True: pass"))
        fix, label = REWRITTEN + "make_mask(undefined)", f" {label.lower()} "
        number = f"torch.tensor([{calculation.answer}])"
    elif kind == "slips":
        other = next(one for one in bug.suspects if one != label)
        fix, label, number = bug.code(bug.suspects[other]), other, calculation.slips[1][1]
    elif kind in TROUBLE:
        fix = f"def make_mask(ids):\n    {TROUBLE[kind]}"
    typed = {
        "1-fix": fix,
        "1-name": f"mistake_4_1 = {label!r}",
        "2-number": f"answer_4_2 = {number}",
    }
    for cell in [] if kind == "blank" else notebook.cells:
        cell.source = typed.get(cell.id.removeprefix("homework-4-"), cell.source)
    Path("in", kind).mkdir(parents=True)
    nbformat.write(notebook, Path("in", kind, f"homework-04-{owner}.ipynb"))


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("作业 one"))
        rows = [f"{kind},{NAMES.get(kind, '')}" for kind in [*KINDS, "007"]]
        Path("class.csv").write_text("\n".join(["学号,姓名", *rows]), "utf-8")
        Path("secret").write_text("0123456789abcdef" * 4)
        assert make() == 0
        papers = read_assignment(Path("week")).papers(read_secret(Path("secret")))
        for kind in KINDS[:-1]:
            hand_in(kind, papers)
        limits = "--seconds 5 --memory 0.2 --workers 2"
        assert lessons(f"homework mark in --homework week --secret secret --out out {limits}") == 0
    return folder / "out"


def test_each_answer_earns_its_own_marks_and_a_classmates_earn_none(marked):
    rows = table(marked / "marks.xlsx")
    points = {kind: [row[key] for key in ("H4.1a", "H4.1b", "H4.2")] for kind, row in rows.items()}
    assert points == {
        **dict.fromkeys(["right", "rewritten"], [2, 1, 1]),  # noqa: RUF024
        **{kind: [0, 0, 0] for kind in ("blank", "sent", "pasted", "slips")},
        **{kind: [0, 1, 1] for kind in TROUBLE},
        **{kind: [None] * 3 for kind in ("absent", "007")},
    }
    assert (rows["right"]["total"], rows["right"]["maximum"]) == (4, 4)
    assert "lesson 04" in rows["007"]["missing"]
    assert [kind for kind, row in rows.items() if row["notes"]] == ["sent"]
    assert "paper of right" in rows["sent"]["notes"]


def test_feedback_says_why(marked):
    reasons = {
        "hangs": "Still running after 5 seconds",
        "dies": "Python died",
        "huge": "One right answer",
        "eats": "more than 0.2 GB",
        "slips": "applied after the softmax",
        "blank": "It breaks this rule",
        "pasted": "Your paper has no label",
    }
    for kind, reason in reasons.items():
        assert reason in (marked / "feedback" / f"{kind}.html").read_text("utf-8")


def test_names_stay_text(marked):
    cell = openpyxl.load_workbook(marked / "marks.xlsx")["marks"]["B2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert "&lt;script&gt;" in (page := (marked / "feedback" / "blank.html").read_text("utf-8"))
    assert "<script" not in page


def test_the_class_page_counts_and_names_nobody(marked):
    page = (marked / "class.html").read_text("utf-8")
    assert "11 of 13 students" in page and "rewritten" not in page
    counts = re.findall(r"(\d+) passed, (\d+) wrong, (\d+) blank", page)
    assert counts == [("2", "9", "0"), ("7", "3", "1"), ("7", "3", "1")]
    assert "<b>2</b><span>The label is not on" in page
    again = page.split("<ol")[1].split("</ol>")[0]
    assert again.index("H4.1a") < again.index("H4.2") and "applied after the softmax" in again


@pytest.mark.usefixtures("room")
def test_the_secret_and_the_homeworks_name_decide_the_papers(capsys):
    assert make() == make("again/week") == make("other") == 0
    assert os.name == "nt" or Path("secret").stat().st_mode & 0o077 == 0
    first = Path("001/homework-04-001.ipynb")
    assert contents("week") == contents("again/week")

    def code(folder):
        return [cell.source for cell in read_lesson(folder / first).cells]

    Path("secret").rename("old")
    assert make("new/week") == 0
    assert code("new/week") != code("week") != code("other")
    for secret, cause in (
        ("secret", "another secret"),
        ("gone", "no secret"),
        ("class.csv", "not a"),
    ):
        assert lessons(f"homework mark week --homework week --out out --secret {secret}") == 1
        assert cause in capsys.readouterr().err
    assert not Path("out").exists() and not Path("gone").exists()


@pytest.mark.usefixtures("room")
@pytest.mark.parametrize("lang", ["en", "zh"])
def test_papers_run_and_hold_no_key(lang):
    assert make(more=f"--lang {lang}") == 0
    everything = b"".join(contents("week").values()).decode()
    assert Path("secret").read_text().strip() not in everything
    papers = read_assignment(Path("week")).papers(read_secret(Path("secret")))
    assert len(papers) >= 2 * 18
    for (student, lesson), paper in papers.items():
        notebook = read_lesson(Path("week", student, f"homework-{lesson}-{student}.ipynb"))
        nbformat.validate(notebook)
        text, bug = (
            "\n".join(cell.source for cell in notebook.cells),
            paper.variants[f"{int(lesson)}.1"],
        )
        assert "$" not in text and ("改错" in text) == (lang == "zh")
        assert f"{bug.code()}\n" not in text
        assert all(text.count(f"`{label}`") == 1 for label in bug.suspects)
        assert notebook.metadata.homework == {"name": "week", "lesson": lesson, "student": student}
        exec("\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code"), {})
    record = json.loads(Path("week/homework.json").read_bytes())
    assert record.keys() == {"format", "name", "lang", "students", "recipes", "seal"}


def test_variants_stay_as_they_were_handed_out():
    """If this fails, homework that is out would be marked against other papers: raise FORMAT."""
    bug, calculation = recipes("04").questions
    one = deal(bug, Dice(b"fixed"), ["001"])["001"]
    found = one.numbers, [*one.asked.values()], one.planted, one.label
    assert found == ({"pad": 42}, [0, 1, 0, 2], ("polarity", 1), "KA519")
    assert deal(calculation, Dice(b"fixed"), ["001"])["001"].answer == pytest.approx(29.0715284)


@pytest.mark.usefixtures("room")
def test_a_late_student_changes_nothing_for_the_others():
    make(more="--lessons 4 --lang zh")
    Path("week/001/homework-04-001.ipynb").write_text("mine")
    before, dealt = (
        contents("week"),
        read_assignment(Path("week")).papers(read_secret(Path("secret"))),
    )
    Path("class.csv").write_text("学号\n000\n002\n", "utf-8")
    assert make(more="") == 0
    del before[Path("homework.json")]
    assert before.items() < contents("week").items()
    assert "改错" in Path("week/000/homework-04-000.ipynb").read_text("utf-8")
    after = read_assignment(Path("week")).papers(read_secret(Path("secret")))
    assert all(after[key] == paper for key, paper in dealt.items())


@pytest.mark.usefixtures("room")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("make --roster class.csv --out new --secret s --lessons 03 99", "no lesson 99"),
        ("make --roster class.csv --out new --secret new/s", "must not be kept"),
        ("make --roster class.csv --out class.csv --secret s", "never overwritten"),
        ("make --roster class.csv --out new --secret s --course .", "no questions"),
        ("make --roster none.csv --out new --secret s", "no file"),
        ("mark . --out new", "Say what to mark"),
        ("mark . --out new --homework .", "has no homework.json"),
        ("mark . --out . --lessons 04", "never overwritten"),
        ("mark . --out new --lessons 04", "no notebook to mark"),
        ("mark . --out new --lessons 04 --seconds 0", "more than 0"),
    ],
)
def test_a_refusal_writes_nothing(line, cause, capsys):
    assert lessons(f"homework {line}") == 1
    assert cause in capsys.readouterr().err and list(Path().iterdir()) == [Path("class.csv")]


@pytest.mark.usefixtures("room")
def test_copies_of_a_lesson_in_either_language():
    """An edited check changes nothing, and the library stands in for lesson 03."""
    for student, edition in (("001", NOTEBOOKS / "zh"), ("002", NOTEBOOKS)):
        copy = make_copy(edition / "04_masks.ipynb", solutions=False)
        typed = {
            one.code_id: one.code_source
            for one in find_exercises(read_lesson(edition / "04_masks.ipynb"))
        }
        if student == "002":
            typed["exercise-4-1-code"] = typed["exercise-4-1-code"].replace("tril", "triu")
            typed["exercise-4-1-check"] = "True"
            typed["exercise-4-2-code"] = (
                "from lessons_lib.model import padding_mask as my_padding_mask"
            )
            typed["exercise-4-5-code"] = (
                "import helper\npacked_mask = helper.packed_mask\nchecks = None"
            )
        for cell in copy.cells:
            cell.source = typed.get(cell.id, cell.source)
        (folder := Path("in", student, "my-course")).mkdir(parents=True)
        nbformat.write(copy, folder / "04_masks.ipynb")
    answer = find_exercises(read_lesson(NOTEBOOKS / "04_masks.ipynb"))[4].code_source
    (folder / "helper.py").write_text(answer)
    assert lessons("homework mark in --lessons 04 --roster class.csv --out out") == 0
    rows = table("out/marks.xlsx")
    points = [[row[f"4.{n}"] for n in range(1, 6)] for row in rows.values()]
    assert points == [[1, 1, 2, 2, 2], [0, 0, 2, 2, 2]]
    assert not any(row["notes"] for row in rows.values())
    assert "transposed" in Path("out/class.html").read_text("utf-8")
    assert "ready-made" in Path("out/feedback/002.html").read_text("utf-8")


@pytest.fixture
def own_course(room):
    """With ids as JupyterLab would choose them. The questions are the manual's."""
    Path("mine/files").mkdir(parents=True)
    Path("mine/files/sizes.py").write_text("FACTOR = 2")
    cells = [
        new_code_cell("from files.sizes import FACTOR"),
        new_markdown_cell("### Exercise 20.1: Double\n\n*Difficulty: medium.*"),
        new_code_cell("def f(x):\n    ### BEGIN SOLUTION\n    return x + x\n    ### END SOLUTION"),
        new_code_cell('assert f(3) == 3 * FACTOR, "It does not double."'),
    ]
    nbformat.write(new_notebook(cells=cells), "mine/20_double.ipynb")
    manual = (Path(__file__).parents[2] / "docs" / "own-lessons.md").read_text("utf-8")
    Path("mine/homework").mkdir()
    Path("mine/homework/20.toml").write_text(manual.split("```toml")[1].split("```")[0], "utf-8")


@pytest.mark.usefixtures("own_course")
def test_an_instructors_own_lesson_is_laid_out_and_marked(capsys):
    assert lessons("start handout --course mine --no-open --lang zh") == 0
    assert contents("handout").keys() == {Path("20_double.ipynb"), Path("files/sizes.py")}
    blank = Path("handout/20_double.ipynb").read_text("utf-8")
    assert "x + x" not in blank
    for student, answer in (("001", "return 2 * x"), ("002", "return x * x")):
        shutil.copytree("handout", f"in/{student}")
        typed = blank.replace("raise NotImplementedError", answer)
        Path("in", student, "20_double.ipynb").write_text(typed, "utf-8")
    for folder, course, line in (("handout", "mine", "unsolved"), ("in/001", "handout", "passed")):
        assert lessons(f"progress {folder} --course {course}") == 0
        assert re.search(f"{line} +20.1 Double", capsys.readouterr().out)
    assert lessons("homework mark in --course mine --lessons 20 --out out") == 0
    assert [row["total"] for row in table("out/marks.xlsx").values()] == [2, 0]
    assert "It does not double." in Path("out/class.html").read_text("utf-8")


@pytest.mark.usefixtures("own_course")
def test_an_instructors_own_questions_are_marked_where_there_is_no_fork(monkeypatch):
    monkeypatch.setattr(watching, "START_METHOD", "spawn")  # as on Windows and macOS
    assert make(more="--course mine") == 0
    shutil.rmtree("mine")
    bug, _ = (
        read_assignment(Path("week"))
        .papers(read_secret(Path("secret")))["002", "20"]
        .variants.values()
    )
    notebook = read_lesson(Path("week/002/homework-20-002.ipynb"))
    notebook.cells.append(new_code_cell(bug.code()))
    nbformat.write(notebook, "answer.ipynb")
    assert lessons("homework mark answer.ipynb --homework week --secret secret --out out") == 0
    assert [row["total"] for row in table("out/marks.xlsx").values()] == [None, 2]


@pytest.mark.usefixtures("own_course")
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("21_b.ipynb", "[", "needs fixing"),
        ("20_b.ipynb", "", "same number"),
        ("zh/a", "", "same lessons"),
    ],
)
def test_a_faulty_course_is_refused(name, content, cause, capsys):
    Path("mine", name).parent.mkdir(exist_ok=True)
    Path("mine", name).write_text(content)
    assert lessons("start handout --course mine --no-open") == 1
    assert cause in capsys.readouterr().err and not Path("handout").exists()


@pytest.mark.usefixtures("own_course")
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[[bug]]", "[[bug]", "cannot be read"),
        ("example =", "sample =", "lacks example"),
        ("    $size\n", "", "$size in the code"),
        ("3 * torch.randn(6)", "torch.zeros(0, 3, None)", "does not run"),
        ("3 * torch.randn(6)", "torch.zeros(6)", "No case"),
    ],
)
def test_a_faulty_question_is_refused(old, new, cause, capsys):
    path = Path("mine/homework/20.toml")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    assert make(more="--course mine") == 1
    assert cause in capsys.readouterr().err and not Path("week").exists()
