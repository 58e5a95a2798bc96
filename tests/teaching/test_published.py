import os
import subprocess
import sys

import nbformat
import pytest
import torch

from lessons_lib.course.editions import read_lesson
from lessons_lib.course.kernel import own_client
from lessons_lib.paths import NOTEBOOKS
from lessons_lib.pretrained import SMOLLM2
from lessons_lib.teaching import published
from tests.published import require

LESSON = "17_language_model.ipynb"


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """For the processes that a test starts: no network, and no copy."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))


def test_the_recorded_logits_are_those_of_transformers():
    transformers = pytest.importorskip("transformers")
    require(SMOLLM2)
    folder = published.fetch_smollm2()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        best = (
            model(torch.tensor([tokenizer.encode(published.RECORDED_TEXT)])).logits[0, -1].topk(5)
        )
    tokens = [tokenizer.decode([index]) for index in best.indices]
    got = dict(zip(tokens, best.values.tolist(), strict=True))
    assert got == pytest.approx(published.RECORDED_LOGITS, abs=5e-4)


def test_with_no_copy_the_lesson_shows_advice_and_no_traceback(offline, tmp_path):
    lesson = read_lesson(NOTEBOOKS / LESSON)
    lesson.cells = [cell for cell in lesson.cells if cell.id == "fetch"]
    own_client(lesson, tmp_path, allow_errors=True).execute(cleanup_kc=True)
    (error,) = lesson.cells[0].outputs
    shown = "\n".join(error.traceback)
    assert "is not on this machine" in shown.splitlines()[0]
    assert "download --from" in shown and "Traceback" not in shown
    assert len(shown.splitlines()) < 8


def test_offline_nbval_skips_the_cells_that_need_the_download(offline, tmp_path):
    cells = [
        nbformat.v4.new_code_cell("1 / 0", metadata={"tags": ["download"]}),
        nbformat.v4.new_code_cell("1 / 1"),
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / LESSON)
    (tmp_path / "conftest.py").write_bytes((NOTEBOOKS / "conftest.py").read_bytes())
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-ra", "--nbval-lax", "--nbval-current-env", LESSON],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(NOTEBOOKS.parent), "PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout
    assert "1 passed, 1 skipped" in done.stdout and "is not on this machine" in done.stdout
