"""`lessons train` on a corpus with no preset, and `evaluate` on rows that a model has seen."""

import hashlib
import json
import logging
import shutil
from dataclasses import replace

import pytest
import safetensors.torch
from safetensors.torch import load_file
from torch.testing import assert_close

from lessons_lib.cli import main
from lessons_lib.data import DATA, Example, Splits, read_examples, write_rows
from lessons_lib.guided import GuidedSummarizer
from lessons_lib.runs import PRESETS, SHIPPED_MODEL, defaults, load_model, outcome
from lessons_lib.runs.folder import CHECKPOINT, SEEN, WEIGHTS
from lessons_lib.runs.predictions import read_predictions
from lessons_lib.runs.seen import NOTHING, load_seen
from lessons_lib.runs.systems import load_systems, seed_groups
from lessons_lib.training import Trainer
from tests import foreign
from tests.commands.test_resume import files, interrupt, train
from tests.commands.test_seed import RECIPES, write_corpus
from tests.commands.tiny_run import TINY_PRESETS, rising_losses, shrink
from tests.runs.test_format_1 import FILES

NEWS = read_examples(DATA / "written-news" / "validation.jsonl")[:60]
SPLITS = Splits(NEWS[:20], NEWS[20:22], {"test": NEWS[22:24]})
SMALL = ["--epochs", "1", "--set", "d_model=8", "n_layers=1", "d_ff=8"]


@pytest.fixture(autouse=True)
def quick(monkeypatch, caplog):
    monkeypatch.setattr("lessons_lib.guided.selector.EPOCHS", 0)
    caplog.set_level(logging.INFO, "lessons_lib")


def write(path, examples, prefixes=("",)):
    rows = [{"article": p + e.article, "summary": e.summary} for p in prefixes for e in examples]
    write_rows(path, rows)
    return str(path)


def recorded(out):
    return json.loads((out / "metrics.json").read_bytes())


@pytest.mark.parametrize(
    ("options", "guided"),
    [
        (SMALL, True),
        (["--epochs", "1", "--build", f"{foreign.__file__}:Bag"], True),
        (["--epochs", "1", "--init", str(FILES / "copying")], True),
        ([*SMALL, "guided=false"], False),
        ([*SMALL, "tokenizer=characters"], False),
        ([*SMALL, "--preset", "default"], False),
    ],
)
def test_a_corpus_is_guided_or_else_that_is_said(tmp_path, monkeypatch, caplog, options, guided):
    shrink(monkeypatch)
    corpus = write(tmp_path / "news.jsonl", NEWS[:20])
    assert main(["train", "--train", corpus, "--out", str(tmp_path), *options]) == 0
    assert bool(json.loads((tmp_path / "model.json").read_bytes())["guidance"]) == guided
    assert ("may invent names" in caplog.text) != guided


@pytest.mark.parametrize(
    ("changes", "train", "reason"),
    [
        ({"seed": 1, "minutes": 5}, SPLITS.train, None),
        ({"n_layers": 2}, SPLITS.train, "you set n_layers"),
        ({"guided": "false"}, SPLITS.train, "made for guided"),
        ({}, NEWS[:1] * 19_697, "training pairs or more"),
        ({}, [Example("The library opens at night.", "Open")], "knows only 0%"),
        ({}, [Example("圖書館開放夜間閱覽，讀者憑證預約。", "開放")], "knows only"),
    ],
)
def test_where_training_starts(caplog, changes, train, reason):
    plan = defaults.corpus_plan(changes, build=None, init=None)
    plan = defaults.choose_start(plan, changes, replace(SPLITS, train=train))
    assert (plan.start is None) == bool(reason)
    assert (reason or "Starting from the shipped model") in caplog.text


def test_no_start_from_a_model_that_has_seen_the_test_set(monkeypatch):
    monkeypatch.setattr(defaults, "load_seen", lambda folder: NOTHING.plus(NEWS[23:24]))
    plan = defaults.corpus_plan({}, build=None, init=None)
    assert defaults.choose_start(plan, {}, SPLITS).start is None


def test_the_better_model_is_kept_and_seeds_group_whichever_it_is(tmp_path, monkeypatch):
    corpus, real = write(tmp_path / "news.jsonl", NEWS[:20]), outcome.score
    monkeypatch.setattr("lessons_lib.guided.selector.EPOCHS", 1)
    monkeypatch.setattr("lessons_lib.guided.selector.BATCH_SIZE", 2)
    right = iter([True, False, False, True])  # the shipped model, the tuned one, and again
    monkeypatch.setattr(
        outcome, "score", lambda rows, _: real(rows, [next(right) * rows[0].summary] * 2)
    )
    for seed, kept in enumerate(["shipped", "tuned"]):
        out = tmp_path / kept
        options = ["--epochs", "2", "--seed", str(seed), "--out", str(out)]
        assert main(["train", "--data", corpus, *options]) == 0
        assert recorded(out)["outcome"]["kept"] == kept
        assert recorded(out)["settings"]["init"] == "shipped"
        assert f"The {kept} model was kept" in (out / "report.html").read_text(encoding="utf-8")
        assert isinstance(load_model(out).summarizer, GuidedSummarizer)
        assert len(load_seen(out).keys) == len(load_seen(SHIPPED_MODEL).keys) + 18
    assert_close(load_file(tmp_path / "shipped" / WEIGHTS), load_file(SHIPPED_MODEL / WEIGHTS))
    assert (tmp_path / "tuned" / WEIGHTS).read_bytes() != (SHIPPED_MODEL / WEIGHTS).read_bytes()
    assert len(seed_groups(load_systems([tmp_path / "shipped", tmp_path / "tuned"]))) == 1


