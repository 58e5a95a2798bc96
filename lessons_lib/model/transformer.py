"""The whole model: source ids and the summary so far in, the next token's probabilities out.

Every sublayer is pre-norm: x + dropout(sublayer(norm(x))).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from lessons_lib.model.attention import Cache, MultiHeadAttention, causal_mask, padding_mask

AttentionFactory = Callable[[int, int], nn.Module]  # (d_model, n_heads) -> module


@dataclass(frozen=True)
class ModelConfig:
    d_model: int = 128  # the width of every token's vector
    n_heads: int = 4
    n_layers: int = 2  # in the encoder, and as many again in the decoder
    d_ff: int = 256  # the width inside a feed-forward network
    dropout: float = 0.1


def sinusoidal_positions(length: int, d_model: int) -> Tensor:
    """One row a position: sines in the even columns, cosines in the odd, ever slower."""
    speeds = 10000 ** (-torch.arange(0, d_model, 2) / d_model)
    angles = torch.arange(length)[:, None] * speeds
    table = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
    return table[:, :d_model]  # (length, d_model)


class Embedding(nn.Module):
    """Ids, (batch, length), to vectors that say both which token it is and where it stands."""

    def __init__(self, vocab_size: int, d_model: int, dropout: float) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocab_size, d_model)
        # Times √d_model this is about as large as the positions. torch's default drowns them.
        nn.init.normal_(self.tokens.weight, std=d_model**-0.5)
        self.dropout = nn.Dropout(dropout)

    def forward(self, ids: Tensor) -> Tensor:
        d_model = self.tokens.embedding_dim
        vectors = self.tokens(ids) * math.sqrt(d_model)  # (batch, length, d_model)
        positions = sinusoidal_positions(ids.size(1), d_model)  # (length, d_model)
        return self.dropout(vectors + positions.to(vectors))  # (batch, length, d_model)


def feed_forward(d_model: int, d_ff: int) -> nn.Module:
    """A small network that works on each position alone."""
    return nn.Sequential(nn.Linear(d_model, d_ff), nn.ReLU(), nn.Linear(d_ff, d_model))


class EncoderLayer(nn.Module):
    def __init__(self, config: ModelConfig, attention: AttentionFactory = MultiHeadAttention):
        super().__init__()
        self.self_norm = nn.LayerNorm(config.d_model)
        self.self_attention = attention(config.d_model, config.n_heads)
        self.feed_norm = nn.LayerNorm(config.d_model)
        self.feed_forward = feed_forward(config.d_model, config.d_ff)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, source_mask: Tensor) -> Tensor:
        normed = self.self_norm(x)
        x = x + self.dropout(self.self_attention(normed, normed, normed, source_mask))
        x = x + self.dropout(self.feed_forward(self.feed_norm(x)))
        return x  # (batch, source, d_model)


class DecoderLayer(nn.Module):
    def __init__(self, config: ModelConfig, attention: AttentionFactory = MultiHeadAttention):
        super().__init__()
        self.self_norm = nn.LayerNorm(config.d_model)
        self.self_attention = attention(config.d_model, config.n_heads)
        self.cross_norm = nn.LayerNorm(config.d_model)
        self.cross_attention = attention(config.d_model, config.n_heads)
        self.feed_norm = nn.LayerNorm(config.d_model)
        self.feed_forward = feed_forward(config.d_model, config.d_ff)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, x: Tensor, memory: Tensor, target_mask: Tensor, source_mask: Tensor, **cache: Cache
    ) -> Tensor:
        """`memory` is the encoder's output. `**cache` hands on a cache, if there is one."""
        normed = self.self_norm(x)
        x = x + self.dropout(self.self_attention(normed, normed, normed, target_mask, **cache))
        normed = self.cross_norm(x)
        x = x + self.dropout(self.cross_attention(normed, memory, memory, source_mask, **cache))
        x = x + self.dropout(self.feed_forward(self.feed_norm(x)))
        return x  # (batch, target, d_model)


class Stack(nn.Module):
    """Layers one after another, and a last norm. Each layer gets the same `context`."""

    def __init__(self, layers: list[nn.Module], d_model: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.norm = nn.LayerNorm(d_model)

    def forward(self, x: Tensor, *context: Tensor, **cache: Cache) -> Tensor:
        for layer in self.layers:
            x = layer(x, *context, **cache)
        return self.norm(x)


class Transformer(nn.Module):
    """An encoder and a decoder. One table of token vectors serves both, and the output too."""

    def __init__(
        self,
        vocab_size: int,
        config: ModelConfig,
        *,
        attention: AttentionFactory = MultiHeadAttention,
        encoder_layer: Callable[..., nn.Module] = EncoderLayer,
        decoder_layer: Callable[..., nn.Module] = DecoderLayer,
        target_mask: Callable[[int], Tensor] = causal_mask,
    ) -> None:
        super().__init__()
        self.vocab_size, self.config, self.target_mask = vocab_size, config, target_mask
        depth = range(config.n_layers)
        self.embedding = Embedding(vocab_size, config.d_model, config.dropout)
        self.encoder = Stack([encoder_layer(config, attention) for _ in depth], config.d_model)
        self.decoder = Stack([decoder_layer(config, attention) for _ in depth], config.d_model)

    def forward(
        self,
        source: Tensor,
        written: Tensor,
        cache: Cache | None = None,
        only: Tensor | None = None,
    ) -> Tensor:
        """For each position of `written`, the log-probability of every token coming next.

        Two arguments ask for fewer positions, and so save work. With `cache`, it is the last.
        With `only`, boolean and (batch, target), it is those marked True, as (positions, vocab).
        """
        memory = cache["memory"] if cache else self.encode(source)  # (batch, source, d_model)
        states = self.decode(written, memory, source, cache)  # (batch, target, d_model)
        return self.predict(states if only is None else states[only])  # (batch, target, vocab)

    def encode(self, source: Tensor) -> Tensor:
        x = self.embedding(source)  # (batch, source, d_model)
        source_mask = padding_mask(source)  # (batch, 1, 1, source)
        return self.encoder(x, source_mask)

    def decode(
        self, written: Tensor, memory: Tensor, source: Tensor, cache: Cache | None = None
    ) -> Tensor:
        x = self.embedding(written)  # (batch, target, d_model)
        # Padding stands after the real tokens, so a causal mask already hides it from them.
        target_mask = self.target_mask(written.size(1)).to(x.device)  # (target, target)
        if cache is None:
            return self.decoder(x, memory, target_mask, padding_mask(source))
        # The layers get only what is new: the last position and, at the first call, the memory.
        new = memory[:, :0] if cache else memory
        cache["memory"] = memory
        return self.decoder(x[:, -1:], new, target_mask[-1:], padding_mask(source), cache=cache)

    def predict(self, states: Tensor) -> Tensor:
        logits = states @ self.embedding.tokens.weight.T
        return logits.log_softmax(dim=-1, dtype=states.dtype)
