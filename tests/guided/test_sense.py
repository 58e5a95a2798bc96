import json
from dataclasses import replace

import pytest

from lessons_lib.guided.fit_governors import fit_weights, hard_articles
from lessons_lib.guided.sense import LONGEST, complete, find_needs, plain_headline, with_governors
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


def test_no_word_can_be_written_in_a_changed_sense():
    """The smallest headline that holds each word."""
    wrong = set()
    for case in CASES:
        words = split_words(case["article"])
        needs = find_needs(words)
        for position in range(len(words)):
            kept = sorted(complete([position], needs))
            if kept[-1] >= len(words):
                continue
            text = "".join(words[p] for p in with_governors(kept, words, needs))
            if changes_sense(case, text):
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
    assert "杜撰" in [words[p] for p in with_governors([0], words, find_needs(words))]


@pytest.mark.parametrize(
    ("article", "claim", "governor"),
    [
        (
            "厨师往汤里加了罂粟壳，食客们都这么猜。化验单出来，锅里只有花椒和八角。",
            "罂粟",
            "只有花椒",
        ),
        ("新球场下月启用，这话如今成了笑柄。", "启用", "笑柄"),
        ("订单攒满一千件，工厂就开模生产。", "开模", "攒满"),
    ],
)
def test_a_claim_keeps_a_governor_that_has_no_word_of_denial(article, claim, governor):
    words = split_words(article)
    needs = find_needs(words)
    start = next(i for i, word in enumerate(words) if word[0] == claim[0])
    kept = with_governors(sorted(complete([start], needs)), words, needs)
    assert governor in "".join(words[p] for p in kept)


def test_a_subject_is_not_stranded():
    words = split_words("全市义务教育阶段学校将调整作息安排，教师不得拖堂。")
    assert "调整" in [words[p] for p in complete([0], find_needs(words))]


def test_the_last_resort_passes_over_a_claim_that_needs_too_much():
    words = split_words("如果" + "上游的水位继续上涨并且" * 10 + "下雨，渡口关闭。大桥照常通行。")
    headline = "".join(words[p] for p in plain_headline(words, find_needs(words)))
    assert headline == "大桥照常通行" and len(words) > LONGEST


def test_training_finds_the_character_that_marks_a_governor():
    marked = [("球队夺冠，甲方来了。", ["甲方"]), ("球队夺冠，乙方来了。", [])]
    weights = fit_weights(marked * 10)
    assert weights["has 甲"] > 0 > weights["has 乙"]


def test_each_labelled_governor_stands_in_its_article():
    assert all(piece in article for article, pieces in hard_articles() for piece in pieces)
