from importlib.resources import files
from string import Formatter

import pytest

from lessons_lib.checks.wording import Wording, messages

AREAS = sorted(
    path.name.removesuffix(".toml") for path in (files("lessons_lib.checks") / "messages").iterdir()
)


def texts(table, path=()):
    if any(isinstance(value, str) for value in table.values()):
        yield path, table
    for key, value in table.items():
        if isinstance(value, dict):
            yield from texts(value, (*path, key))


def placeholders(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name is not None}


@pytest.mark.parametrize("area", AREAS)
def test_every_text_is_in_both_languages_with_the_same_placeholders(area):
    found = list(texts(messages(area)))
    assert found
    for path, text in found:
        assert text.get("en") and text.get("zh"), path
        assert placeholders(text["en"]) == placeholders(text["zh"]), path
        assert text["en"].count("`") % 2 == text["zh"].count("`") % 2 == 0, path


@pytest.mark.parametrize("area", AREAS)
def test_every_fault_has_a_cause_evidence_a_hint_and_a_real_lesson(area):
    for name in messages(area).get("faults", {}):
        entry = Wording(area, "en").entry("faults", name)
        assert {"cause", "evidence", "hint"} <= entry.keys(), name
        assert entry.get("lesson", 0) in range(19), name
