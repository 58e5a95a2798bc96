import pytest
import torch
from torch import nn
from torch.nn import functional as F

from lessons_lib.checks import check_cached_attention, check_cached_decoding
from lessons_lib.model import ModelConfig, Transformer, attention, causal_mask
from tests.checks.verdicts import assert_names, assert_pairs_fail, assert_verdict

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


def test_a_softmax_that_overflows():
    def fn(q, k, v, cache):
        cache["kv"] = [*cache.get("kv", []), (k, v)]
        k, v = (torch.cat(parts, dim=2) for parts in zip(*cache["kv"], strict=True))
        raised = (q @ k.mT / q.size(-1) ** 0.5).exp()
        return raised / raised.sum(dim=-1, keepdim=True) @ v

    assert_names("overflow", check_cached_attention, fn)


class Prompted(nn.Module):
    def __init__(self, bug="", pad=0):
        super().__init__()
        self.bug, self.pad = bug, pad
        self.tokens, self.places = nn.Embedding(8, 8), nn.Embedding(9, 8)

    def forward(self, ids, cache=None):
        cached, cache, n = cache is not None, {} if cache is None else cache, ids.size(1)
        cache["calls"] = calls = [*cache.get("calls", []), ids]
        real = (torch.cat(calls, dim=1) != self.pad) | (self.bug == "no padding")
        places = (real.cumsum(dim=1) - 1).clamp(min=0)[:, -n:]
        if len(calls) > 1 and self.bug in ("counts calls", "cache length"):
            count = len(calls) if self.bug == "counts calls" else real.size(1)
            places = torch.tensor([count - 1])
        if len(calls) > 1 and self.bug == "mask dropped":
            real = torch.ones_like(real)
        x = self.tokens(ids) + self.places(places)
        cache["x"] = seen = torch.cat([cache.get("x", x[:, :0]), x], dim=1)
        past = causal_mask(seen.size(1))[-n:] | (cached and self.bug == "prompt unmasked")
        return x + attention(x / 4, seen, seen, past & real[:, None])[0]


@pytest.mark.parametrize("pad", [0, 1, 7])
@pytest.mark.parametrize(
    ("bug", "fault"),
    [
        ("", None),
        ("no padding", None),
        ("counts calls", "prompt-miscounted"),
        ("prompt unmasked", "prompt-misread"),
        ("cache length", "left-padding"),
        ("mask dropped", "left-padding"),
    ],
)
def test_prompts_and_left_padding(pad, bug, fault):
    torch.manual_seed(0)
    model = Prompted(bug, pad)
    assert_verdict(fault, check_cached_decoding, model, model, pad_id=pad)


def test_what_a_decoder_need_not_do_is_a_note_until_declared():
    model = Prompted("no padding")
    assert "left padding" in check_cached_decoding(model, model).notes[0]
    assert_names("left-padding", check_cached_decoding, model, model, prompts=True)
    model = Prompted("prompt unmasked")
    assert "prompts" in check_cached_decoding(model, model.forward).notes[0]
    assert_names("prompt-misread", check_cached_decoding, model, model.forward, prompts=True)
