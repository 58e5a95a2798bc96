import json
from dataclasses import replace

import pytest

from lessons_lib.guided.sense import complete, find_needs
from lessons_lib.paths import DATA
from lessons_lib.runs.saved import load_model
from lessons_lib.text import split_words

LINES = (DATA / "hard-news" / "development.jsonl").read_text(encoding="utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]


@pytest.fixture(scope="module")
def shipped():
    return load_model().summarizer


def changes_sense(case, headline):
    governed = case["only_with"] is not None and case["only_with"] in headline
    return any(claim in headline for claim in case["claims"]) and not governed


def test_each_case_speaks_of_its_own_article():
    assert len(CASES) >= 60
    for case in CASES:
        assert all(text in case["article"] for text in [*case["claims"], case["only_with"] or ""])


def test_no_model_could_change_the_sense():
    """Every allowed headline is a union of these smallest ones."""
    wrong = set()
    for case in CASES:
        words = split_words(case["article"])
        needs = find_needs(words)
        for position in range(len(words)):
            kept = sorted(complete([position], needs))
            if kept[-1] < len(words) and changes_sense(
                case, text := "".join(words[p] for p in kept)
            ):
                wrong.add(text)
    assert not wrong


@pytest.mark.parametrize(
    ("reads", "decoding"),
    [(144, {}), (144, {"min_length": 1, "max_length": 3}), (144, {"beam_size": 1}), (9, {})],
)
def test_no_limit_forces_a_false_or_empty_headline(shipped, reads, decoding):
    summarizer = replace(shipped, max_source_length=reads).with_decoding(**decoding)
    headlines = summarizer.summarize([case["article"] for case in CASES])
    assert all(headlines)
    assert [h for case, h in zip(CASES, headlines, strict=True) if changes_sense(case, h)] == []


def test_a_dateline_is_not_the_headline_of_a_long_text_without_stops(shipped):
    article = "本报讯，" + "市图书馆今天起开放夜间自习室 读者可凭借书证预约座位 " * 12
    headline, nothing = shipped.summarize([article, "本报讯"])
    assert "自习室" in headline and "本报" not in headline
    assert nothing == ""


def test_a_verdict_reaches_a_claim_that_stands_before_its_hearsay():
    words = split_words("面包店使用过期奶油。发帖人自称是店员。警方查明，全文都是杜撰的。")
    assert "杜撰" in [words[p] for p in complete([0], find_needs(words))]
