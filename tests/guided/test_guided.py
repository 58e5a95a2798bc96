import random
import re
from dataclasses import replace
from itertools import pairwise

import pytest
import torch

from lessons_lib.data.examples import Example
from lessons_lib.data.files import read_examples
from lessons_lib.decoding import beam_search
from lessons_lib.evaluation.baselines import best_lead_length
from lessons_lib.evaluation.scores import compare
from lessons_lib.guided import fit_selector
from lessons_lib.guided.features import N_FEATURES, N_VALUES, word_features
from lessons_lib.guided.phrases import cut_points, join_phrases
from lessons_lib.guided.search import FIRST
from lessons_lib.guided.selector import copied_runs
from lessons_lib.guided.sense import complete, find_needs
from lessons_lib.paths import DATA, SHIPPED_MODEL
from lessons_lib.runs.saved import load_model
from lessons_lib.text import Vocabulary, split_words

NUMBER = re.compile(r"\d+(?:[.,]\d+)*%?")


@pytest.fixture(scope="module")
def shipped():
    return load_model().summarizer


@pytest.fixture(scope="module")
def news():
    return read_examples(DATA / "written-news" / "validation.jsonl")


def phrases(text):
    words = split_words(text)
    starts, ends = cut_points(words)
    spans = [(i, j) for i in range(len(words)) for j in range(i, len(words))]
    return {"".join(words[i : j + 1]) for i, j in spans if starts[i] and ends[j]}


@pytest.mark.parametrize(
    ("text", "whole", "broken"),
    [
        ("教练曹亦榕宣布退役", "教练曹亦榕宣布退役", ["亦榕宣布退役", "榕宣布退役", "教练曹"]),
        ("利润达到86.3亿元，创下纪录", "利润达到86.3亿元", ["利润达到86.3", "亿元，创下纪录"]),
        ("气温降到-5℃，道路结冰", "道路结冰", ["5℃，道路结冰"]),
        ("主队以98比90获胜", "98比90获胜", ["90获胜"]),
        ("教师不得拖堂", "不得拖堂", ["拖堂"]),
        ("话剧《城市故事》上演", "《城市故事》", ["话剧《城市", "故事》上演"]),
        ("记者从教育局获悉，学校放假", "学校放假", ["记者从教育局", "记者从教育局获悉"]),
    ],
)
def test_no_cut_breaks_a_name_a_number_a_negation_or_a_quotation(text, whole, broken):
    assert whole in phrases(text)
    assert phrases(text).isdisjoint(broken)


def test_a_space_keeps_two_names_apart_but_not_a_subject_and_its_verb():
    words = ["北京", "大学", "和", "上海", "医院", "昨天", "发布", "报告"]
    assert join_phrases(words, [0, 4]) == "北京 医院"
    assert join_phrases(words, [0, 1, 6, 7]) == "北京大学发布报告"
    two_clauses = ["市民", "等待", "，", "地铁", "通过", "评估"]
    assert join_phrases(two_clauses, [0, 4, 5]) == "市民 通过评估"


def test_the_shipped_model_writes_only_its_articles_words_in_their_order(shipped, news):
    articles = [example.article for example in news]
    for article, headline in zip(articles, shipped.summarize(articles), strict=True):
        assert len(headline) >= 6
        assert set(NUMBER.findall(headline)) <= set(NUMBER.findall(article))
        remaining = iter(article)
        assert all(character in remaining for character in headline.replace(" ", ""))


@pytest.mark.trains
def test_the_shipped_model_beats_the_lead_outside_its_domain(shipped, news):
    test = read_examples(DATA / "written-news" / "test.jsonl")
    assert compare(shipped, test, best_lead_length(news)).gain.mean > 1
    assert sum(file.stat().st_size for file in SHIPPED_MODEL.iterdir()) <= 10**7


def test_a_headline_does_not_depend_on_its_neighbours(shipped, news):
    articles = [example.article[: 20 + 7 * i] for i, example in enumerate(news[:10])]
    assert shipped.summarize(articles) == [shipped.summarize([a])[0] for a in articles]


def test_any_text_gets_a_headline_made_of_its_own_characters(shipped):
    rng = random.Random(0)
    pieces = [*'的了在，。“”"（ 3%a😀', "球队", "发布", "不", "<unk>", "Hello world", "\n"]
    texts = ["".join(rng.choices(pieces, k=rng.choice([1, 2, 5, 30, 400]))) for _ in range(80)]
    for text, headline in zip(texts, shipped.summarize(texts), strict=True):
        assert set(headline) <= set(text) | {" "}
    assert shipped.summarize(["球队夺冠。", " "]) == ["球队夺冠", ""]


def test_a_long_article_is_read_up_to_the_end_of_a_clause(shipped):
    explained = replace(shipped, max_source_length=6).explain("球队夺冠，教练曹亦榕宣布退役")
    assert explained.source == ["球队", "夺冠", "，", "<eos>"]


def test_features_stay_in_range_however_long_the_text(news):
    words = split_words("".join(example.article for example in news[:8]))
    features = torch.tensor(word_features(words, Vocabulary.build(["新闻"])))[:, 1:]
    assert features.shape == (len(words), N_FEATURES)
    assert set(features.flatten().tolist()) <= set(range(N_VALUES))


def test_copied_runs_are_found_in_any_order():
    runs = copied_runs(list("abcdefgh"), list("fghXabc"))
    assert sorted(map(list, runs)) == [[0, 1, 2], [5, 6, 7]]


@pytest.mark.trains
def test_the_selector_learns_which_clause_makes_the_headline(news, monkeypatch):
    monkeypatch.setattr("lessons_lib.guided.selector.EPOCHS", 1)
    clauses = [re.split("[，。]", example.article)[0][:8] for example in news]
    examples = [Example(f"{a}，{b}", b) for a, b in pairwise(clauses)]
    vocabulary = Vocabulary.build(clauses)
    selector = fit_selector(examples, vocabulary, seed=0)
    features = word_features(["大雨", "来袭", "，", "航班", "取消"], vocabulary)
    chances = selector(torch.tensor([features]))[0, :, 0].sigmoid()
    assert chances[:2].max() < 0.5 < chances[3:].min()


class Indifferent(torch.nn.Module):
    """Finds every token equally likely."""

    def __init__(self, vocab_size):
        super().__init__()
        self.logits = torch.nn.Parameter(torch.zeros(vocab_size))

    def forward(self, source, written):
        return self.logits.expand(*written.shape, -1)


def test_a_model_of_characters_writes_whole_words_and_meets_their_needs(shipped, news):
    letters = Vocabulary.build(["新闻"], unit="characters")
    parts = {"model": Indifferent(len(letters)), "vocabulary": letters, "words": shipped.vocabulary}
    spelling = replace(shipped, **parts).with_decoding(min_length=10)
    found = []

    def noting(stepper, config):
        found.extend(beam_search(stepper, config))
        return found

    articles = sorted((example.article for example in news[:30]), key=len)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lessons_lib.guided.search.beam_search", noting)
        spelling.summarize(articles)
    assert sum(len(ids) >= 10 for ids in found) > 25
    for article, ids in zip(articles, found, strict=True):
        words = split_words(article)
        owners = [position for position, word in enumerate(words) for _ in word]
        chosen = complete({owners[index - FIRST] for index in ids}, find_needs(words))
        assert [FIRST + place for place, owner in enumerate(owners) if owner in chosen] == ids
        assert len(ids) <= spelling.decoding.max_length
