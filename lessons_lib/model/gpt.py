"""A decoder-only model, laid out as Llama and Qwen are: ids in, the next token's logits out.

It has one stack and one kind of attention. To write a headline, it reads the article and the
headline as one sequence, and the mask decides who sees what.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, scaled_dot_product_attention, silu

from lessons_lib.errors import InputError
from lessons_lib.model.attention import Cache, merge_heads, remember, split_heads
from lessons_lib.model.transformer import ModelConfig
from lessons_lib.text import PAD

Rotate = Callable[[Tensor, Tensor], Tensor]  # (x, angles) -> x
Attend = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]  # (q, k, v, mask) -> output
NormFactory = Callable[[int, float], nn.Module]  # (size, eps) -> module


@dataclass(frozen=True)
class GPTConfig(ModelConfig):
    n_kv_heads: int = 0  # the heads of keys and values; 0 is one for each head of queries
    d_head: int = 0  # the width of a head; 0 is d_model / n_heads
    window: int = 0  # a query sees this many positions, its own among them; 0 is all
    prefix: bool = False  # whether the article's tokens see the rest of the article too
    tied: bool = True  # whether the table of token vectors also makes the logits
    qkv_bias: bool = False  # as in Qwen2
    qk_norm: bool = False  # as in Qwen3
    rotary_base: float = 10_000.0
    norm_eps: float = 1e-5

    def __post_init__(self) -> None:
        if self.n_heads < 1 or (not self.d_head and self.d_model % self.n_heads):
            raise InputError(
                f"d_model={self.d_model} must be a multiple of n_heads={self.n_heads}."
            )
        if self.n_heads % self.kv_heads:
            raise InputError(
                f"n_heads={self.n_heads} must be a multiple of n_kv_heads={self.n_kv_heads}."
            )
        if self.d_k % 2:
            raise InputError(
                f"A head is {self.d_k} wide, and rotation needs pairs. Make d_model / n_heads "
                "even, or set an even d_head."
            )

    @property
    def kv_heads(self) -> int:
        return self.n_kv_heads or self.n_heads

    @property
    def d_k(self) -> int:
        return self.d_head or self.d_model // self.n_heads


def count_positions(real: Tensor) -> Tensor:
    """0, 1, 2, ... along each row's real tokens. Padding takes up no position."""
    return (real.cumsum(dim=1) - 1).clamp(min=0)  # (batch, length)


def decoder_mask(real: Tensor, *, n_prefix: int = 0, window: int = 0, first: int = 0) -> Tensor:
    """Who may see whom, for the queries from column `first` on. Takes (batch, length).

    A token sees the real ones before it, and all that are real in the first `n_prefix` columns.
    """
    keys = torch.arange(real.size(1), device=real.device)  # (keys)
    queries = keys[first:, None]  # (queries, 1)
    allowed = ((keys <= queries) | (keys < n_prefix)) & real[:, None, :]  # (batch, queries, keys)
    if window:
        positions = count_positions(real)
        here, there = positions[:, first:, None], positions[:, None, :]
        allowed &= (here - window < there) & (there < here + window)
    allowed |= keys == queries  # padding sees itself, since a softmax over nothing is NaN
    return allowed[:, None]  # (batch, 1, queries, keys)


def rotary_angles(positions: Tensor, d_k: int, base: float = 10_000.0) -> Tensor:
    """How far each pair of a head's numbers turns at each position: the first pair fastest."""
    speeds = 1 / base ** (torch.arange(0, d_k, 2, device=positions.device) / d_k)  # (d_k / 2)
    return positions[..., None] * speeds  # (..., length, d_k / 2)


def rotate(x: Tensor, angles: Tensor) -> Tensor:
    """Turn each pair by its angle. Number i of the first half pairs with number i of the second."""
    a, b = x.chunk(2, dim=-1)  # (batch, heads, length, d_k / 2) each
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([a * cos - b * sin, a * sin + b * cos], dim=-1).type_as(x)


def grouped_attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    """With 4 heads of queries and 2 of keys and values, the queries use those heads as 0 0 1 1."""
    return scaled_dot_product_attention(query, key, value, mask, enable_gqa=True)


class RMSNorm(nn.Module):
    """Scale each vector to a root mean square of 1. Unlike LayerNorm, it shifts nothing."""

    def __init__(self, size: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.ones(size)), eps

    def forward(self, x: Tensor) -> Tensor:
        mean_square = x.float().square().mean(dim=-1, keepdim=True)  # 16 bits are too few for it
        return (x * (mean_square + self.eps).rsqrt() * self.weight).type_as(x)


