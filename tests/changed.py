"""The course's model as students change it. All but the last two keep its weights' names."""

import torch
from torch import nn

from lessons_lib.model import (
    CopyingTransformer,
    DecoderLayer,
    EncoderLayer,
    ModelConfig,
    Transformer,
    attention,
    causal_mask,
    merge_heads,
    split_heads,
)

SIZES = ModelConfig(d_model=16, n_heads=2, n_layers=2, d_ff=24, dropout=0.0)


class PostEncoder(EncoderLayer):
    def forward(self, x, source_mask):
        x = self.self_norm(x + self.self_attention(x, x, x, source_mask))
        return self.feed_norm(x + self.feed_forward(x))


class PostDecoder(DecoderLayer):
    def forward(self, x, memory, target_mask, source_mask, **cache):
        x = self.self_norm(x + self.self_attention(x, x, x, target_mask, **cache))
        x = self.cross_norm(x + self.cross_attention(x, memory, memory, source_mask, **cache))
        return self.feed_norm(x + self.feed_forward(x))


class WithoutCache(PostDecoder):
    def forward(self, x, memory, target_mask, source_mask):
        return super().forward(x, memory, target_mask, source_mask)


class ForgetsCache(PostDecoder):
    def forward(self, x, memory, target_mask, source_mask, **cache):
        return super().forward(x, memory, target_mask, source_mask)


class MixesPositions(DecoderLayer):
    def forward(self, x, *context, **cache):
        return super().forward(x.cumsum(dim=1), *context, **cache)


class Sharpened(Transformer):
    def forward(self, source, written):
        return 3 * super().forward(source, written)


class LaterIsSharper(Transformer):
    """It hands on both shortcuts, and is right under neither."""

    def forward(self, source, written, cache=None, only=None):
        scores = super().forward(source, written, cache, only)
        return scores * torch.arange(1, scores.size(-2) + 1)[:, None]


class CacheSeesPadding(Transformer):
    def decode(self, written, memory, source, cache=None):
        return super().decode(written, memory, source if cache is None else source + 1, cache)


class OwnAttention(nn.Module):
    def __init__(self, d_model, n_heads):
        super().__init__()
        self.n_heads, self.maps = (
            n_heads,
            nn.ModuleList(nn.Linear(d_model, d_model) for _ in "qkvo"),
        )

    def forward(self, query, key, value, mask=None):
        inputs = zip(self.maps, (query, key, value), strict=False)
        mixed, _ = attention(*(split_heads(f(x), self.n_heads) for f, x in inputs), mask)
        return self.maps[3](merge_heads(mixed))


class LearnedEmbedding(nn.Module):
    def __init__(self, vocab_size):
        super().__init__()
        self.tokens, self.places = nn.Embedding(vocab_size, 16), nn.Embedding(40, 16)

    def forward(self, ids):
        return self.tokens(ids) + self.places(torch.arange(ids.size(1)))


def learned_positions(vocab_size):
    model = Transformer(vocab_size, SIZES)
    model.embedding = LearnedEmbedding(vocab_size)
    return model


def post_norm(vocab_size):
    return CopyingTransformer(
        vocab_size, SIZES, encoder_layer=PostEncoder, decoder_layer=PostDecoder
    )


def uneven_heads(vocab_size):
    model = Transformer(vocab_size, SIZES)
    model.decoder.layers[1].cross_attention.n_heads = 4
    return model


def _with(**parts):
    return lambda vocab_size: Transformer(vocab_size, SIZES, **parts)


CHANGED = {
    "post-norm": post_norm,
    "a layer without a cache": _with(decoder_layer=WithoutCache),
    "a layer that forgets its cache": _with(decoder_layer=ForgetsCache),
    "a layer that mixes positions": _with(decoder_layer=MixesPositions),
    "a window": _with(target_mask=lambda n: causal_mask(n).triu(-2)),
    "a leaking mask": _with(target_mask=lambda n: causal_mask(n) | True),
    "another forward": lambda vocab_size: Sharpened(vocab_size, SIZES),
    "wrong shortcuts": lambda vocab_size: LaterIsSharper(vocab_size, SIZES),
    "a cache that sees padding": lambda vocab_size: CacheSeesPadding(vocab_size, SIZES),
    "uneven heads": uneven_heads,
    "own attention": _with(attention=OwnAttention),
    "learned positions": learned_positions,
}
