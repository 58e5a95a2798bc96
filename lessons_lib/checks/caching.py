"""Checks for lesson 07: the key-value cache, in one attention and in a whole decoder."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from lessons_lib.checks.cases import Function
from lessons_lib.checks.crashes import Crash, call
from lessons_lib.checks.findings import Failed, Finding, Findings, Note, Passed, Picture
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import close, run_check, wrong_shape
from lessons_lib.errors import InputError
from lessons_lib.model import causal_mask
from lessons_lib.text import BOS, PAD, UNK

_BATCH, _HEADS, _STEPS, _D_K = 2, 3, 5, 8
_PROMPT, _PADDED = 3, 2  # the length of a prompt, and how much of it may be padding


def check_cached_attention(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(q, k, v, cache)` returns the newest position's output. `cache` starts as an empty dict.

    `q`, `k`, `v` and the output are (batch, heads, 1, d_k).
    """
    return run_check("decoding", "cached-attention", _probe_attention(fn), lang=lang)


def _probe_attention(fn: Function) -> Findings:
    q, k, v = torch.randn(3, _BATCH, _HEADS, _STEPS, _D_K)
    # With one-hot values, the output of a step is its weights.
    weights = _attend_in_steps(fn, q, k, torch.eye(_STEPS, _D_K).expand_as(v))
    if isinstance(weights, Failed):
        yield weights
        return
    if fault := _sight_fault(weights[0, 0, :, :_STEPS].nan_to_num().abs() > 1e-7, "keys"):
        yield fault
        return
    got = _attend_in_steps(fn, q, k, v)
    expected = scaled_dot_product_attention(q, k, v, is_causal=True)
    if isinstance(got, Failed):
        yield got
    elif close(got, expected):
        large = _attend_in_steps(fn, 100 * q, k, v)
        overflows = isinstance(large, Tensor) and not large.isfinite().all()
        yield Failed("overflow") if overflows else Passed("cached-attention")
    elif any(
        close(got, scaled_dot_product_attention(q, k, v, is_causal=True, scale=scale))
        for scale in (1.0, 1 / _D_K)
    ):
        yield Failed("scale")
    else:
        yield _first_difference(got.transpose(1, 2), expected.transpose(1, 2))


def _attend_in_steps(fn: Function, q: Tensor, k: Tensor, v: Tensor) -> Tensor | Failed:
    cache: dict[Any, Any] = {}
    outputs = []
    for pieces in zip(*(whole.split(1, dim=2) for whole in (q, k, v)), strict=True):
        try:
            got = call(fn, *pieces, cache)
        except Crash:
            if fault := _axis_fault(cache):
                return fault
            raise
        if fault := wrong_shape(got, pieces[0].shape):
            return _axis_fault(cache) or fault
        outputs.append(got)
    return torch.cat(outputs, dim=2)


def _axis_fault(cache: dict[Any, Any]) -> Failed | None:
    """Once a step has gone wrong, a kept tensor that grew along another axis says why."""
    grown = [(2 * _BATCH, _HEADS, 1, _D_K), (_BATCH, 2 * _HEADS, 1, _D_K)]
    grown.append((_BATCH, _HEADS, 1, 2 * _D_K))
    for entry in cache.values():
        for kept in entry if isinstance(entry, tuple | list) else [entry]:
            if isinstance(kept, Tensor) and kept.shape in grown:
                return Failed("cache-axis", new=(_BATCH, _HEADS, 1, _D_K), got=tuple(kept.shape))
    return None


def _sight_fault(seen: Tensor, caption: str) -> Failed | None:
    """`seen` (steps, steps) says which steps each step drew on."""
    causal = causal_mask(len(seen))
    if seen.equal(causal):
        return None
    picture, past = Picture.of(seen, causal, caption), seen.tril(-1)
    if not past.any():
        return Failed("past-forgotten", picture)
    if not past[:, 1:].any():
        return Failed("first-key-only", picture)
    if not seen.diagonal()[1:].any():
        return Failed("own-key-missing", picture)
    return Failed("past-forgotten.partly", picture)


def _first_difference(got: Tensor, expected: Tensor) -> Failed:
    """Both are (batch, steps, ...)."""
    step = next(i for i in range(got.size(1)) if not close(got[:, i], expected[:, i]))
    change = (got[:, step] - expected[:, step]).abs().max()
    return Failed("unexplained.cache", step=step, change=change)


def check_cached_decoding(
    full: Function,
    step: Function,
    *,
    vocab_size: int = 8,
    pad_id: int = PAD,
    prompts: bool = False,
    lang: str | None = None,
) -> Report:
    """A decoder that is fed one token at a time gives what it gives for all of them at once.

    `full(ids)` maps (batch, target) to (batch, target, n). `step(ids, cache)` maps (batch, 1) to
    (batch, 1, n) or (batch, n), with a dict that starts empty. The batch holds 2 examples, and
    only ids below `vocab_size` are used. Both are called in the mode that they are in.

    Prompts of several tokens are tried if `step` can read one, and left padding if it changes
    nothing in `full`. `prompts=True` declares that both must work.
    """
    if vocab_size < UNK + 3:
        raise InputError(f"vocab_size={vocab_size} leaves too few ids to probe. Give 6 or more.")
    probes = _probe_decoder(_Decoder(full, step), vocab_size, pad_id, prompts)
    return run_check("decoding", "cached-decoding", probes, lang=lang, preserve=full)


