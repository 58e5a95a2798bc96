import pytest
import torch
from torch.testing import assert_close

from lessons_lib.data.examples import Example
from lessons_lib.data.splits import template_splits
from lessons_lib.decoding import Summarizer
from lessons_lib.errors import InputError
from lessons_lib.evaluation.alignment import score_heads, true_sources
from lessons_lib.teaching.experiments import build_vocabulary
from tests.tiny import tiny_model

EXAMPLES = template_splits(n_train=40).train


@pytest.fixture(scope="module")
def summarizer():
    vocabulary = build_vocabulary(EXAMPLES)
    return Summarizer(tiny_model(vocab=len(vocabulary)), vocabulary)


def test_each_fact_step_is_linked_to_the_text_of_its_fact(summarizer):
    for example in EXAMPLES:
        explained = summarizer.explain(example.article, example.summary)
        truth = true_sources(example, explained)
        linked = [
            "".join(w for w, on in zip(explained.source, row, strict=True) if on) for row in truth
        ]
        facts = [f.text for f in example.facts if f.summary_spans and f.kind != "word"]
        assert all(any(fact in text for text in linked) for fact in facts)
        assert all(any(fact in text for fact in facts) for text in linked if text)


def test_a_head_that_is_given_the_truth_scores_100_and_its_opposite_0(summarizer, monkeypatch):
    by_article = {example.article: example for example in EXAMPLES}
    explain = Summarizer.explain

    def planted(self, article, summary):
        explained = explain(self, article, summary)
        truth = true_sources(by_article[article], explained)
        cross = explained.weights["cross"]
        cross[1, 2], cross[0, 1], cross[0, 3] = truth, ~truth, torch.rand(truth.shape)
        return explained

    monkeypatch.setattr(Summarizer, "explain", planted)
    torch.manual_seed(0)
    scores, chance = score_heads(summarizer, EXAMPLES)
    assert (scores[1, 2], scores[0, 1]) == (100, 0)
    assert_close(scores[0, 3].item(), chance, atol=5, rtol=0)


def test_examples_without_facts_are_refused(summarizer):
    with pytest.raises(InputError, match="no marked facts"):
        score_heads(summarizer, [Example("球队夺冠", "夺冠")])
