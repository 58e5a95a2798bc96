"""`lessons train`, `evaluate` and `summarize`, one after another, as a user runs them."""

import io
import json
import re
import subprocess
import sys
import warnings

import pytest
import torch

from lessons_lib.cli import main
from lessons_lib.data.files import write_rows
from lessons_lib.data.splits import template_splits
from lessons_lib.runs.folder import FIGURES
from lessons_lib.runs.presets import PRESETS

HOSTILE = "<script>$x_$</script>"
SPLITS = template_splits(n_templates=2, n_train=320, n_validation=16, n_test=8)
TEST = SPLITS.tests["unseen names and numbers"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for name, part in {
        "train": SPLITS.train,
        "validation": SPLITS.validation,
        "test": TEST,
    }.items():
        rows = [
            {"article": e.article + "$<b>$", "summary": e.summary, "category": HOSTILE}
            for e in part
        ]
        write_rows(folder / f"{name}.jsonl", rows)
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory, corpus):
    out = tmp_path_factory.mktemp("runs") / "第一 run"
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        options = ["--preset", "default", "--epochs", "6", "--out", str(out)]
        assert main(["train", "--data", str(corpus), *options]) == 0
    return out


def summarize(monkeypatch, capsys, data, *arguments):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert main(["summarize", *arguments]) == 0
    return capsys.readouterr().out.splitlines()


@pytest.mark.trains
def test_a_run_learns_and_leaves_its_figures_and_a_self_contained_report(run):
    scores = json.loads((run / "metrics.json").read_bytes())["tests"]["test"]
    assert scores["model"]["characters"]["rouge-l"]["mean"] > 85
    assert scores["rouge-l gain"]["low"] > 20
    assert all((run / name).read_bytes().startswith(b"\x89PNG") for name in FIGURES)
    page = (run / "report.html").read_text(encoding="utf-8")
    assert page.count('class="picture"') == 5
    assert not re.search(r"""(src|href)=["'](?!data:|#)""", page)
    assert "$&lt;b&gt;$" in page
    assert "$<b>$" not in page


def test_evaluate_gives_the_scores_of_the_run(run, corpus, capsys):
    recorded = json.loads((run / "metrics.json").read_bytes())["tests"]["test"]
    for data in (corpus, corpus / "test.jsonl"):
        assert main(["evaluate", "--model", str(run), "--data", str(data), "--json"]) == 0
        scores = json.loads(capsys.readouterr().out)
        hindsight = scores.pop("best lead in hindsight")["rouge-l"]
        assert scores == recorded
        assert hindsight >= scores["lead"]["characters"]["rouge-l"]["mean"] - 1e-9


@pytest.mark.trains
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_summarize_gives_one_line_for_each_line(run, monkeypatch, capsys, encoding):
    model = "--model", str(run)
    first, second = (summarize(monkeypatch, capsys, b"", *model, e.article)[0] for e in TEST[:2])
    assert first != second
    data = f"{TEST[0].article}\r\n\r\n{TEST[1].article}\r\n".encode(encoding)
    assert summarize(monkeypatch, capsys, data, *model) == [first, "", second]


def test_an_overlong_article_is_cut_and_that_is_said(monkeypatch, capsys, caplog):
    (headline,) = summarize(monkeypatch, capsys, b"", TEST[0].article * 5000)
    assert 0 < len(headline) < 80
    assert "tokens of an article" in caplog.text


@pytest.mark.trains
def test_the_news_preset_writes_only_the_articles_words(corpus, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("lessons_lib.guided.selector.EPOCHS", 1)
    monkeypatch.setattr("lessons_lib.runs.report.result_files", lambda *_, **__: {})
    options = ["--preset", "news", "--epochs", "1", "--out", str(tmp_path)]
    assert main(["train", "--data", str(corpus), *options]) == 0
    capsys.readouterr()
    article = "市图书馆今天开放夜间自习室，读者可凭借书证预约座位。"
    (headline,) = summarize(monkeypatch, capsys, b"", "--model", str(tmp_path), article)
    assert len(headline) >= 6
    assert set(headline) <= set(article + " ")


def test_the_classic_preset_is_the_usual_first_project():
    classic = PRESETS["classic"]
    train = classic.template_data(seed=0).train
    assert (len(train), len({example.template for example in train})) == (600, 25)
    assert (classic.training_for(600).epochs, classic.vocab_size) == (15, 3000)
    assert (classic.model.dropout, classic.copy) == (0.1, False)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("summarize EMPTY", "article is empty"),
        ("summarize --model NOWHERE 球队夺冠", "has no model.json"),
        ("summarize --device tpu 球队夺冠", "tpu"),
        ("evaluate --data NOWHERE", "nowhere"),
        ("train --data NOWHERE --out NEW", "nowhere"),
        ("train --preset huge --out NEW", "no preset 'huge'"),
        ("train --out RUN", "already holds"),
        pytest.param(
            "train --device cuda --out NEW",
            "GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU"),
        ),
    ],
)
def test_bad_input_gets_a_message(command, message, run, tmp_path, capsys):
    names = {"EMPTY": " ", "NOWHERE": tmp_path / "nowhere", "NEW": tmp_path / "new", "RUN": run}
    assert main([str(names.get(word, word)) for word in command.split()]) == 1
    output = capsys.readouterr()
    assert message in output.err
    assert not output.out


def test_help_does_not_wait_for_torch():
    code = "import sys, lessons_lib.cli as c; c.build_parser(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
