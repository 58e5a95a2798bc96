"""The checks of a decoder's attention, its block and the whole model, for lesson 17.

Published weights fit one computation only. So each answer gets the random weights of the library's
module, and has to give its numbers.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import torch
from torch import Tensor, nn

from lessons_lib.checks.cases import Function, Quirks
from lessons_lib.checks.crashes import Crash, call
from lessons_lib.checks.findings import Failed, Finding, Findings, Passed
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import close, run_check, wrong_shape
from lessons_lib.model import (
    GPT,
    Block,
    Cache,
    GPTConfig,
    RMSNorm,
    SelfAttention,
    SwiGLU,
    causal_mask,
    grouped_attention,
    merge_heads,
    rotary_angles,
    rotate,
    split_heads,
)

CONFIG = GPTConfig(
    d_model=72, n_heads=6, n_kv_heads=2, n_layers=3, d_ff=20, dropout=0.0, rotary_base=30.0
)
_VOCAB, _BATCH, _LENGTH = 19, 3, 5

ATTENTION_MISTAKES = (
    *("rope-missing", "rope-query-only", "rope-key-only", "rope-values-rotated"),
    *("split-by-reshape", "merge-by-reshape", "key-heads-tiled", "keys-for-values"),
    *("keys-for-values/swapped", "keys-for-values/rotated", "mask-ignored", "output-unprojected"),
)
BLOCK_MISTAKES = (
    *(
        "post-norm",
        "residual-missing",
        "residual-missing/feed",
        "residual-normed",
        "residual-normed/feed",
    ),
    *("norm-missing", "norm-missing/feed", "norm-shared", "norm-shared/swapped"),
    *("side-by-side", "residual-stale"),
)
MODEL_MISTAKES = (
    *("rope-base", "rope-base/smollm2", "embedding-scaled", "last-norm-missing"),
    *("layers-not-chained", "residual-twice", "not-logits", "not-logits/log"),
)


def check_decoder_attention(factory: Function, *, lang: str | None = None) -> Report:
    """`factory(config, rotate, attend)` is called as `(x, angles, mask, cache)`.

    Its parts have the names of `SelfAttention`'s, and `rotate` and `attend` can be replaced.
    """
    return run_check("assembly", "decoder-attention", _probe_attention(factory), lang=lang)


def check_decoder_block(factory: Function, *, lang: str | None = None) -> Report:
    """`factory(config, attention, feed_forward, norm)` is called as `(x, angles, mask, cache)`."""
    return run_check("assembly", "decoder-block", _probe_block(factory), lang=lang)


def check_decoder(factory: Function, *, lang: str | None = None) -> Report:
    """`factory(vocab_size, config, layers, norm)` is called as `(ids, cache)`, and gives logits."""
    return run_check("assembly", "decoder", _probe_model(factory), lang=lang)


def _inputs() -> tuple[Tensor, Tensor, Tensor]:
    positions = torch.arange(_LENGTH).expand(_BATCH, 1, -1)
    angles = rotary_angles(positions, CONFIG.d_k, CONFIG.rotary_base)
    mask = causal_mask(_LENGTH).expand(_BATCH, 1, -1, -1)
    return 2 * torch.randn(_BATCH, _LENGTH, CONFIG.d_model), angles, mask


def _share_weights(module: nn.Module, reference: nn.Module) -> Failed | None:
    """Give both the same weights, with no norm left at 1. The fault, if their parts differ."""
    yours, wanted = call(lambda: module.state_dict()), reference.state_dict()
    for name in sorted(yours.keys() | wanted.keys()):
        if name not in yours or name not in wanted or yours[name].shape != wanted[name].shape:
            return Failed("parts-changed", name=name)
        if wanted[name].dim() == 1:
            wanted[name].uniform_(0.5, 2.0)
    module.load_state_dict(wanted)
    return None


def _explain(
    got: Tensor, imitate: Callable[[Quirks], Tensor], known: Sequence[str]
) -> list[Finding]:
    """Nothing if `got` is right, and otherwise the one or two mistakes that give it."""
    right = imitate(())
    if fault := wrong_shape(got, right.shape):
        return [fault]
    guesses = (quirks for size in range(3) for quirks in combinations(known, size))
    found = next((quirks for quirks in guesses if close(got, imitate(quirks))), ["unexplained"])
    return [Failed(key.partition("/")[0], gap=(got - right).abs().max()) for key in found]


class _Spy:
    """The two functions that an attention is given, with a note of what reached them."""

    def __init__(self) -> None:
        self.called: set[str] = set()
        self.faults: list[Finding] = []

    def rotate(self, x: Tensor, angles: Tensor) -> Tensor:
        self.called.add("rotate")
        if x.dim() != 4:
            self.faults.append(Failed("rope-before-split", got=tuple(x.shape)))
        elif x.size(-1) != CONFIG.d_k:
            self.faults.append(Failed("head-count", got=tuple(x.shape), d_k=CONFIG.d_k))
        elif x.size(2) > angles.size(2) == 1:
            self.faults.append(Failed("rope-cache-rotated-again", got=x.size(2)))
        return rotate(x, angles)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        self.called.add("attend")
        for x in (query, key, value):
            if x.size(-1) != CONFIG.d_k:
                self.faults.append(Failed("head-count", got=tuple(x.shape), d_k=CONFIG.d_k))
        if mask is not None and {key.size(2), value.size(2)} != {mask.size(-1)}:
            got = {"keys": key.size(2), "values": value.size(2), "expected": mask.size(-1)}
            self.faults.append(Failed("cache-keys", None, **got))
        return grouped_attention(query, key, value, mask)

    def watch(self, module: nn.Module, *arguments: object) -> Tensor:
        """Call the module. If a fault has been noted, it explains any crash."""
        try:
            return call(module, *arguments)
        except Crash:
            if not self.faults:
                raise
            return torch.empty(0)


def _probe_attention(factory: Function) -> Findings:
    module, reference = call(factory, CONFIG, rotate, grouped_attention), SelfAttention(CONFIG)
    if fault := _share_weights(module, reference):
        yield fault
        return
    spy, (x, angles, mask) = _Spy(), _inputs()
    module.rotate, module.attend = spy.rotate, spy.attend
    imitate = partial(_attend, reference, x, angles, mask)
    got = spy.watch(module, x, angles, mask, None)
    if faults := spy.faults or _explain(got, imitate, ATTENTION_MISTAKES):
        yield from faults
        return
    yield Passed("attention")
    yield from (
        Failed("piece-bypassed", name=n) for n in ("rotate", "attend") if n not in spy.called
    )
    other = call(factory, CONFIG, spy.rotate, spy.attend)
    yield from _probe_cache(spy, module, other, x, angles, mask)


def _probe_cache(
    spy: _Spy, module: nn.Module, other: nn.Module, x: Tensor, angles: Tensor, mask: Tensor
) -> Findings:
    """`other` is a second layer, which uses the same cache."""
    cache: Cache = {}
    prompt = x[:, :-1], angles[:, :, :-1], mask[:, :, :-1, :-1]
    spy.watch(module, *prompt, cache)
    if spy.faults or not cache:
        yield from spy.faults or [Failed("cache-unused")]
        return
    spy.watch(other, *prompt, cache)
    if spy.faults:
        yield Failed("cache-shared")
        return
    last = spy.watch(module, x[:, -1:], angles[:, :, -1:], mask[:, :, -1:], cache)
    right = close(last, call(module, x, angles, mask, None)[:, -1:])
    yield from spy.faults or [Passed("cache") if right else Failed("cache-differs")]


def _attend(
    parts: SelfAttention, x: Tensor, angles: Tensor, mask: Tensor, quirks: Quirks
) -> Tensor:
    def split(x: Tensor) -> Tensor:
        if "split-by-reshape" in quirks:
            return x.reshape(_BATCH, -1, _LENGTH, CONFIG.d_k)
        return split_heads(x, x.size(-1) // CONFIG.d_k)

    q, k, v = split(parts.to_query(x)), split(parts.to_key(x)), split(parts.to_value(x))
    v = k if "keys-for-values" in quirks else v
    if "rope-missing" not in quirks:
        q = q if "rope-key-only" in quirks else rotate(q, angles)
        k = k if "rope-query-only" in quirks else rotate(k, angles)
    v = rotate(v, angles) if "rope-values-rotated" in quirks else v
    v = k if "keys-for-values/rotated" in quirks else v
    k, v = (v, k) if "keys-for-values/swapped" in quirks else (k, v)
    if "key-heads-tiled" in quirks:
        k, v = (each.repeat(1, CONFIG.n_heads // CONFIG.kv_heads, 1, 1) for each in (k, v))
    mixed = grouped_attention(q, k, v, mask | ("mask-ignored" in quirks))
    merged = mixed.reshape(x.shape) if "merge-by-reshape" in quirks else merge_heads(mixed)
    return merged if "output-unprojected" in quirks else parts.to_output(merged)


def _block(kind: Function) -> Any:
    return call(kind, CONFIG, SelfAttention(CONFIG), SwiGLU(CONFIG.d_model, CONFIG.d_ff), RMSNorm)


def _probe_block(factory: Function) -> Findings:
    module, reference, (x, angles, mask) = _block(factory), _block(Block), _inputs()
    if fault := _share_weights(module, reference):
        yield fault
        return
    imitate = partial(_wrap, reference, x, angles, mask)
    got = call(module, x, angles, mask, None)
    yield from _explain(got, imitate, BLOCK_MISTAKES) or [Passed("block")]
    cache: Cache = {}
    call(module, x, angles, mask, cache)
    yield Passed("handed-on") if cache else Failed("cache-unused.not-passed")


def _wrap(parts: Block, x: Tensor, angles: Tensor, mask: Tensor, quirks: Quirks) -> Tensor:
    def attend(x: Tensor) -> Tensor:
        return parts.self_attention(x, angles, mask)

    first, second, feed = parts.self_norm, parts.feed_norm, parts.feed_forward
    if "norm-shared/swapped" in quirks:
        first, second = second, first
    second = first if "norm-shared" in quirks else second
    first = nn.Identity() if "norm-missing" in quirks else first
    second = nn.Identity() if "norm-missing/feed" in quirks else second
    if "post-norm" in quirks:
        x = first(x + attend(x))
        return second(x + feed(x))
    kept = first(x) if "residual-normed" in quirks else x
    middle = attend(first(x)) + (0 if "residual-missing" in quirks else kept)
    kept = second(middle) if "residual-normed/feed" in quirks else middle
    kept = x if "residual-stale" in quirks else kept
    fed = feed(second(x if "side-by-side" in quirks else middle))
    return fed + (0 if "residual-missing/feed" in quirks else kept)


def _probe_model(factory: Function) -> Findings:
    layers = [_block(Block) for _ in range(CONFIG.n_layers)]
    module, reference = call(factory, _VOCAB, CONFIG, layers, RMSNorm), GPT(_VOCAB, CONFIG)
    if fault := _share_weights(module, reference):
        yield fault
        return
    ids = torch.randint(_VOCAB, (_BATCH, _LENGTH))
    got = call(module, ids)
    if faults := _explain(got, partial(_predict, reference, ids), MODEL_MISTAKES):
        yield from faults
        return
    yield Passed("logits")
    if got.requires_grad:  # the lesson trains this model too
        got.sum().backward()
    reference(ids).sum().backward()
    slope, wanted = module.embedding.tokens.weight.grad, reference.embedding.tokens.weight.grad
    if slope is None or wanted is None or not close(slope, wanted, 1e-3):
        yield Failed("gradient-cut")

    cache: Cache = {}
    call(module, ids[:, :-1], cache=cache)
    if not cache:
        yield Failed("cache-unused.not-passed")
        return
    fed: list[int] = []
    layers[0].register_forward_pre_hook(lambda _, given: fed.extend(x.size(1) for x in given[:1]))
    try:
        last = call(module, ids, cache=cache)
    except Crash:
        if _LENGTH not in fed:
            raise
    if _LENGTH in fed:
        yield Failed("cache-refed")
    else:
        yield Passed("cache") if close(last, got[:, -1:]) else Failed("cache-differs.positions")


def _predict(parts: GPT, ids: Tensor, quirks: Quirks) -> Tensor:
    _, angles, mask = _inputs()
    if "rope-base" in quirks:
        angles = rotary_angles(torch.arange(_LENGTH), CONFIG.d_k)
    if "rope-base/smollm2" in quirks:
        angles = rotary_angles(torch.arange(_LENGTH), CONFIG.d_k, 100_000)
    table = parts.embedding.tokens.weight
    x = start = table[ids] * (CONFIG.d_model**0.5 if "embedding-scaled" in quirks else 1)
    for layer in parts.layers:
        output = layer(start if "layers-not-chained" in quirks else x, angles, mask)
        x = x + output if "residual-twice" in quirks else output
    logits = (x if "last-norm-missing" in quirks else parts.norm(x)) @ table.T
    if "not-logits/log" in quirks:
        return logits.log_softmax(dim=-1)
    return logits.softmax(dim=-1) if "not-logits" in quirks else logits
