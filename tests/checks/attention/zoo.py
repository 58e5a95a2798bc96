"""Attention modules in many styles, each of which can be given any mistakes.

`python -m tests.checks.attention.zoo` checks every combination and prints the rates.
"""

import itertools
import time
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional as F

from lessons_lib.checks.attention.module import check_attention


class Separate(nn.Module):
    def __init__(self, d, h, make=nn.Linear):
        super().__init__()
        self.layers = nn.ModuleList(make(d, d) for _ in range(3))

    def forward(self, x, i):
        return self.layers[i](x)


class Packed(nn.Module):
    def __init__(self, d, h):
        super().__init__()
        self.all, self.h = nn.Linear(d, 3 * d), h

    def forward(self, x, i):
        return self.all(x).chunk(3, dim=-1)[i]


class Interleaved(Packed):
    def forward(self, x, i):
        return self.all(x).unflatten(-1, (self.h, 3, -1))[..., i, :].flatten(-2)


class Innermost(Packed):
    def forward(self, x, i):
        return self.all(x)[..., i::3]


class PackedKeyValue(nn.Module):
    def __init__(self, d, h):
        super().__init__()
        self.q, self.kv = nn.Linear(d, d, bias=False), nn.Linear(d, 2 * d, bias=False)

    def forward(self, x, i):
        return self.kv(x).chunk(2, dim=-1)[i - 1] if i else self.q(x)


class Raw(nn.Module):
    def __init__(self, d, h):
        super().__init__()
        self.w, self.b = nn.Parameter(torch.randn(d, 3 * d)), nn.Parameter(torch.randn(3 * d))

    def forward(self, x, i):
        return (x @ self.w + self.b).chunk(3, dim=-1)[i]


