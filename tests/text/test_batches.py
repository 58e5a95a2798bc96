import random

import torch

from lessons_lib.data.splits import template_splits
from lessons_lib.text import PAD, UNK, Pair, Vocabulary, collate, group_by_length, make_pairs, pad
from lessons_lib.text.pairs import leading_tokens, to_tokens
from lessons_lib.training import drop_words


def test_padding_goes_on_the_right():
    assert pad([[5, 6, 7], [8]]).tolist() == [[5, 6, 7], [8, PAD, PAD]]


def test_groups_hold_every_pair_once_with_little_padding():
    rng = random.Random(0)
    pairs = [Pair([5] * rng.randint(10, 150), [index]) for index in range(1000)]
    groups = group_by_length(pairs, 32, rng)
    assert sorted(pair.target[0] for group in groups for pair in group) == list(range(1000))
    sources = [collate(group).source for group in groups]
    assert sum((s == PAD).sum() for s in sources) < 0.15 * sum(s.numel() for s in sources)
    assert groups != group_by_length(pairs, 32, rng)


def test_word_dropout_hides_words_without_changing_the_text():
    examples = template_splits(n_train=64).train
    vocabulary = Vocabulary.build([e.article + e.summary for e in examples], max_size=600)
    batch = collate(make_pairs(examples, vocabulary, copy=True))
    torch.manual_seed(0)
    dropped = drop_words(batch, 0.3, len(vocabulary))

    known = (batch.source > UNK) & (batch.source < len(vocabulary))
    assert 0.2 < (dropped.source != batch.source)[known].float().mean() < 0.4
    for row, example in enumerate(examples):
        article = leading_tokens(example.article, vocabulary, 999)
        before = torch.cat([batch.source[row], batch.target[row]]).tolist()
        after = torch.cat([dropped.source[row], dropped.target[row]]).tolist()
        assert to_tokens(after, vocabulary, article) == to_tokens(before, vocabulary, article)
        assert len(set(after)) == len(set(before))  # a word is hidden everywhere or nowhere