class SwiGLU(nn.Module):
    """A feed-forward network in which one projection decides how much of another gets through."""

    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__()
        self.gate = nn.Linear(d_model, d_ff, bias=False)
        self.up = nn.Linear(d_model, d_ff, bias=False)
        self.down = nn.Linear(d_ff, d_model, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(silu(self.gate(x)) * self.up(x))  # (batch, length, d_model)


class TokenEmbedding(nn.Module):
    """Says only which token it is. Where it stands is left to the rotation."""

    def __init__(self, vocab_size: int, d_model: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocab_size, d_model)
        nn.init.normal_(self.tokens.weight, std=d_model**-0.5)

    def forward(self, ids: Tensor, positions: Tensor) -> Tensor:
        return self.tokens(ids)  # (batch, length, d_model)


class SelfAttention(nn.Module):
    def __init__(
        self, config: GPTConfig, rotate: Rotate = rotate, attend: Attend = grouped_attention
    ) -> None:
        super().__init__()
        self.n_heads, self.n_kv_heads = config.n_heads, config.kv_heads
        self.rotate, self.attend = rotate, attend
        d_model, d_k, bias = config.d_model, config.d_k, config.qkv_bias
        self.to_query = nn.Linear(d_model, self.n_heads * d_k, bias)
        self.to_key = nn.Linear(d_model, self.n_kv_heads * d_k, bias)
        self.to_value = nn.Linear(d_model, self.n_kv_heads * d_k, bias)
        self.to_output = nn.Linear(self.n_heads * d_k, d_model, bias=False)
        self.query_norm = RMSNorm(d_k, config.norm_eps) if config.qk_norm else nn.Identity()
        self.key_norm = RMSNorm(d_k, config.norm_eps) if config.qk_norm else nn.Identity()

    def forward(
        self, x: Tensor, angles: Tensor, mask: Tensor, cache: Cache | None = None
    ) -> Tensor:
        q = split_heads(self.to_query(x), self.n_heads)  # (batch, heads, queries, d_k)
        k = split_heads(self.to_key(x), self.n_kv_heads)  # (batch, kv_heads, queries, d_k)
        v = split_heads(self.to_value(x), self.n_kv_heads)  # (batch, kv_heads, queries, d_k)
        q, k = self.rotate(self.query_norm(q), angles), self.rotate(self.key_norm(k), angles)
        if cache is not None:  # add the earlier keys and values, as far back as the mask goes
            k = cache[self, "k"] = remember(cache, (self, "k"), k)[:, :, -mask.size(-1) :]
            v = cache[self, "v"] = remember(cache, (self, "v"), v)[:, :, -mask.size(-1) :]
        mixed = self.attend(q, k, v, mask)  # (batch, heads, queries, d_k)
        return self.to_output(merge_heads(mixed))  # (batch, queries, d_model)


class Block(nn.Module):
    def __init__(
        self, config: GPTConfig, attention: nn.Module, feed_forward: nn.Module, norm: NormFactory
    ) -> None:
        super().__init__()
        self.self_norm = norm(config.d_model, config.norm_eps)
        self.self_attention = attention
        self.feed_norm = norm(config.d_model, config.norm_eps)
        self.feed_forward = feed_forward
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, x: Tensor, angles: Tensor, mask: Tensor, cache: Cache | None = None
    ) -> Tensor:
        x = x + self.dropout(self.self_attention(self.self_norm(x), angles, mask, cache))
        x = x + self.dropout(self.feed_forward(self.feed_norm(x)))
        return x  # (batch, length, d_model)


class GPT(nn.Module):
    def __init__(
        self,
        vocab_size: int,
        config: GPTConfig,
        *,
        embedding: Callable[[int, int], TokenEmbedding] = TokenEmbedding,
        rotate: Rotate = rotate,
        attend: Attend = grouped_attention,
        norm: NormFactory = RMSNorm,
        feed_forward: Callable[[int, int], nn.Module] = SwiGLU,
        block: Callable[..., nn.Module] = Block,
    ) -> None:
        super().__init__()
        self.vocab_size, self.config, d_model = vocab_size, config, config.d_model
        self.embedding = embedding(vocab_size, d_model)
        self.layers = nn.ModuleList()
        for _ in range(config.n_layers):
            attention = SelfAttention(config, rotate, attend)
            self.layers.append(block(config, attention, feed_forward(d_model, config.d_ff), norm))
        self.norm = norm(d_model, config.norm_eps)
        self.to_logits = None if config.tied else nn.Linear(d_model, vocab_size, bias=False)

    def forward(
        self,
        source: Tensor,
        written: Tensor | None = None,
        cache: Cache | None = None,
        only: Tensor | None = None,
        real: Tensor | None = None,
    ) -> Tensor:
        """The logits of the next token, at each position of `written`, or else of `source`.

        `real` is False where `source` is padding. Without it, an article's <pad> is padding, and
        ids alone have none: in a published vocabulary, the id of our <pad> is some other token.
        `cache` and `only` ask for fewer positions, as they do of the Transformer.
        """
        if written is None:
            real = torch.ones_like(source, dtype=torch.bool) if real is None else real
            states = self.read(source, real, cache=cache)  # (batch, length, d_model)
        else:
            ids = torch.cat([source, written], dim=1)  # article <eos> <pad> <bos> headline
            real = source != PAD if real is None else real
            real = torch.cat([real, real.new_ones(written.shape)], dim=1)
            n_prefix = source.size(1) if self.config.prefix else 0
            states = self.read(ids, real, n_prefix, cache)[:, -written.size(1) :]
        if cache is not None:
            states = states[:, -1:]
        return self.predict(states if only is None else states[only])  # (batch, target, vocab)

    def read(
        self, ids: Tensor, real: Tensor, n_prefix: int = 0, cache: Cache | None = None
    ) -> Tensor:
        first = ids.size(1) - 1 if cache else 0  # a cache holds all but the last position
        positions = count_positions(real)[:, first:]  # (batch, queries)
        angles = rotary_angles(positions[:, None], self.config.d_k, self.config.rotary_base)
        mask = decoder_mask(real, n_prefix=n_prefix, window=self.config.window, first=first)
        if cache:  # the keys that have left every row's window are dropped
            mask = mask[..., int(mask.nonzero()[:, -1].min()) :]
        x = self.embedding(ids[:, first:], positions)  # (batch, queries, d_model)
        for layer in self.layers:
            x = layer(x, angles, mask, cache)
        return self.norm(x)

    def predict(self, states: Tensor) -> Tensor:
        if self.to_logits is None:
            return linear(states, self.embedding.tokens.weight)
        return self.to_logits(states)