class PerHead(nn.Module):
    def __init__(self, d, h):
        super().__init__()
        self.w = nn.Parameter(0.02 * torch.randn(3, h, d, d // h))
        self.b = nn.Parameter(torch.zeros(3, h, d // h))

    def forward(self, x, i):
        return (torch.einsum("bld,hdk->blhk", x, self.w[i]) + self.b[i]).flatten(-2)


class Convolution(nn.Conv1d):
    def __init__(self, d_in, d_out):
        super().__init__(d_in, d_out, 1)

    def forward(self, x):
        return super().forward(x.mT).mT


def rectified(d_in, d_out):
    return nn.Sequential(nn.Linear(d_in, d_out), nn.ReLU())


@dataclass(frozen=True)
class Style:
    projections: object = Separate
    product: str = "matmul"
    scale_on: str = "scores"
    fill: float = -torch.inf
    softmax: str = "torch"
    output: str = "linear"
    norm: str = ""
    batch_first: bool = True
    mask: str = "keep"
    returns_weights: bool = False


STYLES = {
    "plain": Style(),
    "sequence-first": Style(batch_first=False, mask="hide", returns_weights=True),
    "packed-einsum": Style(Packed, "einsum", "query", fill=-1e9),
    "interleaved-bmm": Style(Interleaved, "bmm", "both", mask="additive"),
    "innermost": Style(Innermost, softmax="shifted", output="tiny", mask="hide"),
    "packed-kv": Style(PackedKeyValue, "einsum", fill=torch.finfo().min, output="zero"),
    "raw": Style(Raw, "loop", softmax="logarithmic", output="none", returns_weights=True),
    "per-head": Style(PerHead, "bmm", fill=-1e4, batch_first=False, mask="additive"),
    "convolution": Style(lambda d, h: Separate(d, h, Convolution), "loop", "query"),
    "rectified": Style(lambda d, h: Separate(d, h, rectified), fill=-(2.0**32) + 1),
    "post-norm": Style(norm="post", fill=-1e9, returns_weights=True),
    "pre-norm": Style(Packed, norm="pre", output="gated", mask="hide"),
}

# Each mistake, and the id that should come first.
CATALOGUE = {
    "heads-not-tokens": "heads-not-tokens",
    "batch-leak": "batch-leak",
    "split-by-reshape": "split-by-reshape",
    "merge-by-reshape": "merge-by-reshape",
    "softmax-over-queries": "softmax-axis",
    "softmax-over-heads": "softmax-axis",
    "no-scale": "scale",
    "scale-by-d_k": "scale",
    "scale-by-d_model": "scale",
    "scale-by-root-d_model": "scale",
    "keys-from-query": "keys-from-query",
    "mask-ignored": "mask-ignored",
    "mask-inverted": "mask-inverted",
    "mask-added": "mask-added",
    "mask-multiplied": "mask-multiplied",
    "mask-after-softmax": "mask-after-softmax",
    "dropout-in-eval": "dropout-in-eval",
    "crash": "crash",
}
MISTAKES = CATALOGUE | {
    "softmax-over-batch": "softmax-axis",
    "scale-multiplied": "scale",
    "only-keys-from-query": "keys-from-query",
    "keys-from-value": "keys-from-value",
    "values-from-key": "values-from-key",
    "key-value-swapped": "key-value-swapped",
    "query-key-swapped": "query-key-swapped",
    "no-softmax": "no-softmax",
    "softmax-twice": "softmax-twice",
    "overflow": "nan",
    "heads-ignored": "heads-ignored",
    "mask-transposed": "mask-transposed",
    "mask-of-first-example": "mask-shape",
    "plain-list": "untrainable",
    "layer-in-forward": "untrainable",
}


class Attention(nn.Module):
    def __init__(self, d_model, n_heads, style, mistakes):
        super().__init__()
        self.style, self.has = style, set(mistakes).__contains__
        self.heads = 1 if self.has("heads-ignored") else n_heads
        projections = style.projections(d_model, self.heads)
        self.project = [projections] if self.has("plain-list") else nn.ModuleList([projections])
        self.out = nn.Identity() if style.output == "none" else nn.Linear(d_model, d_model)
        if style.output in ("zero", "tiny"):
            nn.init.normal_(self.out.weight, std=1e-7 * (style.output == "tiny"))
        self.gate = nn.Parameter(torch.zeros(1)) if style.output == "gated" else 1
        self.norm = nn.LayerNorm(d_model) if style.norm else None
        self.dropout = nn.Dropout(0.1)

    def forward(self, query, key, value, mask):
        inputs = [query, key, value]
        turn = self.style.batch_first == self.has("batch-leak")
        inputs = [x.transpose(0, 1) if turn else x for x in inputs]
        residual = inputs[0]
        if self.style.norm == "pre":
            inputs = [self.norm(x) for x in inputs]
        q, k, v = (self.split(self.project[0](inputs[j], i)) for i, j in enumerate(self.wiring()))
        self.last_weights = weights = self.weigh(self.score(q, k), mask)
        weights = F.dropout(weights, 0.1) if self.has("dropout-in-eval") else self.dropout(weights)
        x = self.gate * self.out(self.merge(weights @ v))
        if self.has("layer-in-forward"):
            x = nn.Linear(x.shape[-1], x.shape[-1])(x)
        if self.has("crash"):
            x = x @ x[..., :-1].mT
        if self.style.norm:
            x = self.norm(residual + x) if self.style.norm == "post" else residual + x
        x = x.transpose(0, 1) if turn else x
        return (x, weights) if self.style.returns_weights else x

    def wiring(self):
        wirings = {
            "keys-from-query": (0, 0, 0),
            "only-keys-from-query": (0, 0, 2),
            "keys-from-value": (0, 2, 2),
            "values-from-key": (0, 1, 1),
            "key-value-swapped": (0, 2, 1),
        }
        return next((order for name, order in wirings.items() if self.has(name)), (0, 1, 2))

    def split(self, x):
        batch, length, _ = x.shape
        if self.has("split-by-reshape"):
            x = x.reshape(batch, self.heads, length, -1)
        else:
            x = x.reshape(batch, length, self.heads, -1).transpose(1, 2)
        return x.transpose(1, 2) if self.has("heads-not-tokens") else x

    def merge(self, x):
        x = x.transpose(1, 2) if self.has("heads-not-tokens") else x
        if self.has("merge-by-reshape"):
            return x.reshape(x.shape[0], x.shape[2], -1)
        return x.transpose(1, 2).flatten(2)

    def score(self, q, k):
        d_k = q.shape[-1]
        divisors = {
            "no-scale": 1,
            "scale-by-d_k": d_k,
            "scale-by-d_model": d_k * self.heads,
            "scale-by-root-d_model": (d_k * self.heads) ** 0.5,
            "scale-multiplied": d_k**-0.5,
        }
        divisor = next((value for name, value in divisors.items() if self.has(name)), d_k**0.5)
        if self.has("query-key-swapped"):
            q, k = k, q
        if self.style.scale_on == "query":
            q, divisor = q / divisor, 1
        if self.style.scale_on == "both":
            q, k, divisor = q / divisor**0.5, k / divisor**0.5, 1
        if self.style.product == "einsum":
            return torch.einsum("bhqd,bhkd->bhqk", q, k) / divisor
        if self.style.product == "bmm":
            folded = torch.bmm(q.flatten(0, 1), k.flatten(0, 1).mT)
            return folded.unflatten(0, q.shape[:2]) / divisor
        if self.style.product == "loop":
            return torch.stack([q[:, h] @ k[:, h].mT for h in range(q.shape[1])], dim=1) / divisor
        return q @ k.mT / divisor

    def weigh(self, scores, mask):
        if mask is None or self.has("mask-ignored"):
            return self.softmax(scores)
        hidden = mask == 0 if self.style.mask == "keep" else mask != 0
        hidden = ~hidden if self.has("mask-inverted") else hidden
        hidden = hidden.mT if self.has("mask-transposed") else hidden
        hidden = hidden[:1] if self.has("mask-of-first-example") and mask.dim() == 4 else hidden
        if self.has("mask-added"):
            return self.softmax(scores + (mask if mask.dtype == torch.bool else ~hidden))
        if self.has("mask-multiplied"):
            return self.softmax(scores * ~hidden)
        if self.has("mask-after-softmax"):
            return self.softmax(scores).masked_fill(hidden, 0)
        if self.style.mask == "additive" and hidden.equal(mask != 0):
            return self.softmax(scores + mask)
        return self.softmax(scores.masked_fill(hidden, self.style.fill))

    def softmax(self, scores):
        if self.has("no-softmax"):
            return scores
        axes = {"softmax-over-batch": 0, "softmax-over-heads": 1, "softmax-over-queries": 2}
        axis = next((axis for name, axis in axes.items() if self.has(name)), 3)
        if self.has("softmax-twice"):
            scores = scores.softmax(dim=axis)
        if self.style.softmax == "torch" and not self.has("overflow"):
            return scores.softmax(dim=axis)
        if self.style.softmax == "logarithmic" and not self.has("overflow"):
            return (scores - scores.logsumexp(dim=axis, keepdim=True)).exp()
        powers = (scores if self.has("overflow") else scores - scores.amax(axis, True)).exp()
        return powers / powers.sum(dim=axis, keepdim=True)


def check(style_name, *mistakes, **overrides):
    style = STYLES[style_name]
    declared = {"batch_first": style.batch_first, "mask": style.mask} | overrides
    return check_attention(lambda d, h: Attention(d, h, style, mistakes), **declared)


PAIRS = list(itertools.combinations(CATALOGUE, 2))


def main():
    groups = {
        "right": [()],
        "one mistake": [(mistake,) for mistake in MISTAKES],
        "two mistakes": PAIRS,
    }
    for name, cases in groups.items():
        passed = named = slowest = 0
        for style, mistakes in itertools.product(STYLES, cases):
            start = time.process_time()
            report = check(style, *mistakes)
            slowest = max(slowest, time.process_time() - start)
            first = report.faults[0].id if report.faults else None
            passed += report.ok
            named += first in map(MISTAKES.get, mistakes)
            if first not in map(MISTAKES.get, mistakes) and (mistakes or not report.ok):
                print(f"  {style} {mistakes}: {report.summary}")
        total = len(STYLES) * len(cases)
        print(f"{name}: {total} modules, {passed} passed, {named} named first, {slowest:.2f} s")


if __name__ == "__main__":
    main()
