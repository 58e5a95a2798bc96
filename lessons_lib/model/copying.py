"""A pointer-generator (See, Liu and Manning, 2017): write a word, or copy one from the source.

P(word) = gate × P_vocabulary(word) + (1 − gate) × the pointer's weight on that word's positions.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from lessons_lib.model.attention import Cache, masked_softmax
from lessons_lib.model.transformer import ModelConfig, Transformer
from lessons_lib.text import PAD, UNK


def span_clues(source: Tensor, written: Tensor) -> Tensor:
    """Four yes-or-no facts about each source position, at each step of writing.

    Headlines copy runs of words. These facts let the pointer carry on where it left off, even
    through unknown words, which all have the same vector.
    """
    same = written[:, :, None] == source[:, None, :]  # (batch, target, source)

    def back(positions: int, steps: int = 0) -> Tensor:
        """Is the word `positions` before this one the word written `steps` before the last?"""
        return pad(same, (positions, 0, steps, 0))[:, : same.size(1), : same.size(2)]

    follows = back(1)
    follows_closely = back(2) | back(3)
    follows_two = follows & back(2, steps=1)
    already_written = same.cumsum(dim=1) > 0
    # Each clue stays in one piece in memory, which makes the sum over the four faster.
    return torch.stack([follows, follows_closely, follows_two, already_written]).movedim(0, -1)


class Pointer(nn.Module):
    """One more attention head, whose weights say which source position to copy."""

    def __init__(self, d_model: int) -> None:
        super().__init__()
        self.to_query = nn.Linear(d_model, d_model)
        self.to_trust = nn.Linear(d_model, 4)  # how much each span clue counts at this step
        self.to_gate = nn.Linear(2 * d_model, 1)
        with torch.no_grad():
            self.to_trust.bias.copy_(torch.tensor([2.0, 1.0, 1.0, -1.0]))

    def forward(
        self, states: Tensor, memory: Tensor, source: Tensor, written: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The pointer's weights, and the gate: the chance of writing rather than copying.

        `states` are the decoder's, for all of `written` or for its last positions only.
        """
        query = self.to_query(states)  # (batch, target, d_model)
        scores = query @ memory.transpose(1, 2) / math.sqrt(query.size(-1))
        clues = span_clues(source, written)[:, -states.size(1) :]  # (batch, target, source, 4)
        trust = self.to_trust(states).to(states.dtype)  # (batch, target, 4)
        scores = scores + (clues * trust[:, :, None, :]).sum(dim=-1)  # (batch, target, source)
        weights = masked_softmax(scores, (source != PAD)[:, None, :])  # (batch, target, source)
        seen = weights @ memory  # (batch, target, d_model)
        gate = self.to_gate(torch.cat([states, seen], dim=-1))  # (batch, target, 1)
        return weights, gate.to(states.dtype).sigmoid()  # 16 bits would round 0.999 to 1


def mix(generated: Tensor, weights: Tensor, gate: Tensor, source: Tensor) -> Tensor:
    """The probability of every id. The vocabulary's are followed by one spare id a position."""
    probabilities = pad(gate * generated, (0, source.size(1)))
    ids = source[:, None, :].expand_as(weights)  # (batch, target, source)
    return probabilities.scatter_add(-1, ids, (1 - gate) * weights)


class CopyingTransformer(Transformer):
    """The Transformer with a pointer on top. It reads and scores spare ids too."""

    def __init__(self, vocab_size: int, config: ModelConfig, **parts: Any) -> None:
        super().__init__(vocab_size, config, **parts)
        self.pointer = Pointer(config.d_model)

    def forward(
        self,
        source: Tensor,
        written: Tensor,
        cache: Cache | None = None,
        only: Tensor | None = None,
    ) -> Tensor:
        memory = cache["memory"] if cache else self.encode(self.known(source))
        states = self.decode(self.known(written), memory, source, cache)
        weights, gate = self.pointer(states, memory, source, written)
        if only is not None:  # each chosen position becomes a row of its own
            states, weights, gate = (x[only][:, None] for x in (states, weights, gate))
            source = source[only.nonzero()[:, 0]]
        probabilities = mix(self.predict(states).exp(), weights, gate, source)
        log_probs = (probabilities + 1e-20).log()  # one infinite loss would ruin every weight
        return log_probs if only is None else log_probs[:, 0]

    def known(self, ids: Tensor) -> Tensor:
        """A spare id has no vector of its own."""
        return ids.masked_fill(ids >= self.vocab_size, UNK)
