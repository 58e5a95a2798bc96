import inspect

import pytest
import torch
from torch import nn
from transformers.models.bert import modeling_bert as bert
from transformers.models.gpt2 import modeling_gpt2 as gpt2
from transformers.models.llama import modeling_llama as llama

from lessons_lib.checks import check_attention
from lessons_lib.model import MultiHeadAttention
from tests.checks.attention import today
from tests.checks.verdicts import assert_names, assert_passes

CAUSAL = ("Configured", "OneHead", "FromNothing", "Normed", "Partial")
DECLARED = {name: {"causal": True} for name in CAUSAL} | {"Cached": {"mask": "additive"}}

# For each module: the id that should come first, the right text, and the wrong text.
EDITS = {
    "Configured": [
        ("scale", "k.size(-1)", "c"),
        ("split-by-reshape", "t, self.h, -1).transpose(1, 2)", "self.h, t, -1)"),
        ("merge-by-reshape", "y.transpose(1, 2)", "y"),
        ("softmax-axis", "s, dim=-1", "s, dim=-2"),
        ("softmax-axis", "s, dim=-1", "s, dim=1"),
        ("softmax-twice", "F.softmax(s,", "F.softmax(s.softmax(-1),"),
        ("no-softmax", "F.softmax(s, dim=-1)", "s.exp()"),
        ("mask-ignored", "s = s.masked_fill", "s.masked_fill"),
        ("mask-inverted", "== 0", "== 1"),
        ("mask-inverted", "== 0, -math.inf", "== 1, -1e9"),
        ("mask-transposed", ".tril()", ".triu()"),
        ("mask-multiplied", "-math.inf", "0"),
        (
            "mask-added",
            "s.masked_fill(self.past[:, :, :t, :t] == 0, -math.inf)",
            "s + self.past[0, 0, :t, :t]",
        ),
        (
            "mask-after-softmax",
            "s = s.masked",
            "s.masked",
            "-1)) @",
            "-1)) * self.past[0, 0, :t, :t] @",
        ),
        ("off-by-one", ".tril()", ".tril(1)"),
        ("off-by-one", ".tril()", ".tril(-1)"),
        ("projection-reused", "in (q, k, v)", "in (q, k, k)"),
        ("crash", "[:, :, :t, :t]", ""),
    ],
    "OneHead": [
        ("dropout-in-eval", ", self.training", ""),
        ("scale", "**0.5", ""),
        ("projection-reused", "self.v(x)", "self.k(x)"),
    ],
    "ThreeAxes": [
        ("dropout-in-eval", ", training=self.training", ""),
        ("mask-inverted", "== 0", "== 1"),
        ("mask-inverted", "== 0, -1e9", "== 1, -math.inf"),
        ("mask-multiplied", "-1e9", "1e-9"),
        ("key-value-swapped", "(query, keys, values)", "(query, values, keys)"),
        ("heads-not-tokens", ".transpose(1, 2)", ""),
    ],
    "Lengths": [
        ("mask-shape", "repeat_interleave(self.h)", "repeat(self.h)"),
        ("mask-multiplied", "-1e6", "0"),
        (
            "split-by-reshape",
            "(self.h, -1)).permute(0, 2, 1, 3).flatten(0, 1)",
            "(self.h, -1)).reshape(len(x) * self.h, x.size(1), -1)",
        ),
    ],
    "FromNothing": [
        ("nan", "stable_softmax(s, -1)", "s.exp() / s.exp().sum(-1, keepdim=True)"),
        ("softmax-axis", "(s, -1)", "(s, -2)"),
        ("rope-layout", "table.cos() - x", "table.cos() + x"),
        ("rope-one-sided", "self.turn(k, token_positions)", "k"),
        ("rope-values", "@ v)", "@ self.turn(v, token_positions))"),
        ("rope-speeds", "num_heads, theta)", "num_heads, 1)"),
        ("rope-speeds", "num_heads, theta)", "num_heads, 1 / theta)"),
        ("scale", " / q.size(-1) ** 0.5", ""),
    ],
    "Cached": [
        ("scale", "math.sqrt(self.d)", "math.sqrt(x.size(-1))"),
        (
            "groups-mismatched",
            "values[:b, :end].repeat_interleave(self.n, dim=2)",
            "values[:b, :end].repeat(1, 1, self.n, 1)",
        ),
        ("mask-ignored", "s + mask", "s"),
        ("rope-one-sided", "self.turn(q, freqs_cis)", "q"),
    ],
    "Normed": [
        ("scale", "is_causal=True", "is_causal=True, scale=1"),
        ("mask-ignored", "is_causal=True", "is_causal=False"),
        ("rope-layout", "b * cos - a", "b * cos + a"),
        (
            "heads-not-tokens",
            ".transpose(1, 2)",
            "",
            ", enable_gqa=True",
            "",
            'config["n_kv_groups"]',
            'config["n_heads"]',
        ),
    ],
    "Partial": [
        ("rope-layout", ".repeat(1, 2)", ".repeat_interleave(2, 1)"),
        (
            "rope-axis",
            "self.turn(q) @ self.turn(k).mT",
            "self.turn(q.transpose(1, 2)).transpose(1, 2)"
            " @ self.turn(k.transpose(1, 2)).permute(0, 2, 3, 1)",
        ),
        (
            "rope-before-projection",
            "self.turn(q) @ self.turn(k)",
            "q @ k",
            "qkv(hidden_states)",
            "qkv(self.turn(hidden_states))",
        ),
        ("scale", "** -0.5", "** -1"),
        ("future-leak", "(back < 0) | (back >= self.window)", "back.abs() >= self.window"),
        ("future-leak", "(back < 0) |", "((back < 0) & (attention_mask is None)) |"),
        ("mask-ignored", "s = s + (1.0", "s + (1.0"),
        ("mask-inverted", "(1.0 - attention_mask[", "(attention_mask["),
    ],
    "Contextual": [
        ("keys-from-query", "to_kv(source)", "to_kv(x)"),
        ("scale", " * self.d**-0.5", ""),
        ("softmax-axis", "softmax(dim=-1)", "softmax(dim=-2)"),
        (
            "merge-by-reshape",
            "-> b i g r d",
            "-> b g r i d",
            "y.flatten(2)",
            "y.reshape(*x.shape[:2], -1)",
        ),
        ("mask-shape", "mask[:, :, None] & mask[:, None, :]", "mask[:, :, None]"),
        ("unexplained", "b j g d -> b i", "b k g d -> b i"),
    ],
    "Patches": [
        ("scale", "(dim // num_heads) ** -0.5", "dim**-0.5"),
        ("dropout-in-eval", ", self.training", ""),
        (
            "split-by-reshape",
            "(b, n, 3, self.h, -1).permute(2, 0, 3, 1, 4)",
            "(b, 3, self.h, n, -1).unbind(1)",
        ),
    ],
    "Relative": [
        ("scale", "hid_dim / n_heads", "hid_dim / 1"),
        ("keys-from-query", "self.k(memory)", "self.k(x)"),
        ("values-from-query", "self.v(memory)", "self.v(x)"),
        ("mask-transposed", "mask == 0", "mask.mT == 0"),
    ],
    "Latent": [("scale", "24**0.5", "16**0.5"), ("mask-inverted", "~attn_mask", "attn_mask")],
    "Cosine": [
        ("no-softmax", " / e.sum(-1, keepdim=True)", ""),
        ("mask-ignored", "s = s.masked_fill(key", "s.masked_fill(key"),
    ],
}


