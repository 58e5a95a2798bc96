"""The library's code in the form that an exercise asks for.

One that is made of other pieces takes them as its first arguments, so they can be the student's.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from lessons_lib.decoding import DecodingConfig, Stepper, beam_search, greedy_search
from lessons_lib.model import ModelConfig, Stack
from lessons_lib.text import EOS, PAD, Tokenizer, Vocabulary

Part = Callable[..., Any]


class _TokenLists(Tokenizer):
    """For texts that arrive as lists of tokens, and leave as such."""

    def join(self, tokens: Iterable[str]) -> Any:
        return list(tokens)


def vocabulary(token_lists: Iterable[list[str]], max_size: int) -> Vocabulary:
    return Vocabulary.from_counts(Counter(chain(*token_lists)), _TokenLists(), max_size=max_size)


class Attention(nn.Module):
    def __init__(self, split: Part, merge: Part, softmax: Part, d_model: int, n_heads: int) -> None:
        super().__init__()
        self.split, self.merge, self.softmax, self.n_heads = split, merge, softmax, n_heads
        self.to_query, self.to_key, self.to_value, self.to_output = (
            nn.Linear(d_model, d_model) for _ in range(4)
        )

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        projected = self.to_query(query), self.to_key(key), self.to_value(value)
        q, k, v = (self.split(x, self.n_heads) for x in projected)
        scores = q @ k.mT / math.sqrt(q.size(-1))  # (batch, heads, queries, keys)
        weights = scores.softmax(dim=-1) if mask is None else self.softmax(scores, mask.bool())
        return self.to_output(self.merge(weights @ v))  # (batch, queries, d_model)


def _output_only(module: nn.Module) -> nn.Module:
    """The checks accept a module that returns its weights too. Drop them."""
    module.register_forward_hook(lambda _, __, got: got[0] if isinstance(got, tuple) else got)
    return module


def layer(kind: Part, attention: Part, d_model: int, n_heads: int, d_ff: int) -> nn.Module:
    config = ModelConfig(d_model=d_model, n_heads=n_heads, d_ff=d_ff, dropout=0.0)
    return kind(config, lambda *sizes: _output_only(attention(*sizes)))


class Model(nn.Module):
    def __init__(
        self,
        positions: Part,
        causal_mask: Part,
        padding_mask: Part,
        encoder_layer: Part,
        decoder_layer: Part,
        vocab_size: int = 50,
        d_model: int = 64,
        n_heads: int = 4,
        d_ff: int = 128,
        n_layers: int = 2,
    ) -> None:
        super().__init__()
        self.positions, self.causal_mask, self.padding_mask = positions, causal_mask, padding_mask
        self.tokens = nn.Embedding(vocab_size, d_model)
        self.encoder, self.decoder = (
            Stack([_output_only(kind(d_model, n_heads, d_ff)) for _ in range(n_layers)], d_model)
            for kind in (encoder_layer, decoder_layer)
        )
        self.to_logits = nn.Linear(d_model, vocab_size)

    def forward(self, source: Tensor, written: Tensor) -> Tensor:
        # The checks also accept masks of 1 and 0, and a padding mask with a row for each query.
        source_mask = torch.as_tensor(self.padding_mask(source)).bool()[..., :1, :]
        target_mask = torch.as_tensor(self.causal_mask(written.size(1))).bool()
        memory = self.encoder(self._embed(source), source_mask)
        return self.to_logits(self.decoder(self._embed(written), memory, target_mask, source_mask))

    def _embed(self, ids: Tensor) -> Tensor:
        x = self.tokens(ids)  # (batch, length, d_model)
        return x + torch.as_tensor(self.positions(*x.shape[1:])).reshape(x.shape[1:]).to(x)


def loss(logits: Tensor, labels: Tensor) -> Tensor:
    return cross_entropy(logits.flatten(0, 1), labels.flatten(), ignore_index=PAD)


def step(
    shift: Part,
    loss: Part,
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    source: Tensor,
    target: Tensor,
) -> float:
    written, labels = shift(target)
    cost = loss(model(source, written), labels)
    optimizer.zero_grad()
    cost.backward()
    optimizer.step()
    return cost.item()


class _OneArticle(Stepper):
    """Lets the library's searches ask a `next_log_probs(prefix)`."""

    def __init__(self, ask: Part) -> None:
        self.ask, self.source = ask, torch.tensor([[EOS]])

    def next_log_probs(self, written: Tensor) -> Tensor:
        return torch.stack([self.ask(prefix) for prefix in written.tolist()])


def greedy(next_log_probs: Part, max_length: int) -> list[int]:
    config = DecodingConfig(min_length=0, max_length=max_length)
    return greedy_search(_OneArticle(next_log_probs), config)[0]


def beam(next_log_probs: Part, beam_size: int, max_length: int) -> list[int]:
    config = DecodingConfig(beam_size=beam_size, min_length=0, max_length=max_length)
    return beam_search(_OneArticle(next_log_probs), config)[0]
