import inspect

import pytest

from lessons_lib.checks import check_attention
from tests.checks.attention import specimens

DECLARED = {
    "TimeMajor": {"batch_first": False, "mask": "hide"},
    "HeadsLast": {"batch_first": False, "mask": "additive"},
    "FixedWidth": {"mask": "hide"},
}

# For each specimen: the id that should come first, the right text, and the wrong text.
EDITS = {
    "Fused": [
        ("dropout-in-eval", "self.p if self.training else 0.0", "self.p"),
        ("mask-inverted", "attn_mask=mask", "attn_mask=None if mask is None else ~mask"),
        ("mask-added", "attn_mask=mask", "attn_mask=None if mask is None else mask.float()"),
        ("mask-ignored", "attn_mask=mask", "is_causal=mask is not None"),
        ("mask-ignored", "attn_mask=mask", "is_causal=True"),
        ("scale", "dropout_p=p", "dropout_p=p, scale=dim**-0.5"),
        ("scale", "(q, k, v,", "(q / q.size(-1) ** 0.5, k, v,"),
        ("heads-not-tokens", ".transpose(1, 2)", ""),
        ("merge-by-reshape", "y.transpose(1, 2)", "y"),
        ("split-by-reshape", "n, self.heads, -1).transpose(1, 2)", "self.heads, n, -1)"),
        ("projection-reused", "self.wk(key)", "self.wq(key)"),
        ("crash", "key.size(1)", "n"),
        ("untrainable", "(q, k, v,", "(q.detach(), k.detach(), v,"),
    ],
    "Wrapped": [
        ("batch-leak", ", batch_first=True", ""),
        ("mask-inverted", "(~mask)", "mask"),
        ("mask-added", "(~mask)", "mask.float()"),
        ("mask-shape", ".flatten(0, 1)", ".transpose(0, 1).flatten(0, 1)"),
        ("keys-from-query", "inner(query, key, value", "inner(query, query, query"),
        ("key-value-swapped", "inner(query, key, value", "inner(query, value, key"),
        ("heads-ignored", "(dim, heads, dropout", "(dim, 1, dropout"),
    ],
    "HeadList": [
        ("scale", "k.shape[-1]", "query.shape[-1]"),
        ("softmax-axis", "wei, dim=-1", "wei, dim=1"),
        ("softmax-axis", "wei, dim=-1", "wei"),
        ("mask-ignored", "wei = wei.masked_fill", "wei.masked_fill"),
        ("mask-multiplied", 'float("-inf")', "1e-9"),
        ("nan", 'float("-inf")', 'float("inf")'),
        ("untrainable", "nn.ModuleList(", "list("),
        ("heads-ignored", " for _ in range(heads)]", "] * heads"),
        ("merge-by-reshape", "torch.cat(outs, dim=-1)", "torch.stack(outs, 1).view(query.shape)"),
    ],
    "TimeMajor": [
        ("heads-not-tokens", "(-1, b * self.h, self.d).transpose(0, 1)", "(-1, self.h, self.d)"),
        (
            "split-by-reshape",
            "(-1, b * self.h, self.d).transpose(0, 1)",
            "(b * self.h, -1, self.d)",
        ),
        ("merge-by-reshape", "(a, v).transpose(0, 1)", "(a, v)"),
        ("softmax-axis", "dim=-1", "dim=0"),
        ("scale", "self.d**-0.5", "self.d**0.5"),
        ("mask-multiplied", ".masked_fill(mask, -math.inf)", ".mul(mask)"),
    ],
    "HeadsLast": [
        ("softmax-axis", "dim=1", "dim=-1"),
        ("softmax-axis", "dim=1", "dim=0"),
        ("batch-leak", "ibhd,jbhd->ijbh", "ibhd,jchd->ijbh"),
        ("mask-multiplied", "s + mask", "s * mask"),
        ("nan", "s + mask", "s - mask"),
        ("scale", "dim / heads", "float(heads)"),
    ],
    "Stacked": [
        ("batch-leak", "chunk(self.h, dim=0)", "unflatten(0, (-1, self.h)).unbind(1)"),
        ("mask-shape", ".transpose(0, 1).reshape", ".reshape"),
        ("mask-inverted", "where(m,", "where(~m,"),
        ("scale", "math.sqrt(self.size)", "self.size"),
        ("no-softmax", "F.softmax(s, dim=2)", "s.sigmoid()"),
    ],
    "FixedWidth": [
        ("mask-ignored", "masked_fill_", "masked_fill"),
        ("mask-multiplied", "-1e9", "-1e-9"),
        ("scale", " / math.sqrt(64)", ""),
        ("scale", "math.sqrt(64)", "64"),
        ("untrainable", "self.fc(context)", "nn.Linear(self.h * 64, Q.size(-1))(context)"),
        ("dropout-in-eval", "matmul(attn, v)", "matmul(nn.Dropout(0.1)(attn), v)"),
        ("split-by-reshape", "k.transpose(-1, -2)", "k.reshape(n, self.h, 64, -1)"),
    ],
    "SplitFirst": [
        ("scale", "self.d**0.5", "(self.d * self.h) ** 0.5"),
        ("scale", "self.d**0.5", "self.d**1 / 2"),
        ("softmax-axis", "dim=3", "dim=2"),
        ("unexplained", "nhql,nlhd", "nhqk,nlhd"),
        ("merge-by-reshape", "flatten(2))", "mT.transpose(1, 3).reshape(query.shape))"),
        ("values-from-key", "self.v(value.", "self.v(key."),
    ],
    "Channels": [
        ("mask-added", "e * mask", "(s + mask).exp()"),
        (
            "mask-after-softmax",
            "e if mask is None else e * mask",
            "e",
            "p, v)",
            "p if mask is None else p * mask, v)",
        ),
        ("softmax-axis", "e.sum(-1,", "e.sum(-2,"),
        ("softmax-axis", "e.sum(-1, keepdim=True)", "e.sum()"),
        ("split-by-reshape", "f(x.mT).view", "f(x.mT).mT.reshape"),
    ],
    "Loops": [
        ("batch-leak", "value[b]", "value[0]"),
        ("mask-shape", "mask[b, h]", "mask[0, h]"),
        ("mask-added", ".log()", ""),
        ("no-softmax", ".exp()", ""),
        ("scale", "size**0.5", "dim**0.5"),
        ("untrainable", "nn.ParameterList(", "list(", " / dim for", ".requires_grad_() for"),
    ],
    "Block": [
        ("mask-inverted", "(1.0 - mask.float())", "mask.float()"),
        ("nan", "-10000.0", "-math.inf"),
        ("mask-inverted", "-10000.0", "10000.0"),
        ("keys-from-query", "query is key and key is value", "query.shape == key.shape"),
        ("scale", "q.size(-1)", "q.size(-2)"),
        ("scale", " / math.sqrt(q.size(-1))", ""),
        ("softmax-axis", "s.softmax(-1)", "s.softmax(1)"),
    ],
    "Grouped": [
        ("mask-inverted", "s[~mask]", "s[mask]"),
        ("mask-multiplied", "= -math.inf", "= 0"),
        (
            "scale",
            "s = q @ k.mT / math.sqrt(self.d)",
            "s = q @ k.mT",
            "s.softmax(-1) @ v",
            "s.softmax(-1) @ v / self.d**0.5",
        ),
        ("softmax-twice", "s.softmax(-1)", "s.softmax(-1).softmax(-1)"),
        ("crash", "s.softmax(-1) @ v", "s.softmax(-1).mul_(1) @ v"),
    ],
}


