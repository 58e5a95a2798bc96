"""The decoder-only model. tests/pretrained holds its arithmetic equal to transformers'."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from lessons_lib.checks import check_model
from lessons_lib.decoding import CachedStepper, DecodingConfig, Stepper, beam_search, pad_left
from lessons_lib.errors import InputError
from lessons_lib.model import (
    GPT,
    Block,
    GPTConfig,
    RMSNorm,
    TokenEmbedding,
    attention,
    decoder_mask,
    feed_forward,
    record_attention,
    rotary_angles,
    rotate,
    sinusoidal_positions,
)
from lessons_lib.text import PAD
from lessons_lib.training.loss import choose_loss, quick_loss
from tests.tiny import VOCAB, random_ids, tiny_gpt

VARIANTS = [
    {},
    {"prefix": True},
    {"window": 3},
    {"window": 3, "prefix": True},
    {"tied": False, "qkv_bias": True, "qk_norm": True, "d_head": 10, "n_kv_heads": 1},
]
variants = pytest.mark.parametrize("settings", VARIANTS, ids=str)


def plain_attention(q, k, v, mask):
    k, v = (x.repeat_interleave(q.size(1) // k.size(1), dim=1) for x in (k, v))
    scores = (q @ k.mT / q.size(-1) ** 0.5).masked_fill(~mask, -torch.inf)
    return scores.softmax(dim=-1) @ v  # NaN for a query that may see nothing


@variants
def test_padding_on_either_side_changes_nothing(settings):
    model = tiny_gpt(attend=plain_attention, **settings)
    source, written = random_ids([7, 2, 4]), random_ids([3, 3, 3], bos=True)
    rows = [row[row != PAD] for row in source]
    alone = torch.cat([model(row[None], written[[i]]) for i, row in enumerate(rows)])
    left, real = pad_left([row.tolist() for row in rows])
    assert_close(model(source, written), alone, atol=1e-4, rtol=0)
    assert_close(model(left, written), alone, atol=1e-4, rtol=0)
    together = model(left, real=real)
    assert together.isfinite().all()
    for i, row in enumerate(rows):
        assert_close(together[i, real[i]], model(row[None])[0], atol=1e-4, rtol=0)


def test_two_inputs_are_one_sequence_and_ids_alone_have_no_padding():
    model, source, written = tiny_gpt(), random_ids([5]), random_ids([3], bos=True)
    assert_close(model(source, written), model(torch.cat([source, written], 1))[:, 6:])
    with_zero = model(torch.tensor([[5, PAD, 6]]))[0, -1]
    assert not torch.allclose(with_zero, model(torch.tensor([[5, 6]]))[0, -1], atol=1e-2)


@variants
def test_the_cache_gives_the_same_numbers(settings):
    model, source = tiny_gpt(**settings), random_ids([8, 1, 5])
    written, cache = random_ids([7, 7, 7], bos=True), {}
    steps = [model(source, written[:, : n + 1], cache=cache) for n in range(written.size(1))]
    assert_close(torch.cat(steps, dim=1), model(source, written), atol=1e-4, rtol=0)
    config = DecodingConfig(beam_size=3, max_length=6)
    cached = CachedStepper(model, source)
    assert beam_search(cached, config) == beam_search(Stepper(model, source), config)
    assert cached.was_right()


@pytest.mark.parametrize(("window", "kept"), [(0, 12), (5, 5)])
def test_the_cache_holds_only_the_keys_and_values_within_the_window(window, kept):
    model, ids, cache = tiny_gpt(window=window), random_ids([11]), {}
    for length in range(8, 13):
        model(ids[:, :length], cache=cache)
    assert [x.shape for x in cache.values()] == [(1, 2, kept, 6)] * 4


def test_the_mask_by_hand():
    def drawn(**options):
        mask = decoder_mask(torch.tensor([[1, 1, 0, 1, 1]]).bool(), **options)[0, 0]
        return " ".join("".join(str(int(x)) for x in row) for row in mask)

    assert drawn() == "10000 11000 11100 11010 11011"
    assert drawn(n_prefix=3) == "11000 11000 11100 11010 11011"
    assert drawn(window=2) == "10000 11000 11100 01010 00011"
    assert drawn(window=2, first=4) == "00011"


@pytest.mark.parametrize("prefix", [False, True])
def test_only_a_prefix_lets_the_article_see_ahead(prefix):
    model = tiny_gpt(prefix=prefix)
    with record_attention(model) as recorded:
        model(random_ids([4]), random_ids([2], bos=True))
    ahead = recorded["layers.1.self_attention"][0].triu(diagonal=1)
    assert ahead.shape == (4, 9, 9) and not ahead[:, :, 5:].any()
    assert bool(ahead.any()) == prefix


def test_rotation_is_a_complex_product_and_scores_depend_on_distance_alone():
    torch.manual_seed(0)
    x, angles = torch.randn(9, 6), rotary_angles(torch.arange(9), 6)
    turned = torch.complex(x[:, :3], x[:, 3:]) * torch.polar(torch.ones(9, 3), angles)
    assert_close(rotate(x, angles), torch.cat([turned.real, turned.imag], dim=1))
    scores = rotate(x[0].expand(9, 6), angles) @ rotate(x[1].expand(9, 6), angles).T
    assert_close(scores[1:, 1:], scores[:-1, :-1])


def test_the_norm_is_torchs():
    x = torch.randn(2, 5, 7) * 0.01
    assert_close(RMSNorm(7, 1e-4)(x), nn.RMSNorm(7, 1e-4)(x))


class AddedPositions(TokenEmbedding):
    def forward(self, ids, positions):
        x = self.tokens(ids)
        return x + sinusoidal_positions(int(positions.max()) + 1, x.size(-1))[positions]


class PostNorm(Block):
    def forward(self, x, angles, mask, cache=None):
        x = self.self_norm(x + self.self_attention(x, angles, mask, cache))
        return self.feed_norm(x + self.feed_forward(x))


@pytest.mark.parametrize(
    "pieces",
    [
        {"embedding": AddedPositions},
        {"rotate": lambda x, angles: x},
        {"norm": nn.LayerNorm},
        {"feed_forward": feed_forward},
        {"block": PostNorm},
        {"attend": lambda q, k, v, mask: attention(2 * q, k, v, mask)[0]},
    ],
    ids=lambda pieces: next(iter(pieces)),
)
def test_each_piece_can_be_swapped_and_the_cache_stays_right(pieces):
    model, usual = tiny_gpt(n_kv_heads=4, **pieces), tiny_gpt(n_kv_heads=4)
    source, written = random_ids([6, 2]), random_ids([2, 2], bos=True)
    assert not torch.allclose(model(source, written), usual(source, written), atol=1e-2)
    stepper = CachedStepper(model, source)
    beam_search(stepper, DecodingConfig(beam_size=2, min_length=4, max_length=4))
    assert stepper.was_right()


def test_it_passes_the_courses_check_and_offers_the_quick_loss():
    assert not check_model(tiny_gpt()).faults
    assert choose_loss(tiny_gpt()) is quick_loss


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"n_heads": 3}, "d_model=128"),
        ({"n_kv_heads": 3}, "n_kv_heads=3"),
        ({"d_head": 5}, "pairs"),
    ],
)
def test_sizes_that_do_not_fit_are_refused(sizes, message):
    with pytest.raises(InputError, match=message):
        GPT(VOCAB, GPTConfig(**sizes))
