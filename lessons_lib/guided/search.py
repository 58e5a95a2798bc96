"""Guided decoding: a headline made of the article's own phrases, for news of any kind.

A small model that writes freely brings the names of its training data into news that has nothing
to do with them. Here the beam search chooses source positions instead of words, left to right, and
each step's score adds up three opinions: the Transformer's (does this word come next?), the
selector's (does it belong in a headline?) and the cost of cutting the text at that place.
The rules of sense are no opinion: a step that would break one is never offered.

The selector and the rules know only words. For a model that reads characters, their tables are
spelled out.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from typing import ClassVar, cast

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from lessons_lib.decoding import Stepper, Summarizer, beam_search, search_safely
from lessons_lib.guided.features import CLAUSE_ENDS, SENTENCE_ENDS, usual_marks, word_features
from lessons_lib.guided.phrases import at_clause_edges, join_phrases
from lessons_lib.guided.selector import Selector
from lessons_lib.guided.sense import complete, find_needs, plain_headline, with_governors
from lessons_lib.text import BOS, EOS, PAD, SPECIAL_TOKENS, Vocabulary
from lessons_lib.text.pairs import leading_tokens

FIRST = len(SPECIAL_TOKENS)  # the search knows source position p as the id FIRST + p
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

    def __init__(self, stepper: Stepper, tables: Callable[[], list[Tensor]], max_length: int):
        """`tables()` has moves and needs, (batch, ids, ids), then gains, prices and values.

        It is called once the model has read the articles, since the model may be the selector.
        """
        self.stepper, self.source, self.max_length = stepper, stepper.source, max_length
        self.tables = cache(lambda: [table.to(stepper.source.device) for table in tables()])
        special = torch.arange(FIRST).to(self.source).expand(len(self.source), -1)
        self.word_at = torch.cat([special, self.source[:, :-1]], dim=1)  # (batch, ids)

    def start(self) -> Tensor:
        super().start()
        return self.stepper.start()

    def next_log_probs(self, written: Tensor) -> Tensor:
        word_at = self.word_at[self.articles]  # (rows, ids)
        words = word_at.gather(1, written)
        log_probs = self.stepper.next_log_probs(words).gather(1, word_at)  # (rows, ids)
        moves, needs, gains, prices, values = self.tables()
        new = (word_at[:, :, None] != words[:, None, :]).all(dim=-1)  # a word gains only once
        worth = new * gains[self.articles] - prices[self.articles]
        scores = log_probs + worth + moves[self.articles, written[:, -1]]
        batch = self.articles.unique_consecutive()
        return scores + look_ahead(needs[batch], values[batch], written, self.max_length)

    def reorder(self, parents: Tensor) -> None:
        super().reorder(parents)
        self.stepper.reorder(parents)


class Reading(list[str]):
    """The tokens that the model reads. The rules of sense read the `whole` article, in words."""

    def __init__(self, whole: list[str], spelled: list[Sequence[str]]) -> None:
        """`spelled` has the tokens of each word that is read."""
        super().__init__(token for tokens in spelled for token in tokens)
        self.whole, self.words = whole, whole[: len(spelled)]
        self.owners = [position for position, tokens in enumerate(spelled) for _ in tokens]


def spell_out(tables: Sequence[Tensor], owners: list[int]) -> list[Tensor]:
    """`GuidedStepper`'s tables for one article, from words to their tokens.

    A token needs all the tokens of what its word needs, so a word is written whole or not at all.
    """
    word = torch.tensor([*range(FIRST), *(FIRST + position for position in owners)])  # (ids)
    moves, needs = (table[word][:, word] for table in tables[:2])
    moves.diagonal(1)[word[:-1] == word[1:]] = 0  # reading on in a word is no cut
    lengths = word.bincount()[word]
    return [moves, needs, *(values[word] / lengths for values in tables[2:])]


@dataclass(frozen=True, kw_only=True)
class GuidedSummarizer(Summarizer):
    usual_log_prob: ClassVar[float] = -1.0  # a guess, for a word that is owed and not yet written
    selector: Selector | None  # None where the model selects for itself
    guidance: Guidance = field(default_factory=Guidance)
    words: Vocabulary | None = None  # the selector's own, where the model reads characters

    def _read(self, article: str) -> Reading:
        """A long article is read up to a clause's end, so that no name is cut in two."""
        whole = leading_tokens(article, self.words or self.vocabulary, len(article))
        limit = self.max_source_length - 1
        spelled = [self._spell(word)[:limit] for word in whole[:limit]]
        count = bisect_right(list(accumulate(map(len, spelled))), limit)
        ends = [i for i, word in enumerate(usual_marks(whole[:count])) if word in CLAUSE_ENDS]
        if ends and ends[-1] >= count // 2 and count < len(whole):
            count = ends[-1] + 1
        return Reading(whole, spelled[:count])

    def _spell(self, word: str) -> Sequence[str]:
        return word if self.words else [word]

    def _ids(self, tokens: list[str], article: list[str]) -> list[int]:
        if self.words:  # a stop may be part of a number, and the model knows every mark
            return super()._ids(tokens, article)
        return super()._ids(usual_marks(tokens), usual_marks(article))

    def _needs(self, words: list[str]) -> list[set[int]]:
        return find_needs(words)

    def _scores(self, reading: Reading, row: int) -> list[Tensor]:
        """The moves, gains and prices of the words of the article in this row of the batch."""
        assert self.selector
        features = word_features(reading.words, self.words or self.vocabulary)
        given = reading.words, self.selector(torch.tensor([features]))[0], self.guidance
        return [move_scores(*given), *word_scores(*given)]

    def _tables(self, reading: Reading, needs: list[set[int]], row: int, size: int) -> list[Tensor]:
        """`GuidedStepper`'s tables for one article, padded to `size` ids."""
        moves, *per_word = self._scores(reading, row)
        gains, prices = (pad(x, (FIRST, 0)) for x in per_word)
        table = need_table(needs, len(reading.words), len(moves), self.decoding.max_length)
        of_words = moves, table, gains, prices, gains - prices + self.usual_log_prob
        moves, *rest = spell_out(of_words, reading.owners)
        room = (0, size - len(moves))
        return [pad(moves, 2 * room, value=-math.inf), *(pad(x, x.dim() * room) for x in rest)]

    def _choose(self, guide: GuidedStepper) -> list[list[int]]:
        return beam_search(guide, self.decoding)

    def _finish(
        self, chosen: list[int], words: list[str], needs: list[set[int]]
    ) -> tuple[list[int], str]:
        positions = with_governors(chosen, words, needs)
        return positions, join_phrases(words, positions)

    @torch.no_grad()
    def _write(self, articles: list[list[str]]) -> list[tuple[list[str], str]]:
        readings = cast(list[Reading], articles)  # they come from `_read`
        needs = [self._needs(reading.whole) for reading in readings]
        size = FIRST + max(map(len, readings))

        def tables() -> list[Tensor]:
            each = [self._tables(readings[i], needs[i], i, size) for i in range(len(readings))]
            return [torch.stack(kind) for kind in zip(*each, strict=True)]

        found = search_safely(
            lambda stepper: self._choose(GuidedStepper(stepper, tables, self.decoding.max_length)),
            self._stepper(articles),
        )
        headlines = []
        for reading, its_needs, ids in zip(readings, needs, found, strict=True):
            words, chosen = reading.whole, sorted({reading.owners[i - FIRST] for i in ids})
            positions, text = self._finish(
                chosen or plain_headline(words, its_needs), words, its_needs
            )
            tokens = [token for p in positions for token in self._spell(words[p])]
            headlines.append((tokens, text))
        return headlines
