import pytest
import torch
from torch.nn import functional as F

from lessons_lib.checks import check_cached_attention, check_cached_decoding
from lessons_lib.model import ModelConfig, Transformer, attention, causal_mask
from tests.checks.verdicts import assert_pairs_fail, assert_verdict

BUGS = ["", "first-key-only", "past-forgotten", "own-key-missing", "cache-axis", "scale"]


def cached(*bugs, fused=True):
    def fn(q, k, v, cache):
        old = cache.get("kv")
        axis = 1 if "cache-axis" in bugs else 2
        new = [torch.cat(pair, axis) for pair in zip(old, (k, v), strict=True)] if old else (k, v)
        if "past-forgotten" not in bugs:
            cache["kv"] = new
        k, v = old if old and "own-key-missing" in bugs else new
        q = q * q.size(-1) ** 0.5 if "scale" in bugs else q
        causal = "first-key-only" in bugs
        if fused:
            return F.scaled_dot_product_attention(q, k, v, is_causal=causal)
        return attention(q, k, v, causal_mask(k.size(2))[:1] if causal else None)[0]

    return fn


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("bug", BUGS)
def test_cached_attention(fused, bug):
    assert_verdict(bug or None, check_cached_attention, cached(bug, fused=fused))


def test_pairs_never_pass():
    assert_pairs_fail(check_cached_attention, cached, BUGS)


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(
    "bug",
    [
        *("", "positions-restart", "first-key-only", "past-forgotten", "dropout-in-eval"),
        *("future-leak", "unexplained"),
    ],
)
def test_cached_decoding(flat, bug):
    torch.manual_seed(0)
    model = Transformer(9, ModelConfig(16, 2, 2, 32)).train(bug == "dropout-in-eval")
    memory = torch.randn(2, 3, 16)

    def full(ids):
        mask = None if bug == "future-leak" else causal_mask(ids.size(1))
        return model.decoder(model.embedding(ids), memory, mask, None)

    def step(ids, cache):
        cache["at"] = cache.get("at", -1) + 1
        start = 0 if bug == "positions-restart" else cache["at"] + (bug == "unexplained")
        x = model.embedding(ids.expand(-1, start + 1))[:, -1:]
        for layer in model.decoder.layers:
            normed = layer.self_norm(x)
            seen = torch.cat([cache.get(layer, normed[:, :0]), normed], dim=1)
            if bug != "past-forgotten":
                cache[layer] = seen
            seen = seen[:, :1] if bug == "first-key-only" else seen
            x = x + layer.self_attention(normed, seen, seen)
            x = x + layer.cross_attention(layer.cross_norm(x), memory, memory)
            x = x + layer.feed_forward(layer.feed_norm(x))
        return model.decoder.norm(x[:, 0] if flat else x)

    assert_verdict(bug or None, check_cached_decoding, full, step)
