"""Of two cuts through an article, the one that keeps its sense costs less."""

import random

import pytest
import torch

from lessons_lib.guided.search import FIRST, LAST_RESORT
from lessons_lib.guided.trimming import TRIMMING, trim_moves
from lessons_lib.text import BOS, EOS, split_words


def moves_of(words):
    return trim_moves(words, torch.zeros(len(words), 3), TRIMMING)


def move(text, start, end):
    """The score of going from the first `start` (None for no word yet) to the last `end`."""
    words = text.split()
    row = BOS if start is None else FIRST + words.index(start)
    return moves_of(words)[row, FIRST + len(words) - 1 - words[::-1].index(end)]


def test_a_deed_is_not_given_to_an_earlier_subject():
    same = "主队 获得 点球 ， 随后 失误 ， 获得 冠军 。"
    other = "主队 获得 点球 ， 客队 失误 ， 获得 冠军 。"
    assert move(other, "，", "获得") < move(same, "，", "获得") - 20


def test_a_clause_with_its_own_subject_may_follow_any_other():
    text = "主队 获得 点球 ， 客队 失误 ， 观众 离开 。"
    assert move(text, "，", "观众") > move(text, "，", "离开") + 20


def test_an_object_keeps_its_verb():
    text = "学校 昨天 取消 考试 。"
    assert move(text, "学校", "取消") > move(text, "学校", "考试") + 10


@pytest.mark.parametrize("later", ["公布", "计划", "招收", "该校", "食堂"])
def test_a_headline_starts_with_the_named_subject(later):
    text = "北京大学 公布 计划 ， 招收 新生 。 该校 扩建 宿舍 。 食堂 开放 。"
    assert move(text, None, "北京大学") > move(text, None, later) + 10


def test_a_date_before_the_subject_is_free_to_drop():
    text = "昨天 ， 北京大学 公布 计划 。"
    assert move(text, None, "北京大学") >= move(text, None, "昨天")


def test_two_clauses_are_never_read_as_one():
    words = split_words("警方抓获小偷，失主表示感谢。")
    moves, comma = moves_of(words)[FIRST:, FIRST:], words.index("，")
    assert (moves[:comma, comma + 1 :] < LAST_RESORT / 2).all()
    assert (moves[:comma, comma] > LAST_RESORT / 2).all()


def test_any_text_can_be_read_from_start_to_end():
    rng, pieces = random.Random(0), [*"的，。？“”等 3", "表示", "该院", "公司", "取消", "同比"]
    for _ in range(200):
        words = split_words("公司" + "".join(rng.choices(pieces, k=rng.randint(0, 12))))
        moves = moves_of(words)
        assert not moves.isnan().any()
        assert moves[FIRST:, FIRST:].diagonal(1).isfinite().all() and moves[-1, EOS].isfinite()
