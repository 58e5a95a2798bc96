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


def test_a_proof_holds_on_other_kernels():
    slow = {"ATEN_CPU_CAPABILITY": "default", "MKL_ENABLE_INSTRUCTIONS": "SSE4_2"}
    code = "import torch, lessons_lib.runs as runs\n"
    code += "torch.set_float32_matmul_precision('medium'); runs.load_model()"
    assert subprocess.run([sys.executable, "-c", code], env=os.environ | slow).returncode == 0