def check(name, *edit, **options):
    source = inspect.getsource(getattr(today, name))
    for right, wrong in zip(edit[::2], edit[1::2], strict=True):
        assert right in source
        source = source.replace(right, wrong)
    namespace = dict(vars(today))
    exec(source, namespace)
    return check_attention(namespace[name], **DECLARED.get(name, {}) | options)


@pytest.mark.parametrize("name", EDITS)
def test_right_code_passes(name):
    report = check(name, lang="zh")
    assert report.ok, report


@pytest.mark.parametrize(
    ("name", "edit"), [(name, edit) for name, edits in EDITS.items() for edit in edits], ids=str
)
def test_a_mistake_is_named_first(name, edit):
    report = check(name, *edit[1:])
    assert report.faults and report.faults[0].id == edit[0], report


def test_an_undeclared_causal_mask_is_no_fault_and_hides_none():
    report = check("Configured", causal=False)
    assert report.ok and "causal=True" in str(report)
    assert check("Configured", "k.size(-1)", "c", causal=False).faults[0].id == "scale"


@pytest.mark.parametrize(
    "kind", [bert.BertSelfAttention, bert.BertAttention, gpt2.GPT2Attention, llama.LlamaAttention]
)
def test_the_attention_of_transformers_passes_as_a_class(kind):
    assert_passes(check_attention, kind)


