"""The checks of article and headline as one sequence: its rows, its loss mask and its mask."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lessons_lib.checks.cases import Case, Function, Quirks, judge
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check, wrong_shape
from lessons_lib.text import BOS, EOS, PAD, pad

Rows = list[list[int]]

JOIN_MISTAKES = (
    *("unshifted", "unshifted/cut", "shifted-twice", "shift-reversed", "padding-between"),
    *("padded-left", "border-lost", "border-lost/eos", "headline-first", "parts-shifted"),
)
LOSS_MISTAKES = (
    *("prompt-counted", "bos-counted", "first-word-missed", "eos-masked", "eos-masked/padding"),
    *("padding-counted", "eos-padding-counted", "first-row-only", "mask-inverted"),
    "ended-by-article",
)
PREFIX_MISTAKES = (
    *("prefix-causal", "future-leak", "prefix-sees-headline", "prefix-length"),
    *("prefix-length/short", "prefix-hidden", "both-rules", "self-hidden"),
    *("future-leak/headline", "mask-transposed", "mask-inverted"),
)


def check_join(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(sources, targets)` takes two lists of lists of ids.

    Returns what a decoder-only model reads, and the labels: (batch, length), padded on the right.
    """
    return run_check("joining", "join", _probe_join(fn), lang=lang)


def check_loss_mask(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(labels)` is True after each row's <bos>, up to and with the headline's <eos>.

    The padding that follows may be <pad> or <eos>.
    """
    rows = [[6, EOS, BOS, 7, 8, EOS, PAD]], [[6, 7, 5, EOS, BOS, 8, EOS], [EOS, BOS, 9, 4, EOS]]
    cases = [(pad(each),) for each in rows]
    cases += [(labels.masked_fill(labels == PAD, EOS),) for (labels,) in cases]
    probes = _probe_mask("loss-mask", fn, _counted, cases, LOSS_MISTAKES)
    return run_check("joining", "loss-mask", probes, lang=lang)


def check_prefix_mask(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(length, n_prefix)` is (queries, keys): the causal mask, and the first keys for all."""
    cases = [(4, 2), (7, 4), (5, 1), (3, 3), (3, 0)]
    probes = _probe_mask("prefix-mask", fn, _prefix, cases, PREFIX_MISTAKES)
    return run_check("joining", "prefix-mask", probes, lang=lang)


def _probe_join(fn: Function) -> Findings:
    tiny = [[5, 6, EOS]], [[BOS, 7, EOS]]
    batch = (
        [[5, EOS], [6, 7, 8, 9, EOS], [4, 4, EOS]],
        [[BOS, 8, 9, 6, EOS], [BOS, 7, 5, EOS], [BOS, 4, EOS]],
    )
    got = call(fn, *([list(row) for row in rows] for rows in tiny))
    if not isinstance(got, tuple | list) or [type(part) for part in got] != [Tensor, Tensor]:
        yield Failed("not-two-tensors", got=type(got).__name__)
    elif got[0].is_floating_point():
        yield Failed("not-long", dtype=got[0].dtype)
    else:
        yield from judge("join", fn, _join, [tiny, batch], JOIN_MISTAKES, styles=["shifted-first"])


def _join(quirks: Quirks, sources: Rows, targets: Rows) -> tuple[Tensor, Tensor]:
    if "padding-between" in quirks:
        sources = pad(sources).tolist()
    if "border-lost" in quirks:
        targets = [target[1:] for target in targets]
    if "border-lost/eos" in quirks:
        sources = [source[:-1] for source in sources]
    pairs = list(zip(sources, targets, strict=True))
    if "parts-shifted" in quirks:
        return pad([s[:-1] + t[:-1] for s, t in pairs]), pad([s[1:] + t[1:] for s, t in pairs])
    rows = [t + s if "headline-first" in quirks else s + t for s, t in pairs]
    joined = pad([row[::-1] for row in rows]).flip(1) if "padded-left" in quirks else pad(rows)
    step = 2 if "shifted-twice" in quirks else 1
    ids, labels = joined[:, :-step], joined[:, step:]
    if "shifted-first" in quirks:  # a short row's last <eos> is then never read, which is as good
        ids = ids.masked_fill(labels == PAD, PAD)
    if "unshifted" in quirks:
        return joined, joined
    if "unshifted/cut" in quirks:
        return ids, ids
    return (labels, ids) if "shift-reversed" in quirks else (ids, labels)


def _probe_mask(
    name: str, fn: Function, imitate: Function, cases: Sequence[Case], mistakes: Sequence[str]
) -> Findings:
    got = call(fn, *cases[0])
    if fault := wrong_shape(got, imitate((), *cases[0]).shape):
        yield fault
    elif got.dtype != torch.bool:
        yield Failed("not-boolean", dtype=got.dtype)
    else:  # the evidence is shorter in ones and zeros
        yield from judge(name, lambda *case: fn(*case).int(), imitate, cases, mistakes)


def _counted(quirks: Quirks, labels: Tensor) -> Tensor:
    places = torch.arange(labels.size(1))
    bos = (labels == BOS).int().argmax(dim=1, keepdim=True)  # (batch, 1)
    eos = ((labels == EOS) & (places > bos)).int().argmax(dim=1, keepdim=True)
    if "ended-by-article" in quirks:
        eos = (labels == EOS).int().argmax(dim=1, keepdim=True)
    if "first-row-only" in quirks:
        bos, eos = bos[:1].expand_as(bos), eos[:1].expand_as(eos)
    first = bos + 1 - int("bos-counted" in quirks) + ("first-word-missed" in quirks)
    begun = (places >= first) | ("prompt-counted" in quirks)
    going = (places <= eos - int("eos-masked" in quirks)) | ("padding-counted" in quirks)
    if "eos-padding-counted" in quirks:
        going = labels != PAD
    if "eos-masked/padding" in quirks:  # whichever id pads this batch is left out
        going = labels != (PAD if (labels == PAD).any() else EOS)
    counted = begun & going
    return (~counted if "mask-inverted" in quirks else counted).int()


def _prefix(quirks: Quirks, length: int, n_prefix: int) -> Tensor:
    keys = torch.arange(length)
    queries = keys[:, None]
    n_prefix += ("prefix-length" in quirks) - ("prefix-length/short" in quirks)
    past = (keys <= queries - int("self-hidden" in quirks)) | ("future-leak" in quirks)
    if "future-leak/headline" in quirks:
        past = past | (queries >= n_prefix)
    prefix = (queries if "prefix-sees-headline" in quirks else keys) < n_prefix
    prefix = prefix & ("prefix-causal" not in quirks)
    mask = past & prefix if "both-rules" in quirks else past | prefix
    if "prefix-hidden" in quirks:
        mask = mask & ((keys < n_prefix) == (queries < n_prefix))
    mask = mask.T if "mask-transposed" in quirks else mask
    return (~mask if "mask-inverted" in quirks else mask).int()
