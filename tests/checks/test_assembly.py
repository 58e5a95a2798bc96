"""Each answer is the right code with one line changed, as a student would get it wrong."""

import pytest
import torch
from torch import nn

from lessons_lib import checks, model
from tests.checks.verdicts import assert_verdict

ATTENTION = """
class Answer(model.SelfAttention):
    def forward(self, x, angles, mask, cache=None):
        q = split_heads(self.to_query(x), self.n_heads)
        k = split_heads(self.to_key(x), self.n_kv_heads)
        v = split_heads(self.to_value(x), self.n_kv_heads)
        q, k = self.rotate(q, angles), self.rotate(k, angles)
        if cache is not None:
            k, v = remember(cache, (self, "k"), k), remember(cache, (self, "v"), v)
        return self.to_output(merge_heads(self.attend(q, k, v, mask)))
"""
BLOCK = """
class Answer(model.Block):
    def forward(self, x, angles, mask, cache=None):
        h = x + self.self_attention(self.self_norm(x), angles, mask, cache)
        return h + self.feed_forward(self.feed_norm(h))
"""
DECODER = """
class Answer(nn.Module):
    def __init__(self, vocab_size, config, layers, norm):
        super().__init__()
        self.config, self.embedding = config, TokenEmbedding(vocab_size, config.d_model)
        self.layers, self.norm = nn.ModuleList(layers), norm(config.d_model, config.norm_eps)

    def forward(self, ids, cache=None):
        first = ids.size(1) - 1 if cache else 0
        positions = torch.arange(first, ids.size(1)).expand(len(ids), 1, -1)
        mask = causal_mask(ids.size(1))[first:]
        angles = rotary_angles(positions, self.config.d_k, self.config.rotary_base)
        x = start = self.embedding.tokens(ids[:, first:])
        for layer in self.layers:
            x = layer(x, angles, mask, cache)
        return self.norm(x) @ self.embedding.tokens.weight.T
"""
TURN = "q, k = self.rotate(q, angles), self.rotate(k, angles)"
LAST = "return self.to_output"
KEYS = "split_heads(self.to_key(x), self.n_kv_heads)"


def answer(source, *changes):
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in source
        source = source.replace(old, new)
    names = vars(model) | {"model": model, "nn": nn, "torch": torch, "__name__": "answers"}
    exec(source, names)
    return names["Answer"]


def before_attending(line):
    return LAST, f"{line}\n        {LAST}"


@pytest.mark.parametrize(
    ("fault", "changes"),
    [
        (None, ()),
        (None, before_attending("k, v = k.repeat_interleave(3, 1), v.repeat_interleave(3, 1)")),
        (None, ('(self, "k")', "(id(self), 0)")),
        ("rope-missing", (TURN, "self.rotate(q, angles), self.rotate(k, angles)")),
        ("rope-query-only", (TURN, "q = self.rotate(q, angles)")),
        ("rope-key-only", (TURN, "k = self.rotate(k, angles)")),
        ("rope-values-rotated", (TURN, f"{TURN}; v = self.rotate(v, angles)")),
        ("rope-before-split", ("self.to_query(x)", "self.rotate(self.to_query(x), angles)")),
        ("rope-cache-rotated-again", (TURN, "pass", *before_attending(TURN))),
        ("head-count", (KEYS, "split_heads(self.to_key(x), 1)")),
        ("head-count", ("self.n_kv_heads", "self.n_heads")),
        ("head-count", ("to_value(x), self.n_kv_heads", "to_value(x), self.n_heads")),
        ("split-by-reshape", ("split_heads(", "(lambda y, n: y.view(len(y), n, y.size(1), -1))(")),
        ("merge-by-reshape", ("merge_heads(", "(lambda y: y.reshape(x.shape))(")),
        ("key-heads-tiled", before_attending("k, v = k.repeat(1, 3, 1, 1), v.repeat(1, 3, 1, 1)")),
        ("keys-for-values", ("self.to_value", "self.to_key")),
        ("keys-for-values", ("q, k, v, mask", "q, k, k, mask")),
        ("keys-for-values", ("q, k, v, mask", "q, v, k, mask")),
        ("mask-ignored", ("v, mask)", "v, None)")),
        ("output-unprojected", (LAST, "return ")),
        ("piece-bypassed", ("self.rotate", "rotate")),
        ("piece-bypassed", ("self.attend", "grouped_attention")),
        ("cache-unused", ("cache is not None", "cache")),
        ("cache-keys", ("k, v = remember", "remember")),
        ("cache-keys", ('(self, "v"), v)', '(self, "v"), v)[:, :, -x.size(1):]')),
        ("cache-shared", ('(self, "k")', '"k"', '(self, "v")', '"v"')),
        ("cache-keys", ('"v"', '"k"')),
        ("cache-differs", ("k), remember", "k).flip(2), remember")),
        ("unexplained", (LAST, "return x + self.to_output")),
        ("shape", ("merge_heads(", "(", LAST, "return ")),
    ],
)
def test_each_attention_gets_its_verdict(fault, changes):
    assert_verdict(fault, checks.check_decoder_attention, answer(ATTENTION, *changes))