def test_a_module_of_transformers_is_judged_as_it_was_built():
    config = llama.LlamaConfig(hidden_size=48, num_attention_heads=4, num_key_value_heads=2)
    module, rotary = llama.LlamaAttention(config, 0), llama.LlamaRotaryEmbedding(config)

    def call(module, x, mask):
        return module(x, rotary(x, torch.arange(x.size(1))[None]), mask)

    assert_passes(check_attention, module, mask="additive")
    assert_passes(check_attention, module, mask="additive", call=call)
    rotary.inv_freq.fill_(1)
    assert_names("rope-speeds", check_attention, module, mask="additive", call=call)


@pytest.mark.parametrize(
    ("factory", "options"),
    [
        (nn.MultiheadAttention, {"batch_first": False, "mask": "hide"}),
        (nn.MultiheadAttention(24, 3, kdim=10, vdim=10, batch_first=True), {"mask": "hide"}),
        (nn.TransformerEncoderLayer(16, 2, 8, batch_first=True), {"mask": "hide"}),
        (today.OneHead(3, 2, 6, 0.1), {"causal": True}),
        (lambda d, h: today.OneHead(d, d, 16, 0.1), {"causal": True}),
        (lambda: today.ThreeAxes(5, 30), {}),
        (lambda d, h: today.ThreeAxes(10, d), {}),
        (today.ThreeAxes(4, 32).bfloat16().requires_grad_(False), {}),
    ],
)
def test_a_factory_may_fix_its_own_sizes(factory, options):
    assert_passes(check_attention, factory, **options)


@pytest.mark.parametrize(
    ("edit", "advice"),
    [
        (("qkv_bias=False", "flavour, qkv_bias=False"), "lambda d_model, n_heads"),
        (("self, x)", "self, x, flavour)", "s = self.q", "x = flavour(x); s = self.q"), "call="),
    ],
)
def test_an_argument_that_the_check_cannot_fill_is_no_fault(edit, advice):
    report = check("OneHead", *edit)
    assert report.status == "unchecked" and "flavour" in report.notes[0]
    assert advice in report.notes[0]


def test_attention_without_scores_is_neither_a_fault_nor_a_pass():
    linear = (
        "F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)",
        "q @ (k.mT @ v)",
    )
    report = check("Normed", *linear, "n_kv_groups", "n_heads", causal=False)
    assert report.status == "unchecked", report


def test_a_module_that_needs_whole_blocks_is_no_crash():
    blocks = ("b, t, c = x.shape", "assert x.size(1) % 4 == 0; b, t, c = x.shape")
    assert check("Configured", *blocks).ok


def test_a_row_with_every_key_hidden_is_noted_if_it_gives_nan():
    assert "NaN" in str(check("ThreeAxes", "-1e9", "-math.inf"))
    assert "NaN" not in str(check("ThreeAxes"))


def test_a_call_that_does_not_hand_the_mask_on_is_no_mistake_of_the_module():
    assert_passes(check_attention, today.Configured, causal=True, call=lambda m, x, mask: m(x))


class BatchLast(nn.Module):
    """Takes (length, batch, d_model), and a mask of (queries, keys, batch)."""

    def __init__(self, d_model, n_heads):
        super().__init__()
        self.inner, self.heads = nn.MultiheadAttention(d_model, n_heads), n_heads

    def forward(self, query, key, value, mask=None):
        if mask is not None:
            mask = ~mask.expand(len(query), len(key), key.size(1)).permute(2, 0, 1)
            mask = mask.repeat_interleave(self.heads, dim=0)
        return self.inner(query, key, value, attn_mask=mask)[0]


def test_a_mask_may_have_its_batch_last():
    assert_passes(check_attention, BatchLast, batch_first=False)
    assert_names("mask-inverted", check_attention, BatchLast, batch_first=False, mask="hide")


def test_a_call_may_turn_the_mask_into_lengths():
    def by_lengths(module, x, mask):
        if mask is not None:
            lengths = mask.expand(len(x), 1, x.size(1), x.size(1)).sum(dim=-1, keepdim=True)
            mask = torch.arange(x.size(1)) < lengths
        return module(x, x, x, mask)

    assert_passes(check_attention, MultiHeadAttention, call=by_lengths)
