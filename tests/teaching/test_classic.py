import torch
from torch import nn

from lessons_lib.model import (
    GPT,
    Embedding,
    GPTConfig,
    SelfAttention,
    causal_mask,
    feed_forward,
)
from lessons_lib.teaching.classic import (
    PostNormBlock,
    ScaledEmbedding,
    SinusoidalEmbedding,
    no_rotation,
)

CONFIG = GPTConfig(d_model=16, n_heads=2, n_layers=2, d_ff=24, dropout=0.0)
PIECES = {"embedding": SinusoidalEmbedding, "rotate": no_rotation, "block": PostNormBlock}


def test_the_embedding_is_the_transformers_but_for_its_size():
    ours, theirs = SinusoidalEmbedding(9, 16), Embedding(9, 16, 0.0)
    theirs.tokens = ours.tokens
    ids = torch.randint(9, (2, 7))
    torch.testing.assert_close(4 * ours(ids, torch.arange(7).expand(2, 7)), theirs(ids))


def test_scaled_token_vectors_start_at_the_size_that_a_norm_gives():
    torch.manual_seed(0)
    ids = torch.arange(200)[None]
    assert abs(ScaledEmbedding(200, 32)(ids, ids).std() - 1) < 0.05


def test_the_post_norm_block_is_torchs():
    torch.manual_seed(0)
    attention = SelfAttention(CONFIG, no_rotation)
    ours = PostNormBlock(CONFIG, attention, feed_forward(16, 24), nn.LayerNorm)
    theirs = nn.TransformerEncoderLayer(16, 2, 24, dropout=0.0, batch_first=True)
    projections = attention.to_query, attention.to_key, attention.to_value
    theirs.self_attn.in_proj_weight.data = torch.cat([each.weight for each in projections])
    theirs.self_attn.out_proj.weight = attention.to_output.weight
    theirs.linear1, _, theirs.linear2 = ours.feed_forward
    x, mask = torch.randn(3, 5, 16), causal_mask(5)
    torch.testing.assert_close(ours(x, torch.randn(5, 4), mask), theirs(x, ~mask))


def test_a_model_of_these_pieces_is_right_with_left_padding_and_a_cache():
    torch.manual_seed(0)
    model, ids = GPT(9, CONFIG, **PIECES), torch.tensor([[0, 0, 4, 5, 6, 7]])
    cache = {}
    model(ids[:, :-1], real=ids[:, :-1] != 0, cache=cache)
    stepped = model(ids, real=ids != 0, cache=cache)
    torch.testing.assert_close(stepped, model(ids[:, 2:])[:, -1:])
