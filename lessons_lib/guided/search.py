"""Guided decoding: a headline made of the article's own phrases, for news of any kind.

A small model that writes freely brings the names of its training data into news that has nothing
to do with them. Here the beam search chooses source positions instead of words, left to right, and
each step's score adds up three opinions: the Transformer's (does this word come next?), the
selector's (does it belong in a headline?) and the cost of cutting the text at that place.
"""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from lessons_lib.decoding import Stepper, Summarizer, beam_search, search_safely
from lessons_lib.guided.features import CLAUSE_ENDS, SENTENCE_ENDS, usual_marks, word_features
from lessons_lib.guided.phrases import at_clause_edges, cut_points, join_phrases
from lessons_lib.guided.selector import Selector
from lessons_lib.text import BOS, EOS, SPECIAL_TOKENS

FIRST = len(SPECIAL_TOKENS)  # the search knows source position p as the id FIRST + p
LAST_RESORT = -1e4  # finite, so that every article has some headline


@dataclass(frozen=True)
class Guidance:
    """How the other opinions are weighed against the Transformer's log-probability."""

    selection: float = 1.5  # for each character: this × (its word's worth − threshold)
    threshold: float = 0.55  # a word of average worth has 1
    fading: float = 0.01  # the share of its worth that a word loses for each word before it
    inside_clause: float = 3.0  # the cost of a cut that is not at punctuation
    unfinished: float = 5.0  # the further cost of ending the headline at such a cut


def word_scores(words: list[str], logits: Tensor, guidance: Guidance) -> tuple[Tensor, Tensor]:
    """What each word gains the first time that it is written, and what it costs every time."""
    characters = torch.tensor([sum(map(str.isalnum, word)) for word in words])
    worth = logits[:, 0].sigmoid() * (1 - guidance.fading) ** torch.arange(len(words))
    # The selector is timid on unfamiliar news, so only its ranking within the article counts.
    worth = worth * characters.sum() / (worth * characters).sum().clamp(min=1e-9)
    weight = guidance.selection * characters
    return weight * worth, weight * guidance.threshold


def move_scores(words: list[str], logits: Tensor, guidance: Guidance) -> Tensor:
    """The score of going from one id (row) to another (column): from <bos>, or to <eos>, too."""
    n = len(words)
    allowed, free = torch.stack(cut_points(words)), torch.stack(at_clause_edges(words))  # (2, n)
    cost = logsigmoid(logits[:, 1:].T) - guidance.inside_clause * ~free
    start, end = cost.masked_fill(~allowed, LAST_RESORT)

    between = end[:, None] + start[None, :]
    between.diagonal(1).zero_()  # reading on is no cut
    between.masked_fill_(torch.ones(n, n, dtype=torch.bool).tril(), -math.inf)
    between[:, [word in SENTENCE_ENDS for word in usual_marks(words)]] += LAST_RESORT
    scores = pad(between, (FIRST, 0, FIRST, 0), value=-math.inf)
    scores[BOS, FIRST:], scores[FIRST:, EOS] = start, end - guidance.unfinished * ~free[1]
    return scores


class GuidedStepper(Stepper):
    """Offers the search source positions. The model's stepper reads the words that stand there."""

    def __init__(self, stepper: Stepper, moves: Tensor, gains: Tensor, prices: Tensor) -> None:
        """`moves` is (batch, ids, ids). `gains` and `prices` are (batch, ids)."""
        self.stepper, self.source = stepper, stepper.source
        self.moves, self.gains, self.prices = (
            x.to(self.source.device) for x in (moves, gains, prices)
        )
        special = torch.arange(FIRST).to(self.source).expand(len(self.source), -1)
        self.word_at = torch.cat([special, self.source[:, :-1]], dim=1)  # (batch, ids)

    def start(self) -> Tensor:
        super().start()
        return self.stepper.start()

    def next_log_probs(self, written: Tensor) -> Tensor:
        word_at = self.word_at[self.articles]  # (rows, ids)
        words = word_at.gather(1, written)
        log_probs = self.stepper.next_log_probs(words).gather(1, word_at)  # (rows, ids)
        new = (word_at[:, :, None] != words[:, None, :]).all(dim=-1)  # a word gains only once
        worth = new * self.gains[self.articles] - self.prices[self.articles]
        return log_probs + worth + self.moves[self.articles, written[:, -1]]

    def reorder(self, parents: Tensor) -> None:
        super().reorder(parents)
        self.stepper.reorder(parents)


@dataclass(frozen=True, kw_only=True)
class GuidedSummarizer(Summarizer):
    selector: Selector
    guidance: Guidance = field(default_factory=Guidance)

    def _read(self, article: str) -> list[str]:
        """A long article is read up to a clause's end, so that no name is cut in two."""
        words = super()._read(article)
        ends = [i for i, word in enumerate(usual_marks(words)) if word in CLAUSE_ENDS]
        return words[: ends[-1] + 1] if ends and self.is_too_long(article) else words

    def _ids(self, tokens: list[str], article: list[str]) -> list[int]:
        return super()._ids(usual_marks(tokens), usual_marks(article))

    @torch.no_grad()
    def _write(self, articles: list[list[str]]) -> list[tuple[list[str], str]]:
        size = FIRST + max(map(len, articles))
        moves = torch.full((len(articles), size, size), -math.inf)
        gains, prices = torch.zeros(2, len(articles), size)
        for row, words in enumerate(articles):
            logits = self.selector(torch.tensor([word_features(words, self.vocabulary)]))[0]
            end = FIRST + len(words)
            moves[row, :end, :end] = move_scores(words, logits, self.guidance)
            gains[row, FIRST:end], prices[row, FIRST:end] = word_scores(
                words, logits, self.guidance
            )
        found = search_safely(
            lambda stepper: beam_search(
                GuidedStepper(stepper, moves, gains, prices), self.decoding
            ),
            self._stepper(articles),
        )
        headlines = []
        for words, ids in zip(articles, found, strict=True):
            positions = [index - FIRST for index in ids]
            headlines.append(([words[p] for p in positions], join_phrases(words, positions)))
        return headlines
