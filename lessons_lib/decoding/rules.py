"""The settings of decoding, and the tokens that they forbid at each step."""

import math
from dataclasses import dataclass

from torch import Tensor

from lessons_lib.errors import InputError
from lessons_lib.text import BOS, EOS, PAD, UNK


@dataclass(frozen=True)
class DecodingConfig:
    beam_size: int = 1  # 1 is greedy
    length_penalty: float = 1.0  # beams are ranked by log-probability / length ** this
    min_length: int = 1  # in tokens, without <bos> and <eos>
    max_length: int = 40
    no_repeat: int = 0  # no run of this many tokens may be written twice; 0 allows any

    def __post_init__(self) -> None:
        if self.beam_size < 1 or self.no_repeat < 0 or not 0 <= self.min_length <= self.max_length:
            raise InputError(
                f"{self} needs beam_size ≥ 1, no_repeat ≥ 0 and 0 ≤ min_length ≤ max_length."
            )


def block_repeats(log_probs: Tensor, written: Tensor, n: int) -> Tensor:
    """Forbid each token that would complete a run of `n` tokens that is already written."""
    length = written.size(1)
    if length < n:
        return log_probs
    runs = written.unfold(1, n, 1)  # (batch, runs, n)
    just_written = written[:, None, length - (n - 1) :]  # the last n − 1 tokens
    row, run = (runs[:, :, :-1] == just_written).all(dim=-1).nonzero(as_tuple=True)
    return log_probs.index_put((row, runs[row, run, -1]), log_probs.new_tensor(-math.inf))


def apply_rules(log_probs: Tensor, written: Tensor, config: DecodingConfig) -> Tensor:
    """`log_probs` (batch, vocab), with −inf for each token that may not follow `written`."""
    length = written.size(1) - 1  # <bos> does not count
    allowed = log_probs.clone()
    allowed[:, [PAD, BOS, UNK]] = -math.inf
    if config.no_repeat:
        allowed = block_repeats(allowed, written, config.no_repeat)
    if length >= config.max_length:
        allowed[:] = -math.inf
    allowed[:, EOS] = log_probs[:, EOS]
    if length < config.min_length:
        can_go_on = allowed[:, UNK + 1 :].amax(dim=-1) > -math.inf  # (batch)
        allowed[can_go_on, EOS] = -math.inf
    return allowed
