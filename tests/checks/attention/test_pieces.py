import pytest
import torch
from torch.nn import functional as F

from lessons_lib.checks.attention.dot_product import check_scaled_dot_product
from lessons_lib.checks.attention.head_split import check_head_split
from lessons_lib.checks.attention.masked_softmax import check_masked_softmax

INF = torch.inf


def verdict(report):
    return report.faults[0].id if report.faults else report.status


def blank(*_):
    raise NotImplementedError


def scaled(q, k):
    return q @ k.mT / q.shape[-1] ** 0.5


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize(
    ("expected", "function"),
    [
        ("passed", F.scaled_dot_product_attention),
        ("passed", lambda q, k, v: (scaled(q, k).softmax(-1) @ v, scaled(q, k).softmax(-1))),
        ("unsolved", blank),
        ("scale", lambda q, k, v: (q @ k.mT).softmax(-1) @ v),
        ("scale", lambda q, k, v: (q @ k.mT / q.shape[-1]).softmax(-1) @ v),
        ("scale", lambda q, k, v: (q @ k.mT / k.shape[-2] ** 0.5).softmax(-1) @ v),
        ("scale", lambda q, k, v: (q @ k.mT * k.shape[-1] ** 0.5).softmax(-1) @ v),
        ("scale", lambda q, k, v: (q @ k.mT / 8**0.5).softmax(-1) @ v),
        ("scale", lambda q, k, v: (q @ k.mT).softmax(-1) / q.shape[-1] ** 0.5 @ v),
        ("softmax-axis", lambda q, k, v: scaled(q, k).softmax(-2) @ v),
        ("softmax-axis", lambda q, k, v: (q @ k.mT).softmax(1) @ v),
        ("no-softmax", lambda q, k, v: scaled(q, k) @ v),
        ("no-softmax", lambda q, k, v: scaled(q, k).exp() @ v),
        ("values-from-key", lambda q, k, v: scaled(q, k).softmax(-1) @ k),
        ("keys-from-query", lambda q, k, v: scaled(q, q).softmax(-1) @ v),
        ("keys-from-value", lambda q, k, v: scaled(q, v).softmax(-1) @ v),
        ("key-value-swapped", lambda q, k, v: scaled(q, v).softmax(-1) @ k),
        ("query-key-swapped", lambda q, k, v: scaled(k, q).softmax(-1) @ v),
        ("returned-weights", lambda q, k, v: (scaled(q, k).softmax(-1) @ v, scaled(q, k))),
        ("dropout-in-eval", lambda q, k, v: F.dropout(scaled(q, k).softmax(-1)) @ v),
        ("nan", lambda q, k, v: scaled(q, k).sqrt().softmax(-1) @ v),
        ("shape", lambda q, k, v: scaled(q, k).softmax(-1)),
        ("shape", lambda q, k, v: None),
        ("crash", lambda q, k, v: (q @ k).softmax(-1) @ v),
        ("softmax-twice", lambda q, k, v: scaled(q, k).softmax(-1).softmax(-1) @ v),
        ("nan", lambda q, k, v: F.normalize(scaled(q, k).exp(), p=1, dim=-1) @ v),
        ("unexplained", lambda q, k, v: v.mean(-2, keepdim=True).expand_as(q)),
    ],
)
def test_scaled_dot_product(expected, function, lang):
    report = check_scaled_dot_product(function, lang=lang)
    assert verdict(report) == expected, report


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize(
    ("expected", "function"),
    [
        ("passed", lambda s, m: s.masked_fill(~m, -INF).softmax(-1).nan_to_num()),
        ("passed", lambda s, m: s.masked_fill_(m == 0, -1e9).softmax(-1) * m),
        ("nan", lambda s, m: F.normalize(s.exp() * m, p=1, dim=-1)),
        ("softmax-twice", lambda s, m: s.softmax(-1).masked_fill(~m, -INF).softmax(-1)),
        ("unsolved", blank),
        ("nan", lambda s, m: s.masked_fill(~m, -INF).softmax(-1)),
        ("nan", lambda s, m: s.masked_fill(~m, -INF).softmax(-1) * m),
        ("nan", lambda s, m: (s + ~m * -INF).softmax(-1)),
        ("hidden-row", lambda s, m: s.masked_fill(~m, -1e9).softmax(-1)),
        ("mask-ignored", lambda s, m: s.softmax(-1)),
        ("mask-inverted", lambda s, m: s.masked_fill(m, -1e9).softmax(-1)),
        ("mask-inverted", lambda s, m: s.masked_fill(m, -INF).softmax(-1).nan_to_num()),
        ("mask-added", lambda s, m: (s + m).softmax(-1)),
        ("mask-multiplied", lambda s, m: (s * m).softmax(-1)),
        ("mask-multiplied", lambda s, m: s.masked_fill(~m, -1e-9).softmax(-1)),
        ("mask-after-softmax", lambda s, m: s.softmax(-1) * m),
        ("mask-after-softmax", lambda s, m: s.softmax(-1).masked_fill(~m, -INF)),
        ("softmax-axis", lambda s, m: s.masked_fill(~m, -INF).softmax(-2)),
        ("softmax-axis", lambda s, m: s.masked_fill(~m, -1e9).softmax(1) * m),
        ("unexplained", lambda s, m: (s - 12.0 * ~m).softmax(-1) * m),
        ("unexplained", lambda s, m: s.masked_fill(~m, -1e9).softmax(-1) * m * m.any(-1).all()),
        ("crash", lambda s, m: s.masked_fill(~m.mT, -INF).softmax(-1)),
    ],
)
def test_masked_softmax(expected, function, lang):
    report = check_masked_softmax(function, lang=lang)
    assert verdict(report) == expected, report


