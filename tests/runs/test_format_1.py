"""Files that commit dd8347f wrote, beside the headlines and losses that it got from them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lessons_lib.cli import main
from lessons_lib.paths import SHIPPED_MODEL
from lessons_lib.runs import load_model, save_model
from lessons_lib.runs.folder import CHECKPOINT, SETTINGS
from tests.commands.tiny_run import arguments, shrink

FILES = Path(__file__).with_name("format-1")
EXPECTED = json.loads((FILES / "expected.json").read_bytes())


@pytest.mark.parametrize("name", ["plain", "copying", "shipped"])
def test_a_model_writes_the_same_headlines_and_can_be_saved_anew(name, tmp_path):
    folder = FILES / name
    if name == "shipped":  # a guided model, without its proof
        folder = shutil.copytree(SHIPPED_MODEL, tmp_path / "old")
        settings = json.loads((folder / SETTINGS).read_bytes())
        del settings["proof"]
        settings |= settings.pop("tokenizer") | {"format_version": 1}
        (folder / SETTINGS).write_text(json.dumps(settings), encoding="utf-8")
    save_model(load_model(folder), tmp_path / "new")
    for each in (folder, tmp_path / "new"):
        assert (
            load_model(each).summarizer.summarize(EXPECTED["articles"])
            == EXPECTED["headlines"][name]
        )


def test_a_checkpoint_is_resumed_to_the_losses_of_the_unbroken_run(tmp_path, monkeypatch):
    shrink(monkeypatch)
    shutil.copy(FILES / CHECKPOINT, tmp_path)
    assert main(arguments(tmp_path, "--preset", "no-dropout", "--resume")) == 0
    losses = json.loads((tmp_path / "metrics.json").read_bytes())
    assert losses == pytest.approx(EXPECTED["losses of the unbroken run"], rel=1e-4)


def header(old, new):
    """Of the same length, so that the file still opens."""
    return lambda data: data.replace(*(x.replace('"', '\\"').encode() for x in (old, new)), 1)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
        lambda data: data[:-4000] + b"\xff" * 4000,
        lambda data: data[:40_000] + bytes(4096) + data[44_096:],
        lambda data: data.replace(b'"best/embedding', b'"best/embeddinG', 1),
        header('"steps": 7', '"steps": 9'),
        header('"steps": 2', '"steps": 4'),
        header('"tokens": 181', '"tokens":   0'),
        header('"best_epoch": 1', '"best_epoch": 5'),
        header('"seconds": 0.0', '"seconds": -1.'),
        header("[2.699557332431569]", "[                 ]"),
        header('"the seed": 0', '"the seed":[]'),
    ],
)
def test_a_damaged_checkpoint_is_refused_and_kept(tmp_path, monkeypatch, capsys, damage):
    shrink(monkeypatch)
    (tmp_path / CHECKPOINT).write_bytes(damage((FILES / CHECKPOINT).read_bytes()))
    assert main(arguments(tmp_path, "--preset", "no-dropout", "--resume")) == 1
    assert f"{CHECKPOINT} is damaged (" in capsys.readouterr().err
    assert (tmp_path / CHECKPOINT).exists()


def test_a_proof_holds_on_other_kernels():
    slow = {"ATEN_CPU_CAPABILITY": "default", "MKL_ENABLE_INSTRUCTIONS": "SSE4_2"}
    code = "import torch, lessons_lib.runs as runs\n"
    code += "torch.set_float32_matmul_precision('medium'); runs.load_model()"
    assert subprocess.run([sys.executable, "-c", code], env=os.environ | slow).returncode == 0