@pytest.mark.parametrize("step", [12, 15, 17, 20])
def test_a_run_that_stops_early_resumes_exactly(tmp_path, monkeypatch, caplog, step):
    rising_losses(monkeypatch)
    options = "--epochs", "50", "--set", "patience=2"
    assert train(tmp_path / "unbroken", *options) == 0
    assert "Stopped after epoch 4, because more training did harm" in caplog.text
    interrupt(tmp_path / "broken", *options, step=step)
    assert train(tmp_path / "broken", *options, "--resume") == 0
    assert files(tmp_path / "broken") == files(tmp_path / "unbroken")


def test_a_format_1_run_that_named_no_preset_resumes_as_the_default(tmp_path, monkeypatch):
    with safetensors.safe_open(FILES / CHECKPOINT, framework="pt") as file:
        header = json.loads(file.metadata()["run"])
    header["recipe"] |= {"the seed": 3} | RECIPES["corpus"]
    header["progress"]["epoch"]["steps"] = 3  # of four in an epoch, where the file had five
    tensors = load_file(FILES / CHECKPOINT)
    safetensors.torch.save_file(tensors, tmp_path / CHECKPOINT, {"run": json.dumps(header)})
    write_corpus(tmp_path / "news.jsonl")
    monkeypatch.setitem(PRESETS, "default", TINY_PRESETS["no-dropout"])
    command = ["train", "--data", str(tmp_path / "news.jsonl"), "--seed", "3", "--resume"]
    with monkeypatch.context() as patch:  # the second time, the checkpoint is of format 2
        patch.setattr(outcome, "compare", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            main([*command, "--out", str(tmp_path)])
    monkeypatch.delattr(Trainer, "step")
    assert main([*command, "--out", str(tmp_path)]) == 0
    settings = recorded(tmp_path)["settings"]
    assert (settings["preset"], settings["guided"], settings["patience"]) == ("default", False, 0)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run on 40 stories, each there twice: 32 to train on, 4 to validate and 4 to test."""
    out = tmp_path_factory.mktemp("seen")
    corpus = write(out / "news.jsonl", NEWS[:40], prefixes=("", "【转载】"))
    assert main(["train", "--data", corpus, "--preset", "default", "--out", str(out), *SMALL]) == 0
    return out


def evaluate(model, data, *more):
    return main(["evaluate", "--model", str(model), "--data", str(data), "--json", *map(str, more)])


def test_on_its_own_file_evaluate_gives_the_runs_test(trained, tmp_path, capsys, caplog):
    assert evaluate(trained, trained / "news.jsonl", "--save", tmp_path / "p.xlsx") == 0
    assert "Left out 76 of 80 rows: 68 that the model was trained or validated on" in caplog.text
    ours, runs = json.loads(capsys.readouterr().out), recorded(trained)["tests"]["test"]
    assert ours["rouge-l gain"]["mean"] == pytest.approx(runs["rouge-l gain"]["mean"])
    ours, runs = (
        set(read_predictions(path)["test"].examples)
        for path in (tmp_path / "p.xlsx", trained / "predictions.xlsx")
    )
    assert ours == runs


def test_lines_are_counted_before_rows_are_left_out(trained, tmp_path, capsys):
    lines = tmp_path / "lines.txt"
    lines.write_text("".join(f"{e.summary}\n" for e in NEWS[:40] * 2), encoding="utf-8")
    for more, count in (([], 4), (["--all-rows"], 80)):
        assert evaluate(trained, trained / "news.jsonl", "--predictions", lines, *more) == 0
        scores = json.loads(capsys.readouterr().out)
        assert scores["examples"] == count
        assert scores["model"]["characters"]["rouge-l"]["mean"] == 100


def test_the_record_follows_init_and_nothing_left_is_an_error(trained, tmp_path, capsys, caplog):
    test = read_predictions(trained / "predictions.xlsx")["test"].examples
    old = [e for e in NEWS[:40] if e.summary not in {t.summary for t in test}]
    old = write(tmp_path / "old.jsonl", old, prefixes=("", "【转载】"))
    new = write(tmp_path / "new.jsonl", NEWS[40:])
    out = tmp_path / "run"
    assert train(out, "--init", str(trained), "--train", new, "--test", old) == 0
    assert "The model of --init has seen 68 of the 72" in caplog.text
    for data in (old, new):
        assert evaluate(out, data) == 1
        assert "nothing is left to score" in capsys.readouterr().err


def test_a_missing_or_damaged_record_is_named(trained, tmp_path, capsys, caplog):
    model = shutil.copytree(trained, tmp_path / "model")
    new = write(tmp_path / "new.jsonl", NEWS[40:])
    (model / SEEN).write_bytes((model / SEEN).read_bytes()[:-8])
    assert evaluate(model, new) == 1
    assert "seen.bin is damaged" in capsys.readouterr().err
    (model / SEEN).unlink()
    assert evaluate(model, new) == 0
    assert "keeps no record" in caplog.text
    assert train(tmp_path / "run", "--init", str(model), "--data", new) == 0
    assert evaluate(tmp_path / "run", new) == 0
    assert "started from one that kept no record" in caplog.text


def test_stored_keys_keep_their_meaning():
    key = int(hashlib.sha256("第1号线开通a".encode()).hexdigest()[:16], 16)
    assert NOTHING.plus([Example("第１号线， 开通A！", "")]).keys.tolist() == [key]
    assert len(load_seen(SHIPPED_MODEL).keys) == 19_697 + 971
