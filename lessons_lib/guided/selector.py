"""A content selector (after Gehrmann, Deng and Rush, 2018): which words belong in a headline?

Its training labels come from lining each headline up with its article.
"""

import random
from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from lessons_lib.data.examples import Example
from lessons_lib.guided.features import N_FEATURES, N_VALUES, word_features
from lessons_lib.text import MAX_SOURCE_LENGTH, MAX_TARGET_LENGTH, PAD, UNK, Vocabulary
from lessons_lib.text.pairs import leading_text, leading_tokens

WIDTH = 48
MAX_EXAMPLES, EPOCHS, BATCH_SIZE, LEARNING_RATE = 50_000, 3, 48, 5e-3
UNLABELLED = -1.0


class Selector(nn.Module):
    """A few convolutions over each word's features and its neighbours'."""

    def __init__(self, vocab_size: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocab_size, WIDTH)
        self.features = nn.Embedding(N_FEATURES * N_VALUES, WIDTH)
        for table in (self.words, self.features):
            nn.init.normal_(table.weight, std=0.1)
        self.layers = nn.ModuleList(
            nn.Conv1d(WIDTH, WIDTH, 3, padding=reach, dilation=reach) for reach in (1, 2, 4, 1)
        )
        self.to_logits = nn.Linear(WIDTH, 3)

    def forward(self, features: Tensor) -> Tensor:
        """Takes (batch, source, 1 + N_FEATURES). Returns three logits for each word.

        They say whether the headline has the word, and, if the headline copies the word from
        here, whether a copied run starts with it and whether one ends with it.
        """
        ids = features[..., 0]  # (batch, source)
        offsets = N_VALUES * torch.arange(N_FEATURES, device=ids.device)
        x = self.words(ids) + self.features(features[..., 1:] + offsets).sum(dim=2)
        real = (ids != PAD)[:, :, None]
        for layer in self.layers:
            x = x + layer((x * real).transpose(1, 2)).transpose(1, 2).relu()
        return self.to_logits(x)  # (batch, source, 3)


def copied_runs(article: Sequence[Hashable], summary: Sequence[Hashable]) -> list[range]:
    """The runs of article positions that the summary copies, taking the longest first."""
    matcher = SequenceMatcher(None, summary, article, autojunk=False)
    runs, gaps = [], [(0, len(summary))]
    while gaps:
        start, end = gaps.pop()
        at, position, size = matcher.find_longest_match(start, end)
        if size:
            runs.append(range(position, position + size))
            gaps += [(start, at), (at + size, end)]
    return runs


def selection_labels(article: list[str], summary: list[str]) -> Tensor:
    """(source, 3), as `Selector` predicts them. The first is the share of a word's characters."""
    characters = {c for word in summary for c in word if c.isalnum()}
    labels = [[sum(c in characters for c in w) / len(w), UNLABELLED, UNLABELLED] for w in article]
    for run in copied_runs(article, summary):
        if len(run) > 1:  # a word alone may stand in both texts by chance
            for position in run:
                labels[position][1:] = [position == run[0], position == run[-1]]
    return torch.tensor(labels)


def commonest_words(examples: Sequence[Example]) -> Vocabulary:
    """A vocabulary for the selector of a model that has no words of its own."""
    sample = random.Random(0).sample(examples, min(len(examples), MAX_EXAMPLES))
    texts = (text for example in sample for text in (example.article, example.summary))
    return Vocabulary.build(leading_text(text, MAX_SOURCE_LENGTH) for text in texts)


def fit_selector(
    examples: Sequence[Example], vocabulary: Vocabulary, *, seed: int, start: Selector | None = None
) -> Selector:
    """Train a new selector, or train `start` further."""
    rng = random.Random(seed)
    rows = []
    for example in rng.sample(examples, min(len(examples), MAX_EXAMPLES)):
        article = leading_tokens(example.article, vocabulary, MAX_SOURCE_LENGTH)
        summary = leading_tokens(example.summary, vocabulary, MAX_TARGET_LENGTH)
        features = torch.tensor(word_features(article, vocabulary), dtype=torch.int32)
        rows.append((features, selection_labels(article, summary)))

    torch.manual_seed(seed)
    selector = start or Selector(len(vocabulary))
    optimizer = torch.optim.AdamW(selector.parameters())
    steps = EPOCHS * max(100, len(rows) // BATCH_SIZE)
    for step in range(steps):
        batch = rng.choices(rows, k=BATCH_SIZE)
        features = pad_sequence([row[0] for row in batch], batch_first=True)
        labels = pad_sequence([row[1] for row in batch], batch_first=True, padding_value=UNLABELLED)
        _forget_rare_words(features[..., 0], len(vocabulary))
        known = labels != UNLABELLED
        loss = binary_cross_entropy_with_logits(selector(features)[known], labels[known])
        optimizer.zero_grad()
        loss.backward()
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / steps)
        optimizer.step()
    return selector.eval()


def _forget_rare_words(ids: Tensor, vocab_size: int) -> None:
    """Let each article know only its commonest words, as news from elsewhere would. In place."""
    fewest = 100
    n_known = fewest * (vocab_size / fewest) ** torch.rand(len(ids), 1)
    ids[ids > n_known] = UNK
