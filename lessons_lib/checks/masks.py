"""Checks for lesson 04: the causal mask and the padding mask."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lessons_lib.checks.cases import Function, padded_with, show
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings, Note, Passed, Picture
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check, wrong_shape
from lessons_lib.errors import InputError
from lessons_lib.text import PAD

_CONVENTIONS = {"keep": "True / False", "hide": "False / True", "additive": "0 / -inf"}
_CONVENTIONS["boolean"] = _CONVENTIONS["keep"]  # the course's own rule: 1 and 0 will not do


def check_causal_mask(fn: Function, mask: str = "keep", *, lang: str | None = None) -> Report:
    """`fn(length)` returns a (queries, keys) mask. `mask` is one of the conventions above."""
    return run_check("masks", "causal-mask", _probe_causal(fn, _convention(mask)), lang=lang)


def check_padding_mask(
    fn: Function, mask: str = "keep", *, pad_id: int = PAD, lang: str | None = None
) -> Report:
    """`fn(ids)` takes (batch, keys). Its mask broadcasts to (batch, heads, queries, keys)."""
    probes = _probe_padding(fn, _convention(mask), pad_id)
    return run_check("masks", "padding-mask", probes, lang=lang)


def _convention(mask: str) -> str:
    if mask not in _CONVENTIONS:
        raise InputError(f'mask={mask!r} is no convention. Use "keep", "hide" or "additive".')
    return mask


def _allowed(got: Any, convention: str, shape: tuple[int, ...]) -> Tensor | Failed:
    """Where attention is allowed, or the fault if `got` is no mask of this convention."""
    mask = torch.as_tensor(got) if isinstance(got, list | np.ndarray) else got
    if not isinstance(mask, Tensor):
        return Failed("shape.not-a-tensor", got=type(mask).__name__, expected=shape)
    if convention == "boolean" and mask.dtype != torch.bool:
        return Failed("mask-values.dtype", dtype=mask.dtype)
    numbers = mask.double()
    marked = numbers <= -1e4 if convention == "additive" else numbers == 1
    if not (marked | (numbers == 0)).all():
        values = show(sorted(set(map(str, mask.flatten().tolist())))).replace("'", "")
        pair = _CONVENTIONS[convention]
        return Failed("mask-values", values=values, convention=convention, pair=pair)
    return marked if convention in ("keep", "boolean") else ~marked


def _probe_causal(fn: Function, convention: str) -> Findings:
    for length in (4, 1, 2, 7, 33):
        allowed = _allowed(call(fn, length), convention, (length, length))
        if isinstance(allowed, Failed):
            yield allowed
            return
        while allowed.dim() > 2 and len(allowed) == 1:
            allowed = allowed[0]
        if fault := wrong_shape(allowed, (length, length)) or _causal_fault(allowed):
            yield fault
            return
    yield Passed("causal-mask")


def _causal_fault(allowed: Tensor) -> Failed | None:
    everything = torch.ones_like(allowed)
    expected = everything.tril()
    if allowed.equal(expected):
        return None
    known = {
        "mask-missing": everything,
        "mask-inverted": ~expected,
        "mask-transposed": expected.T,
        "off-by-one": everything.tril(1),
        "off-by-one.self": everything.tril(-1),
    }
    leaks = allowed & ~expected
    key = next((key for key, grid in known.items() if allowed.equal(grid)), None)
    query, column = (leaks if leaks.any() else expected & ~allowed).nonzero()[0].tolist()
    picture = Picture.of(allowed, expected, "keys") if len(allowed) < 10 else None
    key = key or ("future-leak" if leaks.any() else "past-hidden")
    return Failed(key, picture, length=len(allowed), query=query, column=column)


def _probe_padding(fn: Function, convention: str, pad_id: int) -> Findings:
    for rows in (
        [[5, 6, 2, 0, 0], [1, 3, 7, 4, 2]],
        [[4, 2, 0], [2, 0, 0], [9, 8, 2]],
        [[7, 8, 2, 0]],
        [[4, 2], [5, 2]],
        [[1, 300, 2, 0], [256, 70000, 3, 2]],  # in 8 bits, 256 is 0
    ):
        ids = padded_with(pad_id, rows)
        batch, keys = ids.shape
        allowed = _allowed(call(fn, ids), convention, (batch, 1, 1, keys))
        if (
            fault := allowed
            if isinstance(allowed, Failed)
            else _padding_fault(allowed, ids, pad_id)
        ):
            yield fault
            return
        if isinstance(allowed, Tensor) and allowed.dim() > 1 and allowed.size(-2) > 1:
            yield Note("self-attention-only")
    yield Passed("padding-mask")


def _padding_fault(allowed: Tensor, ids: Tensor, pad_id: int) -> Failed | None:
    batch, keys = ids.shape
    shape = (1,) * (4 - allowed.dim()) + tuple(allowed.shape)
    real = ids != pad_id
    if shape == (batch, 1, keys, 1):
        return Failed("queries-masked.shape", ids=tuple(ids.shape), got=tuple(allowed.shape))
    if shape not in ((batch, 1, 1, keys), (batch, 1, keys, keys)):
        return Failed("mask-axes", ids=tuple(ids.shape), got=tuple(allowed.shape))
    seen = allowed.reshape(batch, -1, keys).expand(batch, keys, keys)  # (batch, queries, keys)
    expected = real[:, None, :].expand_as(seen)
    if seen.equal(expected):
        return None
    if seen.equal(~expected):
        key = "mask-inverted.padding"
    elif seen.equal(expected.mT) or seen.equal(expected & expected.mT):
        key = "queries-masked"
    else:
        key = "padding-unmasked" if (seen & ~expected).any() else "words-hidden"
    row = int((seen != expected).nonzero()[0, 0])
    return Failed(key, Picture.of(seen[row], expected[row], "keys"), ids=ids, row=ids[row])
