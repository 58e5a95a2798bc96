"""The adapter that comes with the course. It runs on the real BERT."""

import re

import pytest

from lessons_lib.cli import main
from lessons_lib.paths import SHIPPED_ADAPTER, SHIPPED_MODEL, model_folder
from lessons_lib.pretrained import BERT
from lessons_lib.runs import load_model
from tests.guided.test_sense import CASES, changes_sense
from tests.published import require

LATIN = re.compile(r"[A-Za-z]+|\d+(?:[.,]\d+)*")


def test_its_files_take_under_10_mb():
    assert 0 < sum(path.stat().st_size for path in SHIPPED_ADAPTER.iterdir()) < 10e6


def test_a_users_own_run_of_that_name_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pretrained").mkdir()
    assert model_folder("Pretrained") == model_folder("pretrained") == SHIPPED_ADAPTER
    assert model_folder("shipped") == SHIPPED_MODEL
    (tmp_path / "pretrained" / "model.json").touch()
    assert model_folder("pretrained").resolve() == tmp_path / "pretrained"


def test_it_is_used_by_name_and_keeps_the_spelling(capsys):
    require(BERT)
    article = "𠮷野家昨天宣布，新款iPad套餐售价5,999.5元。"
    assert main(["summarize", "--model", "pretrained", article]) == 0
    headline = capsys.readouterr().out
    assert all(text in headline for text in ("𠮷野家", "iPad", "5,999.5元"))


@pytest.mark.parametrize("half", [0, 1])
def test_it_changes_no_sense_and_adds_nothing(half):
    require(BERT)
    cases = CASES[half::2]
    headlines = load_model("pretrained").summarizer.summarize([case["article"] for case in cases])
    for case, headline in zip(cases, headlines, strict=True):
        assert headline and not changes_sense(case, headline)
        unread = iter(case["article"])
        assert all(character in unread for character in headline.replace(" ", ""))
        assert set(LATIN.findall(headline)) <= set(LATIN.findall(case["article"]))
