"""What `beam_search` did at each step, as seen from the stepper that it drives."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from torch import Tensor

from lessons_lib.decoding import Stepper, Summarizer, apply_rules
from lessons_lib.text import EOS, PAD
from lessons_lib.text.pairs import leading_tokens, to_tokens


@dataclass(frozen=True)
class Candidate:
    ids: tuple[int, ...]  # without <bos>
    tokens: tuple[str, ...]
    score: float  # the sum of the tokens' log-probabilities
    fate: Literal["kept", "ended", "dropped"]


def trace_beams(summarizer: Summarizer, article: str) -> tuple[list[list[Candidate]], str]:
    """For each step, its beams and then the best candidates that it dropped; and the summary."""
    asked: list[tuple[Tensor, Tensor]] = []  # written (beams, step), and log_probs (beams, vocab)

    class RecordingStepper(Stepper):
        def next_log_probs(self, written: Tensor) -> Tensor:
            log_probs = super().next_log_probs(written)
            asked.append((written, apply_rules(log_probs, written, summarizer.decoding)))
            return log_probs

    (summary,) = replace(summarizer, stepper=RecordingStepper).summarize([article])
    source = leading_tokens(article, summarizer.vocabulary, summarizer.max_source_length)
    steps, width = [], summarizer.decoding.beam_size
    scores: dict[tuple[int, ...], float] = {(): 0.0}  # of the beams that are being continued
    for step, (written, log_probs) in enumerate(asked):
        offers = _offers(_unpadded(written), log_probs, scores, width)
        ranked = sorted(offers, key=lambda ids: -offers[ids])
        # The search shows what it kept at its next step. After its last, that is the best offers.
        kept = _unpadded(asked[step + 1][0]) if step + 1 < len(asked) else ranked[:width]
        scores = {ids: offers[ids] for ids in kept if ids in offers}
        dropped = [ids for ids in ranked if ids not in scores][:width]
        steps.append(
            [
                Candidate(
                    ids,
                    tuple(to_tokens(ids, summarizer.vocabulary, source)),
                    offers[ids],
                    "dropped" if ids in dropped else "ended" if EOS in ids else "kept",
                )
                for ids in [*scores, *dropped]
            ]
        )
    return steps, summary


def _unpadded(written: Tensor) -> list[tuple[int, ...]]:
    return [tuple(index for index in row[1:] if index != PAD) for row in written.tolist()]


def _offers(
    beams: list[tuple[int, ...]],
    log_probs: Tensor,
    scores: dict[tuple[int, ...], float],
    width: int,
) -> dict[tuple[int, ...], float]:
    """The score of each beam's likeliest continuations. An ended beam offers only itself."""
    offers = {}
    for ids, score in scores.items():
        if EOS in ids:
            offers[ids] = score
            continue
        best = log_probs[beams.index(ids)].topk(min(2 * width, log_probs.size(1)))
        for log_prob, token in zip(best.values.tolist(), best.indices.tolist(), strict=True):
            if log_prob > -math.inf:
                offers[(*ids, token)] = score + log_prob
    return offers
