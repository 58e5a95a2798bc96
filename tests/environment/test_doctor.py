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
    assert printed.count("FAILED") == 1 and "Not ready" in printed


@pytest.mark.parametrize("by_launcher", [True, False])
def test_run_py_is_advised_only_where_it_made_the_install(by_launcher, monkeypatch, capsys):
    monkeypatch.setattr("lessons_lib.environment.doctor.installed_by_launcher", lambda: by_launcher)
    for module in "environment.machine", "plots.style":
        monkeypatch.setitem(sys.modules, f"lessons_lib.{module}", None)
    run_doctor()
    assert ("run.py setup" in capsys.readouterr().out) == by_launcher
