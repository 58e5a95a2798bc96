"""`lessons compare`, and `evaluate` with files of predictions."""

import csv
import io
import json
import re
import shlex
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import openpyxl
import pytest
from matplotlib.text import Text

from lessons_lib import language
from lessons_lib.cli import main
from lessons_lib.data import SEEN, UNSEEN_TEMPLATES, template_splits, write_rows
from lessons_lib.errors import InputError
from lessons_lib.evaluation import lead
from lessons_lib.evaluation.scores import beside_lead
from lessons_lib.runs import compare_systems
from lessons_lib.runs.predictions import predictions_workbook

SPLITS = template_splits(n_templates=2, n_train=16, n_validation=4, n_test=8)
TEST = SPLITS.tests[SEEN]
TINY = "--data corpus --set d_model=8 n_layers=1 d_ff=8 epochs=2 beam_size=1 guided=false"


def lessons(command):
    return main(shlex.split(command))


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def workbook(path, tests, length=9):
    """A system that writes each article's first characters."""
    results = {name: beside_lead(test, lead(test, length), 5) for name, test in tests.items()}
    Path(path).write_bytes(predictions_workbook(results))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    (folder / "corpus").mkdir()
    for name, part in {
        "train": SPLITS.train,
        "validation": SPLITS.validation,
        "test": TEST,
    }.items():
        rows = [{"article": e.article, "summary": e.summary} for e in part]
        write_rows(folder / "corpus" / f"{name}.jsonl", rows)
    (folder / "满分.txt").write_text("".join(f"{e.summary}\n" for e in TEST), encoding="gbk")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for seed in range(2):
            assert lessons(f"train --out tiny-seed{seed} --seed {seed} {TINY}") == 0
    return folder


@pytest.fixture(autouse=True)
def in_a_copy(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "copy"))


def test_runs_and_a_text_file_make_a_table_with_the_scores_of_the_runs(capsys):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        assert lessons("compare tiny-seed0 tiny-seed1 满分.txt --out table") == 0
    assert capsys.readouterr().out == Path("table/comparison.md").read_text(encoding="utf-8")
    scores = {(r["system"], r["measure"]): r for r in rows_of("table/scores.csv")}
    recorded = json.loads(Path("tiny-seed1/metrics.json").read_bytes())["tests"]["test"]
    baseline = f"first {recorded['lead length']} characters"
    for name, key in {"tiny-seed1": "model", baseline: "lead"}.items():
        found = [float(scores[name, "word-rouge-l"][part]) for part in ("score", "low", "high")]
        assert found == pytest.approx(list(recorded[key]["words"]["rouge-l"].values()), abs=1e-5)
    assert float(scores["满分", "rouge-l"]["score"]) == 100
    assert {row["system"] for row in rows_of("table/seeds.csv")} == {"tiny (2 seeds)"}
    assert len(rows_of("table/differences.csv")) == 3
    assert "满分 & 100.0" in Path("table/comparison.tex").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler is not installed")
def test_pdfs_keep_their_chinese():
    compare_systems(["满分.txt", "tiny-seed0"]).save("table")
    for path, word in {"table/comparison.pdf": "满分", "tiny-seed0/attention.pdf": "，"}.items():
        read = subprocess.run(["pdftotext", "-enc", "UTF-8", path, "-"], capture_output=True)
        assert word in read.stdout.decode("utf-8") and not read.stderr


def test_the_report_opens_with_its_verdict():
    page = Path("tiny-seed0/report.html").read_text(encoding="utf-8")
    opening = page.split("<h2>")[1]
    assert opening.startswith("On the test set “test”, this model is ")
    assert "What this cannot show" in opening


def test_a_run_and_its_report_in_chinese(tmp_path, capsys, caplog):
    assert lessons(f"train --lang zh --out {tmp_path.as_posix()} {TINY}") == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    words = re.sub(r"(?s)<(style|script)\b.*?</\1>|<[^>]*>", "|", page)
    said = "\n".join([words, *capsys.readouterr(), *caplog.messages])
    assert "训练报告" in said and "正在给模型评分" in said
    assert not re.findall("[a-z]{2,} [a-z]{2,} [a-z]{2,}", said)
    assert '"training examples"' in (tmp_path / "metrics.json").read_text(encoding="utf-8")


def test_the_tables_in_chinese_leave_names_and_csv_headers_alone(tmp_path, capsys):
    arguments = ["tiny-seed0", "满分.txt", "--names", "model", "lead", "--out", str(tmp_path)]
    assert main(["compare", *arguments, "--lang", "zh"]) == 0
    printed = capsys.readouterr().out
    assert "| 系统 " in printed and "| model " in printed and "| lead " in printed
    assert not re.search("[a-z]+ [a-z]+", printed)
    assert (tmp_path / "scores.csv").read_text("utf-8-sig").startswith("system,measure,")


def test_the_figure_in_chinese_leaves_names_alone(monkeypatch):
    monkeypatch.setattr(language, "untranslated", set())
    monkeypatch.setattr(language, "_language", "zh")
    systems = {"model": "tiny-seed0", "_mine": "满分.txt"}
    figure = compare_systems(systems, measure="word-rouge-2").plot()
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    texts = [text.get_text() for text in figure.findobj(Text)]
    assert "_mine  −  model" in texts and any(text.startswith("model：最低") for text in texts)
    assert not language.untranslated


