"""The checks of BERT's layer, and of the mask that lets BERT write."""

from functools import partial

import torch
from torch import Tensor, nn

from lessons_lib.checks.cases import Function, Quirks, judge
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check, wrong_shape
from lessons_lib.model import MultiHeadAttention
from lessons_lib.pretrained import BertConfig
from lessons_lib.text import EOS, PAD, pad

PARTS = ("self_attention", "self_norm", "feed_forward", "feed_norm")
LAYER_MISTAKES = (
    *("pre-norm", "norm-before-add", "residual-missing/first", "residual-missing/second"),
    *("residual-stale", "side-by-side", "norm-missing/first", "norm-missing/second"),
    *("norms-mixed/first", "norms-mixed/second", "mask-ignored", "first-example-only"),
)
MASK_MISTAKES = (
    *("padding-seen", "prefix-causal", "future-leak", "prefix-sees-headline", "prefix-hidden"),
    *("self-hidden", "first-row-only", "mask-transposed", "mask-inverted", "prefix-too-long"),
)


def check_bert_layer(factory: Function, *, lang: str | None = None) -> Report:
    """`factory(config, attention)` is a module with `BertLayer`'s parts, called as `(x, mask)`."""
    return run_check("bert", "bert-layer", _probe_layer(factory), lang=lang)


def check_writer_mask(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(source, n_written)` takes padded ids, and returns (batch, 1, length, length).

    The rows of padding, as queries, may hold anything.
    """
    return run_check("bert", "writer-mask", _probe_mask(fn), lang=lang)


def _probe_layer(factory: Function) -> Findings:
    layer = call(factory, BertConfig(d_model=4, n_heads=2, d_ff=6, dropout=0.0), MultiHeadAttention)
    for part in PARTS:
        if not isinstance(getattr(layer, part, None), nn.Module):
            yield Failed("part-missing", part=part)
            return
    for weight in layer.parameters():  # new norms are all alike
        nn.init.normal_(weight, std=0.7)
    tiny = torch.tensor([[[1.0, -2.0, 3.0, 0.5], [0.0, 1.0, 2.0, -1.0]]]), torch.eye(2).bool()
    cases = [tiny, (torch.randn(2, 5, 4), torch.ones(5, 5).tril().bool().expand(2, 1, 5, 5))]
    if fault := wrong_shape(call(layer, *tiny), tiny[0].shape):
        yield fault
    else:
        imitate = partial(_layer, *(getattr(layer, part) for part in PARTS))
        yield from judge("bert-layer", layer, imitate, cases, LAYER_MISTAKES)


def _layer(
    attend: Function,
    first_norm: Function,
    feed: Function,
    second_norm: Function,
    quirks: Quirks,
    x: Tensor,
    mask: Tensor,
) -> Tensor:
    def wrapped(which: str, sublayer: Function, read: Tensor, kept: Tensor) -> Tensor:
        own = (which == "first") != (f"norms-mixed/{which}" in quirks)
        norm = first_norm if own else second_norm
        norm = nn.Identity() if f"norm-missing/{which}" in quirks else norm
        kept = 0 * kept if f"residual-missing/{which}" in quirks else kept
        if "pre-norm" in quirks:
            return kept + sublayer(norm(read))
        if "norm-before-add" in quirks:
            return kept + norm(sublayer(read))
        return norm(kept + sublayer(read))

    used = None if "mask-ignored" in quirks else mask
    rows = 0 if "first-example-only" in quirks else slice(None)
    h = wrapped("first", lambda y: attend(y, y, y, used)[rows], x, x)
    read, kept = (x if quirk in quirks else h for quirk in ("side-by-side", "residual-stale"))
    return wrapped("second", feed, read, kept)


def _probe_mask(fn: Function) -> Findings:
    cases = [
        (pad([[5, EOS]]), 2),
        (pad([[5, 6, EOS], [7, EOS]]), 2),
        (pad([[5, EOS], [6, 7, 8, 9, EOS], [5, 6, EOS]]), 3),
    ]
    got = call(fn, *cases[1])
    if fault := wrong_shape(got, (2, 1, 5, 5)):
        yield fault
    elif got.dtype != torch.bool:
        yield Failed("not-boolean", dtype=got.dtype)
    else:
        ours, theirs = partial(_real_rows, _mask), partial(_real_rows, fn)
        yield from judge("writer-mask", theirs, ours, cases, MASK_MISTAKES)


def _real_rows(fn: Function, *given: Tensor) -> list[Tensor]:
    """Each article's mask as 0 and 1, with 0 in the rows of padding, which do not matter."""
    source, n_written = given[-2:]
    real = nn.functional.pad(source != PAD, (0, int(n_written)), value=True)
    return list(fn(*given)[:, 0].long() * real[:, :, None])


def _mask(quirks: Quirks, source: Tensor, n_written: int) -> Tensor:
    n = source.size(1)
    keys = torch.arange(n + n_written)
    queries = keys[:, None]
    allowed = keys < queries if "self-hidden" in quirks else keys <= queries
    if "prefix-causal" not in quirks:
        allowed |= keys < n + ("prefix-too-long" in quirks)
    if "future-leak" in quirks:
        allowed |= queries >= n
    if "prefix-sees-headline" in quirks:
        allowed |= queries < n
    if "prefix-hidden" in quirks:
        allowed &= (queries < n) | (keys >= n)
    allowed = allowed.T if "mask-transposed" in quirks else allowed
    real = nn.functional.pad(source != PAD, (0, n_written), value=True) | ("padding-seen" in quirks)
    real = real[:1].expand_as(real) if "first-row-only" in quirks else real
    return (allowed & real[:, None, None, :]) ^ ("mask-inverted" in quirks)
