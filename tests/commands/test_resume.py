"""Stopping `lessons train`, and carrying on."""

import json
import signal
from dataclasses import replace

import pytest

from lessons_lib.cli import main
from lessons_lib.commands.train import PRESET_NAMES
from lessons_lib.runs import outcome, resumable
from lessons_lib.runs.checkpoint import load_checkpoint
from lessons_lib.runs.folder import CHECKPOINT, WEIGHTS, reserve
from lessons_lib.runs.presets import PRESETS
from lessons_lib.training import Trainer
from tests.commands.tiny_run import arguments, in_new_process, shrink, signal_in_step


def train(out, *more):
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch)
        return main(arguments(out, *more))


def interrupt(out, *more, step, number=signal.SIGINT):
    with pytest.MonkeyPatch.context() as patch:
        signal_in_step(patch, number, step)
        assert train(out, *more) == 130


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    assert train(out) == 0
    assert set(files(out)) == {WEIGHTS, "model.json", "metrics.json", "seen.bin"}
    return files(out)


@pytest.mark.parametrize("step", [1, 5, 7, 15], ids=["first", "epoch's last", "mid-epoch", "last"])
def test_ctrl_c_loses_no_step_and_changes_no_bit(tmp_path, unbroken, step):
    out = tmp_path / "新 run"
    interrupt(out, step=step)
    assert load_checkpoint(out).progress["steps"] == step
    assert train(out, "--resume") == 0
    assert files(out) == unbroken


@pytest.mark.trains
def test_stopped_twice_and_by_sigterm(tmp_path, unbroken):
    handler = signal.getsignal(signal.SIGTERM)
    interrupt(tmp_path, step=3, number=signal.SIGTERM)
    interrupt(tmp_path, "--resume", step=8, number=signal.SIGTERM)
    assert load_checkpoint(tmp_path).progress["steps"] == 11
    assert train(tmp_path, "--resume") == 0
    assert files(tmp_path) == unbroken
    assert signal.getsignal(signal.SIGTERM) == handler


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_kill_leaves_a_checkpoint_and_no_lock(tmp_path, unbroken):
    assert in_new_process(tmp_path, SIGNAL="SIGKILL", STEP=8).returncode == -signal.SIGKILL
    (tmp_path / ".writing-cut-short").mkdir()
    assert train(tmp_path, "--resume") == 0
    assert files(tmp_path) == unbroken


def test_checkpoints_come_as_time_passes(tmp_path, monkeypatch):
    def fail(self, pairs):
        raise MemoryError

    monkeypatch.setattr(resumable, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(resumable, "MAX_SHARE_OF_TIME", 1)
    monkeypatch.setattr(Trainer, "validate", fail)
    with pytest.raises(MemoryError):
        train(tmp_path)
    assert load_checkpoint(tmp_path).progress["steps"] == 5


def test_stopped_while_scoring_it_keeps_the_old_model_and_trains_no_more(tmp_path, unbroken):
    assert train(tmp_path, "--seed", "1") == 0
    old = files(tmp_path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outcome, "compare", lambda *_: signal.raise_signal(signal.SIGINT))
        assert train(tmp_path, "--overwrite") == 130
    assert old.items() < files(tmp_path).items()
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(Trainer, "step")
        assert train(tmp_path, "--overwrite", "--resume") == 0
    assert files(tmp_path) == unbroken != old


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (["--seed", "1"], "the seed was 0, and here is 1"),
        (["--epochs", "4"], "the length was 3 epochs, and here is 4 epochs"),
        (["--minutes", "2"], "the length was 3 epochs, and here is 2.0 minutes"),
        (["--preset", "no-dropout"], "the preset's dropout was 0.1, and here is 0.0"),
    ],
)
def test_other_settings_are_refused_by_name(tmp_path, capsys, change, named):
    interrupt(tmp_path, step=2)
    before = files(tmp_path)
    assert train(tmp_path, "--resume", *change) == 1
    assert named in capsys.readouterr().err
    assert files(tmp_path) == before


def test_a_corpus_that_has_been_edited_is_refused(tmp_path, capsys):
    def write(ending):
        rows = [{"article": f"第{n}号线今天开通{ending}", "summary": "开通"} for n in range(20)]
        corpus.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")

    corpus, out = tmp_path / "news.jsonl", tmp_path / "run"
    write("。")
    interrupt(out, "--data", str(corpus), step=2)
    write("！")
    assert train(out, "--data", str(corpus), "--resume") == 1
    assert "the training data was 16 pairs" in capsys.readouterr().err


def test_a_changed_tokenizer_is_refused(tmp_path, capsys, monkeypatch):
    interrupt(tmp_path, step=2)
    monkeypatch.setattr("lessons_lib.text.WordTokenizer.split", staticmethod(list))
    assert train(tmp_path, "--resume") == 1
    assert "the vocabulary was" in capsys.readouterr().err


def test_an_interrupted_run_is_replaced_only_on_request(tmp_path, capsys, unbroken):
    interrupt(tmp_path, "--seed", "1", step=2)
    before = files(tmp_path)
    assert train(tmp_path) == 1
    assert "Pass --resume" in capsys.readouterr().err
    assert files(tmp_path) == before and set(before) == {CHECKPOINT}
    assert train(tmp_path, "--overwrite") == 0
    assert files(tmp_path) == unbroken


def test_nothing_to_resume(tmp_path, capsys):
    for folder in (tmp_path, tmp_path / "mistyped"):
        assert train(folder, "--resume") == 1
        assert f"has no {CHECKPOINT}" in capsys.readouterr().err
    assert not (tmp_path / "mistyped").exists()
    assert train(tmp_path) == 0
    assert train(tmp_path, "--resume") == 1
    assert "is finished" in capsys.readouterr().err


def test_a_second_run_is_kept_out_of_a_busy_folder(tmp_path, capsys):
    with reserve(tmp_path, overwrite=False, resume=False):
        assert train(tmp_path, "--overwrite") == 1
    assert "Another run is writing" in capsys.readouterr().err
    assert files(tmp_path) == {}


def test_the_help_names_every_preset():
    assert PRESET_NAMES.replace(" or", ",").split(", ") == list(PRESETS)


@pytest.mark.parametrize("name", ["small", "medium", "base"])
def test_the_large_presets_train(tmp_path, monkeypatch, name):
    preset = PRESETS[name]
    shallow = replace(preset, model=replace(preset.model, n_layers=1), n_examples=2)
    monkeypatch.setitem(PRESETS, name, shallow)
    assert train(tmp_path, "--preset", name, "--epochs", "1") == 0
