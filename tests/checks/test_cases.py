"""What holds for every check that judges a function or a factory."""

import sys
from pathlib import Path

import pytest

from lessons_lib import checks

CHECKS = [name for name in dir(checks) if name.startswith("check_")]
TAKE_TWO = ("check_tokenizer", "check_cached_decoding", "check_head_split")


def run(name, fn, **options):
    return getattr(checks, name)(*[fn] * (2 if name in TAKE_TWO else 1), **options)


@pytest.mark.parametrize("name", CHECKS)
def test_a_blank_is_not_done_yet(name):
    def blank(*given):
        raise NotImplementedError

    assert run(name, blank).status == "unsolved"


@pytest.mark.parametrize("name", CHECKS)
def test_an_error_is_reported(name):
    assert run(name, lambda *given: 1 / 0).faults[0].id == "crash"


@pytest.mark.parametrize("name", CHECKS)
def test_a_forgotten_return_fails(name):
    report = run(name, lambda *given: None, lang="zh")
    assert report.status == "failed"
    assert not report.faults[0].cause.isascii()


def test_the_docs_list_every_check():
    page = (Path(__file__).parents[2] / "docs" / "checks.md").read_text(encoding="utf-8")
    assert [name for name in CHECKS if f"`{name}`" not in page] == []


@pytest.mark.parametrize("name", CHECKS)
def test_ending_the_program_is_a_finding(name):
    assert run(name, lambda *given: sys.exit(3)).faults[0].id == "exit"