def split(x, heads):
    return x.view(*x.shape[:2], heads, -1).transpose(1, 2)


def merge(x):
    return x.transpose(1, 2).flatten(2)


def merge_by_reshape(x):
    return x.reshape(len(x), x.shape[2], -1)


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize(
    ("expected", "split", "merge"),
    [
        ("passed", split, merge),
        (
            "passed",
            lambda x, h: torch.stack(x.chunk(h, -1), 1),
            lambda x: torch.cat(x.unbind(1), -1),
        ),
        (
            "passed",
            lambda x, h: x.unflatten(-1, (-1, h)).permute(0, 3, 1, 2),
            lambda x: x.permute(0, 2, 3, 1).flatten(2),
        ),
        ("unsolved", split, blank),
        ("split-by-reshape", lambda x, h: x.view(len(x), h, x.shape[1], -1), merge_by_reshape),
        ("merge-by-reshape", split, merge_by_reshape),
        ("heads-not-tokens", lambda x, h: x.unflatten(-1, (h, -1)), merge),
        (
            "batch-leak",
            lambda x, h: torch.cat(x.chunk(h, -1)).view(len(x), h, x.shape[1], -1),
            merge,
        ),
        ("shape", lambda x, h: split(x, h).flatten(0, 1), merge),
        ("shape", split, lambda x: x.flatten(2)),
        ("shape", split, lambda x: None),
        ("unexplained", lambda x, h: split(x, h) * 2, merge),
        ("unexplained", split, lambda x: x.permute(0, 2, 3, 1).flatten(2)),
        ("crash", lambda x, h: x.view(len(x), -1, h, x.shape[-1] / h), merge),
    ],
)
def test_head_split(expected, split, merge, lang):
    report = check_head_split(split, merge, lang=lang)
    assert verdict(report) == expected, report


def test_a_wrong_split_is_shown_on_numbers_small_enough_to_follow():
    report = check_head_split(lambda x, h: x.view(len(x), h, x.shape[1], -1), merge)
    assert "[[[0, 1], [2, 3], [4, 5]], [[6, 7], [8, 9], [10, 11]]]" in report.faults[0].evidence
