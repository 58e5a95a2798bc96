"""What a trimmed headline may and may not drop, whatever the model."""

import random

import pytest

from lessons_lib.guided.sense import complete, with_governors
from lessons_lib.guided.trim_rules import join_trimmed, trim_needs
from lessons_lib.guided.trimming import MARGIN
from lessons_lib.text import split_words
from tests.guided.test_sense import CASES, changes_sense


def keep(text, wanted):
    """The shortest headline with the words that start as those in `wanted` do."""
    words = split_words(text)
    starts = [next(i for i, w in enumerate(words) if w.startswith(x)) for x in wanted.split()]
    return join_trimmed(words, sorted(complete(starts, trim_needs(words))), set())


def test_no_word_can_be_written_in_a_changed_sense():
    wrong = set()
    for case in CASES:
        words = split_words(case["article"])
        needs = trim_needs(words)
        for kept in (sorted(complete([position], needs)) for position in range(len(words))):
            if kept[-1] < len(words):
                text = "".join(words[p] for p in with_governors(kept, words, needs, MARGIN))
                wrong |= {text} if changes_sense(case, text) else set()
    assert not wrong


@pytest.mark.parametrize(
    ("text", "wanted", "headline"),
    [
        ("球队昨晚获得了冠军", "球队 获得 冠军", "球队获得冠军"),
        ("68%的家长反对", "家长 反对", "68%的家长反对"),
        ("商场昨天没有在中午开门", "商场 开门", "商场没有在中午开门"),
        ("票价可能在明年上涨", "票价 上涨", "票价可能上涨"),
        ("成绩：2小时11分07秒", "11", "2小时11分07秒"),
        ("气温降到-5℃", "5", "-5℃"),
        ("学校的食堂", "的", "学校的食堂"),
        ("话剧《城市故事》上演", "故事", "《城市故事》"),
        ("如果下雨，改在室内", "室内", "如果下雨 改在室内"),
        ("部分居民反对", "居民 反对", "部分居民反对"),
        ("过去，村民靠打鱼为生", "村民", "过去 村民"),
        ("两家公司合计罚款五万元", "罚款", "两家公司合计罚款五万元"),
        ("苹果和香蕉等水果涨价", "水果 涨价", "香蕉等水果涨价"),
        ("逾期不交的，收回名额", "逾期 不", "逾期不交的 收回名额"),
    ],
)
def test_a_cut_keeps_what_governs_a_word(text, wanted, headline):
    assert keep(text, wanted) == headline


@pytest.mark.parametrize(
    ("words", "positions", "headline"),
    [
        ("三十 个 和 五 人", [0, 3, 4], "三十 五人"),
        ("北京 和 上海 大学", [0, 3], "北京 大学"),
        ("学校 的 食堂", [0, 2], "学校食堂"),
        ("下雨 ， 路滑 。", [0, 1, 2, 3], "下雨 路滑"),
    ],
)
def test_a_cut_makes_no_new_name_or_number(words, positions, headline):
    assert join_trimmed(words.split(), positions, set()) == headline


def test_any_text_gets_needs_that_name_its_own_words():
    rng, pieces = (
        random.Random(0),
        [*"不的，。？“”《》 约3%", "如果", "表示", "可以", "本报讯", "公司"],
    )
    for _ in range(300):
        words = split_words("".join(rng.choices(pieces, k=rng.randint(1, 20))))
        needs = trim_needs(words)
        assert len(needs) == len(words)
        assert all(0 <= position <= len(words) for needed in needs for position in needed)


def test_needs_grow_only_as_the_text_does_without_punctuation():
    words = ["可能", "上涨"] * 5000
    assert sum(map(len, trim_needs(words))) < 5 * len(words)
