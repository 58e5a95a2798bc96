from functools import partial

import pytest
from torch import nn

from lessons_lib.checks import check_encoder_layer
from lessons_lib.model import MultiHeadAttention, causal_mask, feed_forward
from tests.checks.verdicts import assert_passes, assert_verdict


class Layer(nn.Module):
    def __init__(self, bug, d_model, n_heads, d_ff):
        super().__init__()
        self.bug, self.attention = bug, MultiHeadAttention(d_model, n_heads)
        self.feed = feed_forward(d_model, d_ff)
        self.first, self.second = nn.LayerNorm(d_model), nn.LayerNorm(d_model)

    def forward(self, x, mask):
        bug, normed = self.bug, self.first(x)
        wrong = {"padding-leak": None, "mask-inverted": ~mask, "tokens-unseen": causal_mask(6)}
        keys = x if bug == "norm-missing/keys" else normed
        mixed = self.attention(normed, keys, keys, wrong.get(bug, mask))
        x = mixed + {"residual-missing/first": 0, "norm-misplaced": normed}.get(bug, x)
        normed = self.first(x) if bug == "part-unused/norm" else self.second(x)
        fed = self.feed(x if bug == "norm-missing/feed" else normed)
        if bug == "not-repeatable":
            fed = nn.functional.dropout(fed)
        if bug == "batch-leak":
            fed = fed - fed.mean(dim=0)
        return {"residual-missing/second": fed, "part-unused/feed": x}.get(bug, x + fed)


class Torchs(nn.TransformerEncoderLayer):
    def forward(self, x, mask):
        return super().forward(x, src_key_padding_mask=~mask[:, 0, 0])


@pytest.mark.parametrize("norm_first", [True, False])
def test_torchs_layer_passes(norm_first):
    assert_passes(check_encoder_layer, partial(Torchs, batch_first=True, norm_first=norm_first))


@pytest.mark.parametrize(
    "bug",
    [
        *(None, "padding-leak", "mask-inverted", "tokens-unseen", "not-repeatable", "batch-leak"),
        *("residual-missing/first", "residual-missing/second", "norm-misplaced"),
        *("norm-missing/keys", "norm-missing/feed", "part-unused/norm", "part-unused/feed"),
    ],
)
def test_each_layer_gets_its_verdict(bug):
    assert_verdict(bug and bug.partition("/")[0], check_encoder_layer, partial(Layer, bug))
