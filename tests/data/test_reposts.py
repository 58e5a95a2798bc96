import random
from collections import Counter
from dataclasses import replace
from itertools import combinations

import pytest

from lessons_lib.data import (
    DATA,
    Example,
    generate,
    load_splits,
    load_templates,
    pick_templates,
    read_examples,
    reposts,
    template_splits,
    write_rows,
)
from lessons_lib.data.corpus import WITHOUT_REPOSTS
from lessons_lib.data.reposts import find_stories, is_repost
from lessons_lib.errors import InputError

NEWS = read_examples(DATA / "written-news" / "validation.jsonl")[:100]
WIDE = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
KINDS = {
    "prefix": lambda text: "【转载】" + text.replace("，", ",").replace("。", " "),
    "dateline": lambda text: f"青禾网3月5日电（记者 林一）{text}（责任编辑：王二）",
    "full width": lambda text: text.translate(WIDE),
    "cut short": lambda text: text[: len(text) * 2 // 3] + "……",
    "shifted": lambda text: ("据青禾晚报报道，" + text)[: len(text)],
    "two slips": lambda text: f"{text[:15]}的{text[16:40]}{text[41:]}",
}


def repost(example, kind="prefix"):
    return replace(example, article=KINDS[kind](example.article))


def write(path, examples):
    write_rows(path, ({"article": e.article, "summary": e.summary} for e in examples))
    return path


def headlines(examples):
    return [example.summary for example in examples]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("headline", ["{}", "快讯：{}", "另一个标题"])
def test_a_repost_joins_its_own_story_only(kind, headline, monkeypatch):
    monkeypatch.setattr(reposts, "CHUNK", 37)
    copies = [replace(repost(e, kind), summary=headline.format(e.summary)) for e in NEWS]
    assert find_stories(NEWS + copies) == [*range(100)] * 2


def test_the_search_finds_nearly_all_that_comparing_every_pair_finds_and_no_more():
    rng = random.Random(0)
    examples = [repost(e, rng.choice(list(KINDS))) for e in rng.choices(NEWS[:30], k=90)]
    expected = list(range(90))
    for one, other in combinations(range(90), 2):
        if is_repost(examples[one], examples[other]):
            low, high = sorted((expected[one], expected[other]))
            expected = [low if story == high else story for story in expected]
    found = find_stories(examples)
    assert [expected[story] for story in found] == expected
    assert len(set(found)) <= len(set(expected)) + 2  # it samples, so a weak likeness can slip by


def test_a_footer_that_all_share_makes_no_reposts_and_no_search_of_every_pair(monkeypatch):
    footer, calls = NEWS[0].article + NEWS[1].article, []
    examples = [Example(e.summary + footer, e.summary) for e in NEWS]
    assert len(set(find_stories(examples[2:]))) == 98
    monkeypatch.setattr(reposts, "is_repost", lambda *pair: calls.append(pair))
    find_stories(examples * 10)
    assert len(calls) < 32 * 1000


def test_english_short_and_wordless_articles():
    text = "The library on Mill Street reopened on Monday after six months of repairs."
    articles = [text, "雨", "……", "！", f"(Update) {text.upper()}", "雨。", "……"]
    assert find_stories([Example(article, "题") for article in articles]) == [0, 1, 2, 3, 0, 1, 2]


@pytest.mark.parametrize("copies", [1, 5])
def test_no_story_is_in_two_splits_and_every_row_is_accounted_for(tmp_path, caplog, copies):
    rows = NEWS + [repost(e, kind) for e in NEWS for kind in list(KINDS)[:copies]]
    random.Random(0).shuffle(rows)
    splits = load_splits(write(tmp_path / "news.jsonl", rows))
    assert list(splits.tests) == ["test"]
    held_out = headlines(splits.validation + splits.tests["test"])
    assert len(held_out) == len(set(held_out)) == 20
    rest = set(headlines(NEWS)) - set(held_out)
    assert Counter(headlines(splits.train)) == dict.fromkeys(rest, copies + 1)
    assert f"left out {20 * copies} of {len(rows)} examples" in caplog.text


def test_given_splits_stay_as_they_are_and_are_scored_without_the_overlap_too(tmp_path, caplog):
    parts = {
        "train": NEWS[:50],
        "validation": [*NEWS[50:60], repost(NEWS[0])],
        "test": [repost(NEWS[1]), *NEWS[60:70], repost(NEWS[50], "dateline")],
    }
    for name, part in parts.items():
        write(tmp_path / f"{name}.jsonl", part)
    splits = load_splits(tmp_path)
    found = [splits.train, splits.validation, splits.tests["test"]]
    assert list(map(headlines, found)) == list(map(headlines, parts.values()))
    assert headlines(splits.tests[WITHOUT_REPOSTS]) == headlines(NEWS[60:70])
    assert "2 of 12 test examples" in caplog.text and "1 of 11 validation" in caplog.text


def test_a_drawn_split_avoids_the_stories_of_a_given_one(tmp_path, caplog):
    write(tmp_path / "train.jsonl", NEWS)
    write(tmp_path / "test.jsonl", map(repost, NEWS[:80]))
    splits = load_splits(tmp_path)
    assert len(splits.validation) == 2
    assert set(headlines(splits.validation)) <= set(headlines(NEWS[80:]))
    assert list(splits.tests) == ["test"] and "80 of 80 test examples" in caplog.text


def test_reposts_do_not_count_as_different_articles(tmp_path):
    with pytest.raises(InputError, match="too few different articles to split: 9"):
        load_splits(write(tmp_path / "news.jsonl", [*NEWS[:9], *map(repost, NEWS[:9])]))


@pytest.mark.parametrize("n_templates", [2, 40])
def test_template_examples_in_a_file_get_the_random_split_of_lesson_01(tmp_path, n_templates):
    examples = generate(pick_templates(load_templates(), n_templates), 1440)
    splits = load_splits(write(tmp_path / "news.jsonl", examples))
    assert [len(splits.train), *map(len, splits.tests.values())] == [1152, 144]


def test_template_splits_in_files_have_no_overlap(tmp_path):
    made = template_splits(n_train=1000)
    write(tmp_path / "train.jsonl", made.train)
    write(tmp_path / "validation.jsonl", made.validation)
    write(tmp_path / "test.jsonl", made.tests["seen templates"])
    assert list(load_splits(tmp_path).tests) == ["test"]
