"""Draw each token by chance, in place of taking the likeliest."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from lessons_lib.decoding.rules import DecodingConfig, apply_rules
from lessons_lib.decoding.search import greedy_search
from lessons_lib.decoding.steppers import Stepper
from lessons_lib.errors import InputError


@dataclass(frozen=True)
class SamplingConfig:
    temperature: float = 1.0  # below 1 favours the likely tokens, and above 1 evens them out
    top_k: int = 0  # draw from this many of the likeliest tokens; 0 is all
    top_p: float = 1.0  # draw from the fewest tokens whose probabilities add up to this
    seed: int = 0

    def __post_init__(self) -> None:
        for name, holds, wanted in [
            ("temperature", 1e-6 <= self.temperature <= 1e6, "a number from 1e-6 to 1e6"),
            ("top_k", self.top_k >= 0, "a whole number, or 0 for all tokens"),
            ("top_p", 0 <= self.top_p <= 1, "a number from 0 to 1"),
            ("seed", 0 <= self.seed < 2**63, "a whole number from 0 to 2**63 − 1"),
        ]:
            if not holds:
                raise InputError(f"{name} cannot be {getattr(self, name)}. Give {wanted}.")


def keep_top_k(logits: Tensor, k: int) -> Tensor:
    """−inf for all but the `k` highest of each row, and any that tie with the last of them."""
    lowest = logits.topk(min(k, logits.size(-1))).values[..., -1:]  # (rows, 1)
    return logits.masked_fill(logits < lowest, -math.inf)


def keep_top_p(logits: Tensor, p: float) -> Tensor:
    """−inf for the least likely tokens, as long as the rest still add up to `p`."""
    rising, order = logits.sort(dim=-1)  # (rows, vocab)
    dropped = rising.softmax(dim=-1).cumsum(dim=-1) <= 1 - p
    dropped[..., -1] = False  # the likeliest always stays
    return logits.masked_fill(dropped.scatter(-1, order, dropped), -math.inf)


def filter_logits(logits: Tensor, sampling: SamplingConfig) -> Tensor:
    """The temperature, then top-k, then top-p: each works on what the one before has left."""
    logits = logits / sampling.temperature
    if sampling.top_k:
        logits = keep_top_k(logits, sampling.top_k)
    if sampling.top_p < 1:
        logits = keep_top_p(logits, sampling.top_p)
    return logits


def draw(logits: Tensor, sampling: SamplingConfig, generator: torch.Generator) -> Tensor:
    """One id for each row of (rows, vocab). Returns (rows, 1)."""
    probabilities = filter_logits(logits.float(), sampling).softmax(dim=-1)
    return probabilities.cpu().multinomial(1, generator=generator).to(logits.device)


def sampled_search(
    stepper: Stepper, config: DecodingConfig, sampling: SamplingConfig
) -> list[list[int]]:
    """One summary's ids for each article, drawn from the tokens that the rules allow."""
    return greedy_search(_DrawingStepper(stepper, config, sampling), config)


class _DrawingStepper(Stepper):
    """Offers the search a single token at each step: the one that it has drawn."""

    def __init__(self, stepper: Stepper, config: DecodingConfig, sampling: SamplingConfig) -> None:
        self.stepper, self.source = stepper, stepper.source
        self.config, self.sampling = config, sampling

    def start(self) -> Tensor:
        self.generator = torch.Generator().manual_seed(self.sampling.seed)
        super().start()
        return self.stepper.start()

    def next_log_probs(self, written: Tensor) -> Tensor:
        log_probs = apply_rules(self.stepper.next_log_probs(written), written, self.config)
        drawn = draw(log_probs, self.sampling, self.generator)
        return torch.full_like(log_probs, -math.inf).scatter(1, drawn, 0.0)

    def reorder(self, parents: Tensor) -> None:
        super().reorder(parents)
        self.stepper.reorder(parents)
