"""A beam search whose scores include a hope of what is still to gain, as in A*.

Ending a headline gives that hope up. In `beam_search`, hopeful beams would crowd out the best
headline, so here an ended one is set aside, and wins once no beam hopes for more.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from lessons_lib.decoding import DecodingConfig, Stepper
from lessons_lib.decoding.rules import apply_rules
from lessons_lib.guided.search import FIRST
from lessons_lib.text import BOS, EOS


def foresight(hopes: Tensor) -> Tensor:
    """For each move, the change in what the words that still lie ahead may gain.

    These sum to the same for every headline. Without them, the beams would all leap to the best
    words, and could not come back for the subject.
    """
    ahead = pad(hopes.sum() - hopes.cumsum(dim=0), (FIRST, 0))  # (ids); nothing after <eos>
    ahead[BOS] = hopes.sum()
    return ahead - ahead[:, None]


@torch.no_grad()
def hopeful_search(stepper: Stepper, config: DecodingConfig) -> list[list[int]]:
    """Each article's ids, or none if no headline of an allowed length can end."""
    written = stepper.start()
    scores = torch.zeros(len(written), 1, device=written.device)  # (batch, beams)
    best = torch.full_like(scores[:, 0], -math.inf)  # of the ended headlines
    summaries: list[list[int]] = [[] for _ in written]
    while len(written):
        log_probs = apply_rules(stepper.next_log_probs(written), written, config)
        (batch, beams), size = scores.shape, log_probs.size(-1)
        totals = scores[:, :, None] + log_probs.view(batch, beams, size)
        first_row = beams * torch.arange(batch, device=written.device)
        penalty = written.size(1) ** config.length_penalty
        ended, beam = (totals[:, :, EOS] / penalty).max(dim=1)
        for row in (first_row + beam)[ended > best].tolist():
            summaries[stepper.articles[row]] = written[row, 1:].tolist()
        best, totals[:, :, EOS] = best.maximum(ended), -math.inf

        scores, chosen = totals.flatten(1).topk(min(config.beam_size, beams * size))
        going = scores[:, 0] / penalty > best  # (batch)
        parents = (first_row[:, None] + chosen // size)[going].flatten()
        written = torch.cat([written[parents], (chosen % size)[going].view(-1, 1)], dim=1)
        scores, best = scores[going], best[going]
        stepper.reorder(parents)
    return summaries
