"""Greedy and beam search. Each gives one summary's ids for each article, without <bos> and <eos>.

An article leaves the batch once its summary has ended, so no step is spent on it after that.
"""

import math

import torch
from torch import Tensor

from lessons_lib.decoding.rules import DecodingConfig, apply_rules
from lessons_lib.decoding.steppers import Stepper
from lessons_lib.text import EOS, PAD


@torch.no_grad()
def greedy_search(stepper: Stepper, config: DecodingConfig) -> list[list[int]]:
    """Always write the likeliest next token."""
    written = stepper.start()  # (rows, 1)
    summaries: dict[int, list[int]] = {}
    while len(written):  # the rules force <eos> at max_length
        log_probs = apply_rules(stepper.next_log_probs(written), written, config)
        written = torch.cat([written, log_probs.argmax(dim=-1, keepdim=True)], dim=1)
        ended = written[:, -1] == EOS
        if ended.any():
            summaries |= _by_article(stepper.articles[ended], written[ended])
            stepper.reorder((~ended).nonzero()[:, 0])
            written = written[~ended]
    return [summaries[article] for article in sorted(summaries)]


@torch.no_grad()
def beam_search(stepper: Stepper, config: DecodingConfig) -> list[list[int]]:
    """Keep the few likeliest beginnings, and choose among them at the end."""
    written = stepper.start()  # later, each article has `beam_size` rows, one after another
    scores = torch.zeros(len(written), 1, device=written.device)  # (batch, beams)
    ended = torch.zeros_like(written[:, 0], dtype=torch.bool)  # (rows)
    summaries: dict[int, list[int]] = {}
    while len(written):
        log_probs = apply_rules(stepper.next_log_probs(written), written, config)
        done = ended.nonzero()[:, 0]
        log_probs[done] = -math.inf
        log_probs[done, PAD] = 0.0  # an ended beam keeps its score, and grows only by padding
        (batch, beams), vocab = scores.shape, log_probs.size(-1)
        totals = scores[:, :, None] + log_probs.view(batch, beams, vocab)
        scores, chosen = totals.flatten(1).topk(min(config.beam_size, beams * vocab))
        first_row = beams * torch.arange(batch, device=written.device)[:, None]
        parents, tokens = first_row + chosen // vocab, chosen % vocab  # (batch, beams) each
        written = torch.cat([written[parents], tokens[:, :, None]], dim=2)  # (batch, beams, target)
        ended = ended[parents] | (tokens == EOS) | scores.isinf()

        over = ended.all(dim=1)  # (batch)
        if over.any():
            lengths = (written[:, :, 1:] != PAD).sum(dim=2)  # <eos> counts
            best = (scores / lengths**config.length_penalty).argmax(dim=1)[over]
            summaries |= _by_article(stepper.articles[parents[over, 0]], written[over, best])
            scores, written, ended, parents = (x[~over] for x in (scores, written, ended, parents))
        written, ended = written.flatten(0, 1), ended.flatten()
        stepper.reorder(parents.flatten())
    return [summaries[article] for article in sorted(summaries)]


def _by_article(articles: Tensor, written: Tensor) -> dict[int, list[int]]:
    """Each row's ids between <bos> and its first <eos>."""
    rows = zip(articles.tolist(), written.tolist(), strict=True)
    return {article: ids[1 : ids.index(EOS)] for article, ids in rows}
