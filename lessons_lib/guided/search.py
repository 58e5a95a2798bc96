"""Guided decoding: a headline made of the article's own phrases, for news of any kind.

A small model that writes freely brings the names of its training data into news that has nothing
to do with them. Here the beam search chooses source positions instead of words, left to right, and
each step's score adds up three opinions: the Transformer's (does this word come next?), the
selector's (does it belong in a headline?) and the cost of cutting the text at that place.
The rules of sense are no opinion: a step that would break one is never offered.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from lessons_lib.decoding import Stepper, Summarizer, beam_search, search_safely
from lessons_lib.guided.features import CLAUSE_ENDS, SENTENCE_ENDS, usual_marks, word_features
from lessons_lib.guided.phrases import at_clause_edges, join_phrases
from lessons_lib.guided.selector import Selector
from lessons_lib.guided.sense import complete, find_needs, plain_headline, with_governors
from lessons_lib.text import BOS, EOS, PAD, SPECIAL_TOKENS
from lessons_lib.text.pairs import leading_tokens

FIRST = len(SPECIAL_TOKENS)  # the search knows source position p as the id FIRST + p
USUAL_LOG_PROB = -1.0  # a guess, for a word that is owed and not yet written
LAST_RESORT = -1e4  # finite, so that the search always ends


@dataclass(frozen=True)
class Guidance:
    """How the other opinions are weighed against the Transformer's log-probability."""

    selection: float = 1.5  # for each character: this × (its word's worth − threshold)
    threshold: float = 0.55  # a word of average worth has 1
    fading: float = 0.007  # the share of its worth that a word loses for each word before it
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
    free = torch.stack(at_clause_edges(words))  # (2, n)
    if not SENTENCE_ENDS.isdisjoint(usual_marks(words)) and words[-1].isalnum():
        free[1, -1] = False  # the article breaks off in the middle of a sentence
    start, end = logsigmoid(logits[:, 1:].T) - guidance.inside_clause * ~free

    between = end[:, None] + start[None, :]
    between.diagonal(1).zero_()  # reading on is no cut
    between.masked_fill_(torch.ones(n, n, dtype=torch.bool).tril(), -math.inf)
    between[:, [word in SENTENCE_ENDS - {"？"} for word in usual_marks(words)]] += LAST_RESORT
    scores = pad(between, (FIRST, 0, FIRST, 0), value=-math.inf)
    scores[BOS, FIRST:], scores[FIRST:, EOS] = start, end - guidance.unfinished * ~free[1]
    scores[BOS, EOS] = LAST_RESORT  # no words, if the rules of sense allow none
    return scores


def need_table(needs: list[set[int]], n_read: int, size: int, max_length: int) -> Tensor:
    """(size, size): 1 where one id (row) needs another (column), directly or not.

    A word needs itself. One that needs too many words, or unread ones, is made to need <pad>.
    """
    table = torch.zeros(size, size)
    for position in range(n_read):
        needed = complete([position], needs, most=max_length)
        possible = max(needed) < n_read and len(needed) <= max_length
        table[FIRST + position, [FIRST + p for p in needed] if possible else PAD] = 1
    return table


def look_ahead(table: Tensor, values: Tensor, written: Tensor, max_length: int) -> Tensor:
    """(rows, ids): −inf for each next id that would leave a need unmet, now or at `max_length`.

    Otherwise, the change in the value of the words that are owed. These changes sum to zero over a
    headline, and only let the beams see early what they commit to. `table` is (batch, ids, ids),
    from `need_table`, `values` is (batch, ids), and `written` is (batch × beams, length).
    """
    batch, size, _ = table.shape
    done = table.new_zeros(len(written), size).scatter(1, written, 1.0).view(batch, -1, size)
    owed = (done @ table).clamp(max=1) * (1 - done)  # (batch, beams, ids)
    free = 1 - done - owed
    # The search never goes back, so it may not step over a word that it owes or is about to need.
    skipped = owed.cumsum(dim=2) - owed + (1 - done) @ table.tril(diagonal=-1).mT
    to_come = owed.sum(dim=2, keepdim=True) + free @ table.mT
    allowed = (skipped == 0) & (written.size(1) - 1 + to_come <= max_length)
    allowed[:, :, EOS] = owed.sum(dim=2) == 0
    change = (free * values[:, None]) @ table.mT - values[:, None]
    change[:, :, EOS] = 0
    return change.masked_fill(~allowed, -math.inf).flatten(0, 1)


class GuidedStepper(Stepper):
    """Offers the search source positions. The model's stepper reads the words that stand there."""

    def __init__(self, stepper: Stepper, tables: Sequence[Tensor], max_length: int) -> None:
        """`tables` has moves and needs, (batch, ids, ids), then gains and prices, (batch, ids)."""
        self.stepper, self.source, self.max_length = stepper, stepper.source, max_length
        self.moves, self.needs, self.gains, self.prices = (x.to(self.source.device) for x in tables)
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
        scores = log_probs + worth + self.moves[self.articles, written[:, -1]]
        batch = self.articles.unique_consecutive()
        values = self.gains[batch] - self.prices[batch] + USUAL_LOG_PROB
        return scores + look_ahead(self.needs[batch], values, written, self.max_length)

    def reorder(self, parents: Tensor) -> None:
        super().reorder(parents)
        self.stepper.reorder(parents)


class Reading(list[str]):
    """The words that the model reads. The rules of sense read the `whole` article."""

    whole: list[str]


@dataclass(frozen=True, kw_only=True)
class GuidedSummarizer(Summarizer):
    selector: Selector
    guidance: Guidance = field(default_factory=Guidance)

    def _read(self, article: str) -> list[str]:
        """A long article is read up to a clause's end, so that no name is cut in two."""
        words = super()._read(article)
        ends = [i for i, word in enumerate(usual_marks(words)) if word in CLAUSE_ENDS]
        if ends and ends[-1] >= len(words) // 2 and self.is_too_long(article):
            words = words[: ends[-1] + 1]
        reading = Reading(words)
        reading.whole = leading_tokens(article, self.vocabulary, len(article))
        return reading

    def _ids(self, tokens: list[str], article: list[str]) -> list[int]:
        return super()._ids(usual_marks(tokens), usual_marks(article))

    @torch.no_grad()
    def _write(self, articles: list[list[str]]) -> list[tuple[list[str], str]]:
        size = FIRST + max(map(len, articles))
        moves = torch.full((len(articles), size, size), -math.inf)
        gains, prices = torch.zeros(2, len(articles), size)
        wholes = [words.whole if isinstance(words, Reading) else words for words in articles]
        needs, most = [find_needs(whole) for whole in wholes], self.decoding.max_length
        pairs = zip(needs, articles, strict=True)
        table = torch.stack([need_table(its, len(words), size, most) for its, words in pairs])
        for row, words in enumerate(articles):
            logits = self.selector(torch.tensor([word_features(words, self.vocabulary)]))[0]
            end = FIRST + len(words)
            moves[row, :end, :end] = move_scores(words, logits, self.guidance)
            gains[row, FIRST:end], prices[row, FIRST:end] = word_scores(
                words, logits, self.guidance
            )
        found = search_safely(
            lambda stepper: beam_search(
                GuidedStepper(stepper, (moves, table, gains, prices), most), self.decoding
            ),
            self._stepper(articles),
        )
        headlines = []
        for words, its_needs, ids in zip(wholes, needs, found, strict=True):
            positions = [index - FIRST for index in ids] or plain_headline(words, its_needs)
            positions = with_governors(positions, words, its_needs)
            headlines.append(([words[p] for p in positions], join_phrases(words, positions)))
        return headlines