def check(name, *edit):
    source = inspect.getsource(getattr(specimens, name))
    if name == "HeadList":
        source = inspect.getsource(specimens.Head) + source
    for right, wrong in zip(edit[::2], edit[1::2], strict=True):
        assert right in source
        source = source.replace(right, wrong)
    namespace = dict(vars(specimens))
    exec(source, namespace)
    return check_attention(namespace[name], **DECLARED.get(name, {}))


@pytest.mark.parametrize("name", EDITS)
def test_right_code_passes(name):
    report = check(name)
    assert report.ok, report


@pytest.mark.parametrize(
    ("name", "edit"), [(name, edit) for name, edits in EDITS.items() for edit in edits], ids=str
)
def test_a_mistake_is_named_first(name, edit):
    report = check(name, *edit[1:])
    assert report.faults and report.faults[0].id == edit[0], report


def test_a_module_that_takes_only_some_masks_passes_with_a_note():
    report = check("Grouped")
    assert report.ok and "only `(batch, heads, queries, keys)`" in report.notes[0]


def test_a_module_that_adds_a_head_axis_to_the_mask_passes_with_a_note():
    report = check("SplitFirst", "mask == 0", "mask.unsqueeze(1) == 0")
    assert report.ok and "(batch, queries, keys)" in report.notes[0]


def test_a_scale_that_cannot_be_measured_does_not_pass():
    report = check("Fused", "(q, k, v,", "(q * q.abs(), k, v,")
    assert report.status == "unchecked" and "could not be measured" in report.notes[-1]


def test_a_forgotten_output_projection_is_noted():
    report = check("Fused", "return self.wo(", "return (")
    assert report.ok and "no gradient" in report.notes[0]


@pytest.mark.parametrize(
    ("evidence", "name", "edit"),
    [
        (
            "same input and seed",
            "Fused",
            ("p = self.p if", "self.p += 1; v = v * self.p; p = 0 if"),
        ),
        ("batch of 3", "Fused", ("y.transpose(1, 2)", "y.squeeze(0).transpose(1, 2)")),
        ("three copies", "Block", ("q, k, v = self.qkv(query)", "k, q, v = self.qkv(query)")),
        ("leaving them out", "Channels", ("p, v)", "p if mask is None else p / 2, v)")),
        ("Changing `query`", "Loops", ("(query[b] @ wq)", "(0 * query[b] @ wq + 1)")),
        ("does not match", "Channels", ("e * mask", "e * mask.roll(1, -1)")),
    ],
)
def test_a_wrong_result_with_no_known_cause_says_what_was_seen(evidence, name, edit):
    fault = check(name, *edit).faults[0]
    assert fault.id == "unexplained" and evidence in fault.evidence


def test_a_gate_that_starts_almost_shut_hides_nothing():
    gate = ("heads, 0.1", "heads, 0.1; self.g = nn.Parameter(torch.full((dim,), 1e-5))")
    gated = (*gate, "return self.wo(", "return query + self.g * self.wo(")
    assert check("Fused", *gated).ok
    assert check("Fused", *gated, "dropout_p=p", "scale=1").faults[0].id == "scale"


def test_a_module_without_projections_has_nothing_to_train():
    assert check("Fused", "nn.Linear(", "nn.Identity(").faults[0].id == "untrainable"
