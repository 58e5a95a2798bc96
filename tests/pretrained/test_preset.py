"""`--preset pretrained` through the commands, on a small random BERT."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file

from lessons_lib.cli import main
from lessons_lib.data.files import write_rows
from lessons_lib.errors import InputError
from lessons_lib.pretrained import BERT, PUBLISHED, NotDownloadedError
from lessons_lib.runs import SHIPPED_MODEL, load_model
from lessons_lib.runs.folder import CHECKPOINT, SETTINGS, WEIGHTS
from lessons_lib.runs.plan import make_plan
from tests.commands.tiny_run import shrink, signal_in_step
from tests.pretrained import tiny_bert as tiny
from tests.runs.test_distributed import needs_torchrun

pytestmark = pytest.mark.usefixtures("tiny_bert")
QUICK = "n_layers=2 rank=2 epochs=1 mixed_precision=false"
FREE = "guided=false n_examples=24 max_length=4"


def arguments(out, settings="", *more):
    start = ["train", "--preset", "pretrained", "--device", "cpu", "--out", str(out)]
    return [*start, *map(str, more), "--set", *f"{QUICK} {settings}".split()]


@pytest.fixture(scope="module")
def trained(tiny_cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("preset")
    parts = {"train": tiny.SPLITS.train, "validation": tiny.SPLITS.validation}
    (folder / "news").mkdir()
    for name, part in (parts | {"test": tiny.SPLITS.tests["seen templates"]}).items():
        rows = [{"article": example.article, "summary": example.summary} for example in part]
        write_rows(folder / "news" / f"{name}.jsonl", rows)
    with pytest.MonkeyPatch.context() as patch:
        tiny.stand_in(patch, tiny_cache)
        assert main(arguments(folder / "run", "", "--data", folder / "news")) == 0
    return folder / "run"


def test_the_run_names_its_base_and_holds_none_of_it(trained):
    described = json.loads((trained / SETTINGS).read_bytes())["model"]
    assert (described["base"], described["revision"]) == (BERT, tiny.REVISION)
    for name in load_file(trained / WEIGHTS):
        assert name.endswith((".up", ".down")) or ".pointer." in name or ".to_selection." in name
    assert f"The first 2 layers of {BERT}" in (trained / "report.html").read_text(encoding="utf-8")
    seen = load_model(trained).summarizer.explain(tiny.SPLITS.train[0].article)
    assert seen.weights.keys() == {"encoder", "decoder", "cross"} and seen.pointer is not None


def test_the_loaded_run_writes_what_the_run_wrote(trained, tmp_path, capsys):
    again, data = tmp_path / "again.xlsx", trained.parent / "news"
    assert main(["evaluate", "--model", str(trained), "--data", str(data), "--json"]) == 0
    recorded = json.loads((trained / "metrics.json").read_bytes())["tests"]["test"]
    assert json.loads(capsys.readouterr().out)["model"] == recorded["model"]
    main(["evaluate", "--model", str(trained), "--data", str(data), "--save", str(again)])
    assert main(["compare", str(trained), str(again)]) == 0


def test_a_headline_keeps_its_articles_spelling_and_sense(trained):
    summarizer = load_model(trained).summarizer.with_decoding(min_length=20)  # all of the first
    articles = ["𠮷野家的iPhone售价5,999.5元", "如果明天下雨，比赛就不会举行。", "X" * 600, " "]
    spelled, _, long, empty = summarizer.summarize(articles)
    assert (spelled, long, empty) == (articles[0], articles[2], "")
    (governed,) = summarizer.with_decoding(min_length=1).summarize(articles[1:2])
    assert "如果明天下雨" in governed and ("举行" not in governed or "不会举行" in governed)
    assert len(summarizer.explain(articles[2]).target) == 601


def test_it_can_be_trained_further_with_no_preset_named(trained, tmp_path, monkeypatch):
    shrink(monkeypatch)
    start, out = shutil.copytree(trained, tmp_path / "start"), tmp_path / "run"
    settings = json.loads((start / SETTINGS).read_bytes())
    settings["guidance"]["selection"] += 1
    (start / SETTINGS).write_text(json.dumps(settings), encoding="utf-8")
    more = ["--init", start, "--data", trained.parent / "news", "--out", out]
    assert main(["train", *map(str, more), "--epochs", "1", "--device", "cpu"]) == 0
    before, after = (load_model(folder).summarizer for folder in (start, out))
    assert (after.guidance, after.decoding) == (before.guidance, before.decoding)
    assert not after.model.to_selection.weight.equal(before.model.to_selection.weight)
    assert not after.model.bert.head[0].up.equal(before.model.bert.head[0].up)


def test_a_missing_or_other_base_is_named_and_the_run_is_not_blamed(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(NotDownloadedError, match="download"):
        load_model(trained)
    monkeypatch.setitem(PUBLISHED, BERT, replace(PUBLISHED[BERT], revision="d" * 40))
    with pytest.raises(InputError, match=f"on top of {BERT} at revision {tiny.REVISION}"):
        load_model(trained)


def test_another_model_of_characters_gets_a_selector_whose_words_are_sealed(tmp_path, monkeypatch):
    monkeypatch.setattr("lessons_lib.guided.selector.EPOCHS", 0)
    shrink(monkeypatch)
    folder, more = tmp_path / "run", ["--set", "tokenizer=characters", "guided=true"]
    assert main(["train", "--out", str(folder), "--device", "cpu", *more]) == 0
    assert load_model(folder).summarizer.summarize(["明天不会下雨。"]) == ["明天不会下雨"]
    settings = json.loads((folder / SETTINGS).read_bytes())
    settings["words"][5:7] = settings["words"][6:4:-1]
    (folder / SETTINGS).write_text(json.dumps(settings), encoding="utf-8")
    with pytest.raises(InputError, match="damaged"):
        load_model(folder)


def test_a_stopped_run_resumes_exactly(tmp_path, monkeypatch):
    shrink(monkeypatch)
    settings = f"{FREE} dropout=0.1"
    assert main(arguments(tmp_path / "unbroken", settings)) == 0
    with monkeypatch.context() as patch:
        signal_in_step(patch, signal.SIGINT, 2)
        assert main(arguments(tmp_path / "run", settings)) != 0
    assert not any(".base." in name for name in load_file(tmp_path / "run" / CHECKPOINT))
    assert main(arguments(tmp_path / "run", settings, "--resume")) == 0
    unbroken, resumed = ((tmp_path / n / WEIGHTS).read_bytes() for n in ("unbroken", "run"))
    assert resumed == unbroken


@needs_torchrun
def test_two_processes_learn_what_one_does(tiny_cache, tmp_path, monkeypatch):
    shrink(monkeypatch)
    assert main(arguments(tmp_path / "one", FREE)) == 0
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={port}", "-m", tiny.__name__]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    result = subprocess.run(
        [*launcher, *arguments(tmp_path / "two", FREE)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TINY_BERT": str(tiny_cache), "GLOO_SOCKET_IFNAME": loopback},
        capture_output=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    one, two = (json.loads((tmp_path / n / "metrics.json").read_bytes()) for n in ("one", "two"))
    assert two == pytest.approx(one, rel=1e-4)


@pytest.mark.parametrize(
    ("device", "changes", "n_layers"),
    [("cpu", {}, 4), ("cuda", {}, 5), ("cuda", {"n_layers": 3}, 3)],
)
def test_a_gpu_gets_every_layer_unless_told(device, changes, n_layers):
    plan = make_plan("pretrained", changes, build=None, init=None, corpus=True)
    assert plan.on(torch.device(device), changes).settings["n_layers"] == n_layers


@pytest.mark.parametrize(
    ("preset", "setting", "words"),
    [
        ("pretrained", "d_model=64", "BERT has settled it"),
        ("pretrained", "tokenizer=words", "BERT has settled it"),
        ("pretrained", "n_layers=6", "has 5 layers"),
        ("default", "rank=4", "only the model of --preset pretrained"),
    ],
)
def test_a_setting_that_does_not_fit_is_refused(tmp_path, capsys, preset, setting, words):
    more = ["--out", str(tmp_path), "--device", "cpu", "--set", setting, "n_examples=8"]
    assert main(["train", "--preset", preset, *more]) != 0
    assert words in capsys.readouterr().err


def test_another_kind_of_model_is_no_start_for_this_preset():
    with pytest.raises(InputError, match="starts from BERT"):
        make_plan("pretrained", {}, build=None, init=SHIPPED_MODEL, corpus=True)