@pytest.mark.parametrize("change", [{"learning_rate": 1}, {"training data": "other"}, {"seed": 0}])
def test_runs_that_differ_otherwise_are_no_group_of_seeds(change):
    metrics = json.loads((path := Path("tiny-seed1/metrics.json")).read_bytes())
    metrics["settings"] |= change
    path.write_text(json.dumps(metrics), encoding="utf-8")
    assert not compare_systems(["tiny-seed0", "tiny-seed1"]).standings.spreads


def test_evaluate_scores_a_file_as_it_scores_the_model(capsys):
    assert lessons("evaluate --model tiny-seed0 --data corpus --json --save new/p.xlsx") == 0
    by_model = capsys.readouterr().out
    sheet = openpyxl.load_workbook("new/p.xlsx").active
    Path("h.txt").write_text("".join(f"{c.value or ''}\n" for c in sheet["E"][1:]), "utf-8")
    assert lessons("evaluate --data corpus --predictions h.txt --json") == 0
    assert capsys.readouterr().out == by_model


def test_a_run_without_predictions_is_given_the_command_that_writes_them(capsys):
    shutil.copytree(Path(__file__).parents[1] / "runs" / "format-1" / "copying", "old run")
    assert lessons("compare 'old run' tiny-seed0") == 1
    command = capsys.readouterr().err.splitlines()[1]
    assert lessons(command.partition("-m lessons_lib")[2].replace("TEST", "corpus")) == 0
    assert lessons("compare 'old run' tiny-seed0") == 0


def test_the_test_set_is_known_by_its_examples_and_not_by_name_or_order():
    workbook("a.xlsx", {"one": TEST})
    workbook("b.xlsx", {"other": TEST[::-1]})
    differences = compare_systems(["a.xlsx", "b.xlsx"]).standings.differences
    assert [d.interval.high for d in differences if {d.higher, d.lower} == {"a", "b"}] == [0]


def test_of_several_test_sets_the_strictest_is_taken_unless_one_is_named():
    workbook("templates.xlsx", SPLITS.tests)
    assert compare_systems(["templates.xlsx"]).test_set == UNSEEN_TEMPLATES
    assert compare_systems(["templates.xlsx"], test_set=SEEN).test_set == SEEN
    assert compare_systems(["templates.xlsx", "tiny-seed0"]).test_set == SEEN

    workbook("two.xlsx", {"whole": TEST, "part": TEST[1::2]})
    found = compare_systems(["two.xlsx", "满分.txt", "tiny-seed0"])
    assert (found.test_set, found.standings.examples) == ("part", 4)
    assert found.standings.scores["满分"]["rouge-l"].mean == 100


def test_lists_of_headlines_in_python():
    systems = {"a\nb": lead(TEST, 3), "c": lead(TEST, 9)}
    assert "| a b " in compare_systems(systems, examples=TEST, lead_length=5)._repr_markdown_()
    with pytest.raises(InputError, match="examples="):
        compare_systems(systems)


def test_files_of_one_name_are_told_apart():
    found = compare_systems([f"tiny-seed{seed}/predictions.xlsx" for seed in range(2)])
    assert "tiny-seed1/predictions.xlsx" in found.standings.scores


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compare tiny-seed0 fewer.xlsx", "7 are among the 8"),
        ("compare fewer.xlsx tiny-seed0", "different test sets"),
        ("compare tiny-seed0 --data corpus/train.jsonl", "different test sets"),
        ("compare fewer.xlsx 满分.txt", "has 8 lines, but the test set has 7"),
        ("compare tiny-seed0 ./tiny-seed0/", "given twice"),
        ("compare tiny-seed0 nowhere", "There is no nowhere"),
        ("compare corpus", "no finished run"),
        ("compare tiny-seed1", "metrics.json is damaged"),
        ("compare tiny-seed0 --test-set x", "Choose from 'test'"),
        ("compare tiny-seed0 --measure bleu", "no measure"),
        ("compare tiny-seed0 --names a b", "one for each"),
        ("compare tiny-seed0 --out mine", "--overwrite"),
        ("evaluate --data corpus --save mine/predictions.xlsx", "--overwrite"),
        ("evaluate --data corpus --save p.csv", ".xlsx"),
        ("evaluate --data fewer.xlsx --save fewer.xlsx --overwrite", "is the data"),
        ("evaluate --data corpus/train.jsonl --predictions 满分.txt", "has 8 lines"),
        (f"train --out mine {TINY}", "already holds predictions.xlsx"),
    ],
)
def test_refusals_name_the_cause_and_touch_no_file(command, message, capsys):
    workbook("fewer.xlsx", {"test": TEST[1:]})
    Path("tiny-seed1/metrics.json").write_bytes(b'{"history": {}}')
    Path("mine").mkdir()
    for name in ("scores.csv", "predictions.xlsx"):
        Path("mine", name).write_bytes(b"mine")
    assert lessons(command) == 1
    output = capsys.readouterr()
    assert message in output.err and not output.out
    assert {path.read_bytes() for path in Path("mine").glob("[!.]*")} == {b"mine"}


def test_loading_a_model_waits_for_no_figures_or_workbooks():
    code = "import sys, lessons_lib.runs; print({'matplotlib', 'openpyxl'} & set(sys.modules))"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root).strip() == b"set()"
