"""BERT (Devlin et al., 2019): lesson 05's encoder, with a head that names a hidden token.

Three things differ from that encoder. Positions are learned, each norm comes after its addition,
and the feed-forward network uses GELU.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from lessons_lib.errors import InputError
from lessons_lib.model import Cache, ModelConfig, padding_mask
from lessons_lib.model.transformer import AttentionFactory
from lessons_lib.pretrained.sharing import SharingAttention


@dataclass(frozen=True)
class BertConfig(ModelConfig):
    n_positions: int = 512
    norm_eps: float = 1e-12


class BertEmbedding(nn.Module):
    """Adds three learned vectors: which token it is, where it stands, and in which of two texts."""

    def __init__(self, vocab_size: int, config: BertConfig) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocab_size, config.d_model)
        self.positions = nn.Embedding(config.n_positions, config.d_model)
        self.segments = nn.Embedding(2, config.d_model)
        self.norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, ids: Tensor, positions: Tensor, segments: Tensor) -> Tensor:
        x = self.tokens(ids) + self.positions(positions) + self.segments(segments)
        return self.dropout(self.norm(x))  # (batch, length, d_model)


class BertLayer(nn.Module):
    def __init__(self, config: BertConfig, attention: AttentionFactory = SharingAttention):
        super().__init__()
        d_model, d_ff = config.d_model, config.d_ff
        self.self_attention = attention(d_model, config.n_heads)
        self.self_norm = nn.LayerNorm(d_model, config.norm_eps)
        self.feed_forward = nn.Sequential(
            nn.Linear(d_model, d_ff), nn.GELU(), nn.Linear(d_ff, d_model)
        )
        self.feed_norm = nn.LayerNorm(d_model, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, mask: Tensor, **cache: Cache) -> Tensor:
        x = self.self_norm(x + self.dropout(self.self_attention(x, x, x, mask, **cache)))
        return self.feed_norm(x + self.dropout(self.feed_forward(x)))  # (batch, length, d_model)


class Bert(nn.Module):
    def __init__(
        self,
        vocab_size: int,
        config: BertConfig,
        *,
        attention: AttentionFactory = SharingAttention,  # lesson 04's, until a cache is shared
        layer: Callable[..., nn.Module] = BertLayer,
    ) -> None:
        super().__init__()
        self.vocab_size, self.config, d_model = vocab_size, config, config.d_model
        self.embedding = BertEmbedding(vocab_size, config)
        self.layers = nn.ModuleList(layer(config, attention) for _ in range(config.n_layers))
        self.head = nn.Sequential(
            nn.Linear(d_model, d_model), nn.GELU(), nn.LayerNorm(d_model, config.norm_eps)
        )
        self.token_bias = nn.Parameter(torch.zeros(vocab_size))
        for matrix in (weight for weight in self.parameters() if weight.dim() == 2):
            nn.init.normal_(matrix, std=0.02)  # as BERT's own began

    def forward(
        self, ids: Tensor, mask: Tensor | None = None, segments: Tensor | None = None
    ) -> Tensor:
        """The logits of the token that belongs *at* each position: (batch, length, vocab).

        Without `mask`, every token sees all but [PAD], whose id is 0 as that of our <pad> is.
        """
        if ids.size(1) > self.config.n_positions:
            raise InputError(
                f"This model has {self.config.n_positions} positions, and the text has "
                f"{ids.size(1):,} tokens. Cut it."
            )
        positions = torch.arange(ids.size(1), device=ids.device)
        segments = torch.zeros_like(ids) if segments is None else segments
        mask = padding_mask(ids) if mask is None else mask
        return self.predict(self.read(ids, positions, segments, mask))

    def read(
        self, ids: Tensor, positions: Tensor, segments: Tensor, mask: Tensor, **cache: Cache
    ) -> Tensor:
        x = self.embedding(ids, positions, segments)
        for layer in self.layers:
            x = layer(x, mask, **cache)
        return x  # (batch, length, d_model)

    def predict(self, states: Tensor) -> Tensor:
        return linear(self.head(states), self.embedding.tokens.weight, self.token_bias)
