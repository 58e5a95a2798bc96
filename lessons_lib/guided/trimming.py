"""Guided decoding for a model that is its own selector, and knows where a sentence can be cut.

The search is that of `search.py`. The rules are fewer, and `jumps.py` prices the cuts that they
allow. To leave a clause, the model steps on the mark that ends it, which is written as a space.
"""

import math
from dataclasses import dataclass, field
from typing import ClassVar, cast

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from lessons_lib.guided.features import CLAUSE_ENDS, SENTENCE_ENDS, usual_marks
from lessons_lib.guided.jumps import guess_grammar, jump_costs, start_costs
from lessons_lib.guided.phrases import at_clause_edges
from lessons_lib.guided.search import (
    FIRST,
    LAST_RESORT,
    Guidance,
    GuidedStepper,
    GuidedSummarizer,
    Reading,
)
from lessons_lib.guided.selector import Selector
from lessons_lib.guided.sense import with_governors
from lessons_lib.guided.trim_rules import join_trimmed, trim_needs
from lessons_lib.text import BOS, EOS, Vocabulary

# Here a word's worth is the selector's probability. Its pull is what pays for a jump.
TRIMMING = Guidance(selection=6.0, threshold=0.22, fading=0.0, inside_clause=0.0, unfinished=6.0)
EDGES = 0.15  # the weight of the selector's opinion on where a copied run starts and ends
PAUSE = 0.3  # the cost of one
MARGIN = 1.5  # above the bars of `governors.py`, since this model keeps many governors itself


def pool_words(logits: Tensor, owners: list[int]) -> Tensor:
    """A selector's logits, from characters to their words: the mean, the first's and the last's."""
    words = logits[: len(owners)].split(torch.tensor(owners).bincount().tolist())
    return torch.stack([torch.stack([x[:, 0].mean(), x[0, 1], x[-1, 2]]) for x in words])


def trim_moves(words: list[str], logits: Tensor, guidance: Guidance) -> Tensor:
    """As `move_scores`. A step onto the mark that ends a word's own clause is a pause."""
    n, marks = len(words), usual_marks(words)
    is_mark = torch.tensor([word in CLAUSE_ENDS for word in marks])
    grammar = guess_grammar(marks)
    start, end = EDGES * logsigmoid(logits[:, 1:].T) * ~is_mark
    finished = at_clause_edges(words)[1] | is_mark
    if not SENTENCE_ENDS.isdisjoint(marks) and words[-1].isalnum():
        finished[-1] = False  # the article breaks off in the middle of a sentence
    unfinished = guidance.unfinished * ~finished

    cut = torch.where(is_mark, unfinished[:, None], guidance.inside_clause * ~is_mark[:, None])
    between = end[:, None] + start - cut - jump_costs(marks, grammar)
    from_pause_to_word = is_mark[:, None] & ~is_mark  # or two clauses would be read as one
    between[(grammar.clause[:, None] != grammar.clause) & ~from_pause_to_word] += LAST_RESORT
    between.diagonal(1).zero_()  # reading on is no cut
    between -= PAUSE * is_mark
    between.masked_fill_(torch.ones(n, n, dtype=torch.bool).tril(), -math.inf)
    scores = pad(between, (FIRST, 0, FIRST, 0), value=-math.inf)
    dangling = is_mark & torch.tensor([word != "？" for word in marks])
    scores[BOS, FIRST:] = start - start_costs(grammar) + LAST_RESORT * is_mark
    scores[FIRST:, EOS] = end - unfinished + LAST_RESORT * dangling
    scores[BOS, EOS] = LAST_RESORT
    return scores


@dataclass(frozen=True, kw_only=True)
class TrimmingSummarizer(GuidedSummarizer):
    """For a model of characters that leaves a selector's logits in `model.selection`."""

    usual_log_prob: ClassVar[float] = 0.0  # this model is all but sure of the rest of a name
    selector: Selector | None = None
    guidance: Guidance = TRIMMING
    words: Vocabulary | None = field(default_factory=lambda: Vocabulary.build([]))  # only splits

    def _needs(self, words: list[str]) -> list[set[int]]:
        return trim_needs(words)

    def _scores(self, reading: Reading, row: int) -> list[Tensor]:
        words, guidance = reading.words, self.guidance
        logits = pool_words(cast(Tensor, self.model.selection)[row].cpu(), reading.owners)
        lengths = torch.tensor([sum(map(str.isalnum, word)) for word in words])
        worth = logits[:, 0].sigmoid() * (1 - guidance.fading) ** torch.arange(len(words))
        gains, prices = (guidance.selection * lengths * x for x in (worth, guidance.threshold))
        return [trim_moves(words, logits, guidance), gains, prices]

    def _choose(self, guide: GuidedStepper) -> list[list[int]]:
        ids = self.vocabulary.ids
        pauses = guide.word_at.new_tensor([ids[mark] for mark in "，。；！" if mark in ids])
        guide.word_at[torch.isin(guide.word_at, pauses)] = ids[" "]
        return super()._choose(guide)

    def _finish(
        self, chosen: list[int], words: list[str], needs: list[set[int]]
    ) -> tuple[list[int], str]:
        positions = with_governors(chosen, words, needs, MARGIN)
        return positions, join_trimmed(words, positions, added=set(positions) - set(chosen))
