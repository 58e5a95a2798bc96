import sys

import matplotlib as mpl
import pytest

from lessons_lib.environment.doctor import check_figures, describe, run_doctor
from lessons_lib.environment.verdict import Machine


def test_this_machine_is_ready(capsys):
    font = mpl.rcParams["font.family"]
    assert run_doctor() == 0
    printed = capsys.readouterr().out
    assert printed.count("ok: ") == 3 and "Ready." in printed
    assert printed.isascii()  # any console can show it
    assert mpl.rcParams["font.family"] == font


def test_describes_the_facts_that_there_are_and_the_fix():
    text = describe(Machine(gpu="RTX 5090", capability=(12, 0), driver="570.86"))
    for part in "RTX 5090", "12.0", "570.86", "without CUDA", "driver to 580", "cu130":
        assert part in text
    assert "Driver" not in describe(Machine()) and "None" not in describe(Machine())


def test_a_missing_glyph_is_noticed():
    with pytest.raises(UserWarning, match="missing"):
        check_figures("\U00013000")  # an Egyptian hieroglyph


@pytest.mark.parametrize("module", ["environment.machine", "text.tokenizers", "plots.style"])
def test_a_library_that_cannot_be_imported_is_a_finding(module, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, f"lessons_lib.{module}", None)
    assert run_doctor() == 1
    printed = capsys.readouterr().out
    assert printed.count("FAILED") == 1 and "python run.py setup" in printed