@pytest.mark.parametrize(
    ("fault", "changes"),
    [
        (None, ()),
        (None, ("mask, cache)\n", "mask=mask, cache=cache)\n")),
        ("residual-missing", ("h = x + ", "h = ")),
        ("residual-missing", ("return h + ", "return ")),
        ("residual-stale", ("return h + ", "return x + ")),
        ("residual-normed", ("h = x + ", "h = self.self_norm(x) + ")),
        ("residual-normed", ("x + ", "self.self_norm(x) + ", "h + ", "self.feed_norm(h) + ")),
        ("norm-missing", ("self.self_norm(x)", "x")),
        ("norm-missing", ("self.feed_norm(h)", "h")),
        ("norm-shared", ("feed_norm", "self_norm")),
        ("norm-shared", ("self_norm(x", "feed_norm(x", "feed_norm(h", "self_norm(h")),
        ("side-by-side", ("feed_norm(h)", "feed_norm(x)")),
        ("cache-unused", ("mask, cache)\n", "mask)\n")),
        (
            "post-norm",
            (
                *(
                    "x + self.self_attention(self.self_norm(x)",
                    "self.self_norm(x + self.self_attention(x",
                ),
                *("cache)\n", "cache))\n"),
                *("h + self.feed_forward(self.feed_norm(", "self.feed_norm(h + self.feed_forward("),
            ),
        ),
    ],
)
def test_each_block_gets_its_verdict(fault, changes):
    assert_verdict(fault, checks.check_decoder_block, answer(BLOCK, *changes))


@pytest.mark.parametrize(
    ("fault", "changes"),
    [
        (None, ()),
        (None, (".tokens(ids[:, first:])", "(ids, positions)[:, first:]")),
        ("rope-base", (", self.config.rotary_base", "")),
        ("rope-base", ("self.config.rotary_base", "100_000")),
        ("embedding-scaled", ("first:])\n", "first:]) * self.config.d_model**0.5\n")),
        ("last-norm-missing", ("self.norm(x)", "x")),
        ("layers-not-chained", ("layer(x,", "layer(start,")),
        ("residual-twice", ("x = layer(", "x = x + layer(")),
        ("not-logits", ("return ", "return (", "weight.T", "weight.T).softmax(-1)")),
        ("not-logits", ("return ", "return (", "weight.T", "weight.T).log_softmax(-1)")),
        ("gradient-cut", ("weight.T", "weight.data.T")),
        ("parts-changed", ("__init__()", "__init__(); self.out = nn.Linear(2, 2)")),
        ("cache-unused", ("mask, cache)", "mask)")),
        ("cache-refed", ("ids[:, first:]", "ids")),
        ("cache-differs", ("angles(positions", "angles(positions - first")),
        ("shape", (" @ self.embedding.tokens.weight.T", "")),
    ],
)
def test_each_decoder_gets_its_verdict(fault, changes):
    assert_verdict(fault, checks.check_decoder, answer(DECODER, *changes))


def test_two_mistakes_are_both_named():
    wrong = answer(DECODER, ", self.config.rotary_base", "", "self.norm(x)", "x")
    faults = checks.check_decoder(wrong).faults
    assert [fault.id for fault in faults] == ["rope-base", "last-norm-missing"]


@pytest.mark.parametrize(
    ("check", "source", "name"),
    [
        ("check_decoder_attention", ATTENTION, "SelfAttention"),
        ("check_decoder_block", BLOCK, "Block"),
    ],
)
def test_the_librarys_class_is_no_answer(check, source, name):
    exercise = checks.exercise(without=[f"model.{name}"])
    assert_verdict("borrowed", getattr(exercise, check), answer(source))