@dataclass(frozen=True)
class _Decoder:
    full: Function
    step: Function

    def at_once(self, ids: Tensor) -> Tensor:
        return call(self.full, ids).detach().clamp(min=-1e4)

    def in_steps(self, ids: Tensor, prompt: int = 1) -> Tensor:
        """The first `prompt` tokens go in together."""
        cache: dict[Any, Any] = {}
        pieces = ids.split([prompt] + [1] * (ids.size(1) - prompt), dim=1)
        outputs = [call(self.step, piece, cache) for piece in pieces]
        rows = [output[:, None] if output.dim() == 2 else output for output in outputs]
        return torch.cat(rows, dim=1).detach().clamp(min=-1e4)


def _agree(got: Tensor, expected: Tensor) -> bool:
    return close(got, expected, 1e-4 * max(1.0, float(expected.std(dim=-1).median()) / 2))


def _probe_decoder(decoder: _Decoder, vocab_size: int, pad_id: int, prompts: bool) -> Findings:
    full, step, at_once, in_steps = decoder.full, decoder.step, decoder.at_once, decoder.in_steps
    words = torch.tensor([index for index in range(UNK + 1, vocab_size) if index != pad_id])
    picks = torch.randint(len(words), (_BATCH, _STEPS))
    ids, others = words[picks], words[(picks + 1) % len(words)]
    ids[:, 0] = BOS if pad_id != BOS else PAD
    for output in (call(full, ids), call(step, ids[:, :1], {})):
        if not isinstance(output, Tensor):
            yield Failed(
                "shape.not-a-tensor", got=type(output).__name__, expected="(batch, ..., n)"
            )
            return
    expected, got = at_once(ids), in_steps(ids)
    if fault := wrong_shape(got, expected.shape):
        yield fault
    elif not (got.isfinite().all() and expected.isfinite().all()):
        yield Failed("not-finite")
    elif not close(at_once(ids), expected) or not close(in_steps(ids), got):
        yield Failed("dropout-in-eval", name="step" if close(at_once(ids), expected) else "full")
    elif _agree(got, expected):
        yield Passed("cached-decoding")
        prompt = _prompt(decoder, ids, declared=prompts)
        yield prompt
        lengths = (1, _PROMPT) if isinstance(prompt, Passed) else (1,)
        yield _left_padding(decoder, ids, pad_id, lengths, declared=prompts)
    elif (sight := _sight(at_once, ids, others)).triu(1).any():
        yield Failed("future-leak", Picture.of(sight, causal_mask(_STEPS)))
    else:
        seen = _sight(in_steps, ids, others)
        fault = None if seen.equal(sight) else _sight_fault(seen, "positions")
        run = torch.full_like(ids, int(words[0]))
        if not fault and _all_alike(in_steps(run)) and not _all_alike(at_once(run)):
            fault = Failed("positions-restart", run=run[0])
        yield fault or _first_difference(got, expected)


def _prompt(decoder: _Decoder, ids: Tensor, *, declared: bool) -> Finding:
    """A `step` that was written for one token is right as it is, so see what it makes of three."""
    expected = decoder.at_once(ids)
    try:
        read = decoder.in_steps(ids[:, :_PROMPT], _PROMPT)
    except Crash:
        if declared:
            raise
        return Note("one-token")
    if read.size(1) != _PROMPT and not declared:  # it may have read the last token alone
        return Note("one-token")
    if not _agree(read, expected[:, _PROMPT - read.size(1) : _PROMPT]):
        meant = declared or decoder.step == decoder.full
        return Failed("prompt-misread", ids=ids[0, :_PROMPT]) if meant else Note("one-token")
    got, expected = decoder.in_steps(ids, _PROMPT)[:, read.size(1) :], expected[:, _PROMPT:]
    if _agree(got, expected):
        return Passed("prompt")
    change = (got - expected).abs().max()
    return Failed("prompt-miscounted", ids=ids[0], prompt=_PROMPT, change=change)


def _left_padding(
    decoder: _Decoder, ids: Tensor, pad_id: int, prompts: tuple[int, ...], *, declared: bool
) -> Finding:
    """Only the first row is padded, so one position cannot serve both."""
    real = _STEPS - _PADDED
    padded = torch.stack([pad(ids[0, :real], (_PADDED, 0), value=pad_id), ids[1]])
    bare, expected = decoder.at_once(ids)[0, :real], decoder.at_once(padded)[:, -real:]
    if not _agree(expected[0], bare):
        fault = Failed("left-padding.full", ids=padded[0], change=(expected[0] - bare).abs().max())
        return fault if declared else Note("no-left-padding")
    for prompt in prompts:
        if not _agree(got := decoder.in_steps(padded, prompt)[:, -real:], expected):
            return Failed("left-padding", ids=padded, change=(got - expected).abs().max())
    return Passed("left-padding")


def _sight(decode: Callable[[Tensor], Tensor], ids: Tensor, others: Tensor) -> Tensor:
    """Which output (row) moves when each id (column) is replaced."""
    before = decode(ids)
    changed = [decode(torch.where(one, others, ids)) for one in torch.eye(_STEPS, dtype=torch.bool)]
    return torch.stack([(after - before).abs().amax(dim=(0, 2)) for after in changed], 1) > 1e-6


def _all_alike(outputs: Tensor) -> bool:
    return close(outputs, outputs[:, :1].expand_as(outputs))
