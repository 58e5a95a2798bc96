"""What `lessons slides` refuses."""

import sys

import pytest

from lessons_lib.cli import main
from lessons_lib.commands.kit import EXTRAS


@pytest.mark.parametrize(("command", "extra"), [("slides", "slides")])
def test_a_missing_extra_is_named(command, extra, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, EXTRAS[extra][-1], None)  # Python then cannot find it
    assert main([command, str(tmp_path / "new")]) == 1
    assert f".[{extra}]" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


@pytest.fixture
def two_small_files(monkeypatch):
    pytest.importorskip("sphinx_revealjs")
    files = {"a.html": b"", "index.html": b""}
    monkeypatch.setattr("lessons_lib.course.slides.slide_files", lambda *_, **__: files)


@pytest.mark.usefixtures("two_small_files")
def test_one_file_in_the_way_stops_all_writing(tmp_path, capsys):
    mine = tmp_path / "index.html"
    mine.write_bytes(b"mine")
    assert main(["slides", str(tmp_path)]) == 1
    assert "never overwritten" in capsys.readouterr().err
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [mine]
    assert mine.read_bytes() == b"mine"


@pytest.mark.usefixtures("two_small_files")
def test_a_file_is_not_a_folder(tmp_path, capsys):
    (tmp_path / "notes").write_bytes(b"mine")
    assert main(["slides", str(tmp_path / "notes")]) == 1
    assert "Cannot write" in capsys.readouterr().err
