"""The checks of published weights: their names, and the order of their rows."""

import torch
from torch import Tensor

from lessons_lib.checks.cases import Function, Quirks, changed_input, judge
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings, Passed
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check, wrong_shape

# A layer's weights: the published name, ours, and a shape. Those of one shape can be mixed up.
_LAYER = [
    ("input_layernorm", "self_norm", (4,)),
    ("self_attn.q_proj", "self_attention.to_query", (4, 4)),
    ("self_attn.k_proj", "self_attention.to_key", (2, 4)),
    ("self_attn.v_proj", "self_attention.to_value", (2, 4)),
    ("self_attn.o_proj", "self_attention.to_output", (4, 4)),
    ("post_attention_layernorm", "feed_norm", (4,)),
    ("mlp.gate_proj", "feed_forward.gate", (6, 4)),
    ("mlp.up_proj", "feed_forward.up", (6, 4)),
    ("mlp.down_proj", "feed_forward.down", (4, 6)),
]
_WEIGHTS = [
    ("embed_tokens", "embedding.tokens", (7, 4)),
    *(
        (f"layers.{layer}.{theirs}", f"layers.{layer}.{ours}", shape)
        for layer in range(30)  # as many as SmolLM2 has, since an answer may count on that
        for theirs, ours, shape in _LAYER
    ),
    ("norm", "norm", (4,)),
]
REORDER_MISTAKES = ("rows-unmoved", "order-inverted", "heads-ignored", "columns-moved")


def check_published_weights(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(published)` turns a dict of Llama's weights into a state dict for our GPT, in float32."""
    return run_check("weights", "published-weights", _probe_names(fn), lang=lang)


def check_neighbour_rows(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(weight, n_heads)` reorders a projection's rows, from paired halves to neighbours."""
    return run_check("weights", "neighbour-rows", _probe_rows(fn), lang=lang)


def _probe_names(fn: Function) -> Findings:
    names = {f"{ours}.weight": f"model.{theirs}.weight" for theirs, ours, _ in _WEIGHTS}
    published = {f"model.{name}.weight": torch.randn(size).bfloat16() for name, _, size in _WEIGHTS}
    given = {name: weight.clone() for name, weight in published.items()}
    got = call(fn, given)
    if not isinstance(got, dict) or not all(isinstance(x, Tensor) for x in got.values()):
        yield Failed("not-a-state-dict", got=type(got).__name__)
        return
    missing, extra = [n for n in names if n not in got], [n for n in got if n not in names]
    if missing and f"model.{missing[0]}" in got:
        yield Failed("prefix-kept", name=missing[0])
    elif extra:
        yield Failed("name-unknown", name=extra[0])
    elif missing:
        yield Failed("weight-missing", name=missing[0], source=names[missing[0]])
    else:
        yield Passed("names")
        faults = [_compare(name, got[name], published, names[name]) for name in names]
        yield from filter(None, faults) if any(faults) else [Passed("numbers")]
        if given.keys() != published.keys():
            yield Failed("published-changed")


def _compare(name: str, got: Tensor, published: dict[str, Tensor], source: str) -> Failed | None:
    right = published[source].float()
    if got.float().equal(right):
        if got.dtype != torch.float32:
            return Failed("precision", name=name, got=got.dtype)
        return None
    if got.float().equal(right.t()):
        return Failed("weight-transposed", name=name)
    for other, weight in published.items():
        if got.float().equal(weight.float()):
            return Failed("weights-swapped", name=name, got=other, source=source)
    return Failed("weight-changed", name=name, source=source)


def _probe_rows(fn: Function) -> Findings:
    # With 4 rows a head, the order is its own inverse. With 6 or 8 it is not.
    tiny = torch.arange(6.0)[:, None].repeat(1, 2), 1
    square = [(torch.randn(rows, rows), heads) for rows, heads in [(12, 2), (24, 3)]]
    narrow = torch.randn(16, 5), 2
    if fault := wrong_shape(call(fn, *square[0]), (12, 12)):
        yield fault
        return
    findings = list(judge("neighbour-rows", fn, _reorder, square, REORDER_MISTAKES))
    if faults := [finding for finding in findings if isinstance(finding, Failed)]:
        numbered = torch.arange(12.0)[:, None].repeat(1, 12)
        got, right = call(fn, numbered, 2)[:, 0].long(), _reorder((), numbered, 2)[:, 0].long()
        yield from (
            Failed(fault.key, got=str(got.tolist()), expected=str(right.tolist()))
            for fault in faults
        )
    else:
        found = list(judge("neighbour-rows", fn, _reorder, [tiny, narrow], ()))
        yield from (Failed("sizes-assumed") if isinstance(f, Failed) else f for f in found)
        yield from changed_input(fn, *tiny)


def _reorder(quirks: Quirks, weight: Tensor, n_heads: int) -> Tensor:
    if "rows-unmoved" in quirks:
        return weight
    heads = 1 if "heads-ignored" in quirks else n_heads
    order = torch.arange(len(weight)).view(heads, 2, -1).transpose(1, 2).flatten()
    order = order.argsort() if "order-inverted" in quirks else order
    return weight[:, order] if "columns-moved" in quirks else weight[order]
