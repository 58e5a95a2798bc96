"""Checks for lesson 06: the target shift, the loss, and its mean over batches."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from lessons_lib.checks.cases import (
    Function,
    Quirks,
    call_on_copy,
    is_pair,
    judge,
    mismatch,
    padded_with,
)
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings, Passed
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import close, run_check
from lessons_lib.text import PAD

LOSS_MISTAKES = (
    *("softmax-twice", "padding-counted", "padding-counted/divisor", "padding-counted/sum"),
    *("row-means", "loss-summed", "loss-summed/rows", "log-missing", "sign-flipped"),
)


def check_shift(fn: Function, *, pad_id: int = PAD, lang: str | None = None) -> Report:
    """`fn(target)` takes padded rows from <bos> to <eos>, and returns (written, labels)."""
    return run_check("training", "shift", _probe_shift(fn, pad_id), lang=lang)


def _probe_shift(fn: Function, pad_id: int) -> Findings:
    for rows in ([[1, 5, 6, 7, 2], [1, 8, 2, 0, 0]], [[1, 4, 2]], [[1, 9, 2], [1, 2, 0]] * 2):
        target = padded_with(pad_id, rows)
        got, expected = call_on_copy(fn, target), (target[:, :-1], target[:, 1:])
        key = "unexplained"
        if is_pair(got, list):
            key = _shift_mistake(target, torch.tensor(got[0]), torch.tensor(got[1]), pad_id)
        if key == "unexplained":
            yield mismatch(key, (target,), got, expected)
            return
        if key:
            yield Failed(key, given=target, written=got[0], labels=got[1])
            return
    yield Passed("shift")


def _shift_mistake(target: Tensor, written: Tensor, labels: Tensor, pad_id: int) -> str:
    """The mistake's id, or "". What is read where the label is <pad> does not matter."""
    if written.dim() != 2 or labels.dim() != 2:
        return "unexplained"
    if len(written) != len(target) or len(labels) != len(target):
        return "shifted-batch"
    if written.shape != labels.shape:
        return "lengths-differ"

    def lessons(written: Tensor, labels: Tensor) -> list[list[int]]:
        taught = labels != pad_id
        return torch.cat([taught.nonzero().T, written[taught][None], labels[taught][None]]).tolist()

    if lessons(written, labels) == lessons(target[:, :-1], target[:, 1:]):
        return ""
    for key, read, label in (
        ("unshifted", written, labels),
        ("shift-reversed", written[0, :-1], labels[0, 1:]),
        ("shifted-twice", written[0, 2:], labels[0, :-2]),
    ):
        if read.numel() and read.equal(label):
            return key
    if written[0, 0] != target[0, 0]:
        return "bos-unread"
    return "unexplained" if target[0, -1] in labels[0] else "eos-untaught"


def check_loss(fn: Function, *, pad_id: int | None = PAD, lang: str | None = None) -> Report:
    """`fn(logits, labels)` takes (batch, target, vocab), and returns the mean over real tokens.

    `pad_id` is the label that must not count, such as -100. With None, every label is real.
    """
    return run_check("training", "loss", _probe_loss(fn, pad_id), lang=lang)


def _probe_loss(fn: Function, pad_id: int | None) -> Findings:
    tiny = torch.tensor([[[0.0, 1, 3], [2, 0, 1]], [[1, 2, 0], [0, 3, 1]]])
    drawn = [
        (tiny, [[1, 2], [2, 0]]),
        (2 * torch.randn(3, 4, 7), [[5, 3, 6, 2], [4, 2, 0, 0], [2, 0, 0, 0]]),
        (2 * torch.randn(2, 5, 5), [[4, 3, 4, 4, 2], [3, 4, 1, 4, 2]]),
    ]
    filler, imitate = pad_id or PAD, partial(imitate_loss, pad_id=pad_id)
    cases = [  # the pad id needs a column too
        (
            pad(logits, (0, max(0, filler + 1 - logits.size(-1))), value=-9),
            padded_with(filler, rows),
        )
        for logits, rows in drawn
    ]
    logits, labels = cases[1][0].clone().requires_grad_(), cases[1][1]
    loss = call(fn, logits, labels)
    if isinstance(loss, Tensor) and loss.numel() != 1:
        yield Failed("shape", got=tuple(loss.shape), expected=())
        return

    def number(*case: Tensor) -> Any:
        got = call(fn, *case)
        return got.item() if isinstance(got, Tensor) else got

    mistakes: Quirks = (*LOSS_MISTAKES, "softmax-missing", "softmax-axis")
    mistakes += tuple(f"padding-counted/{other}" for other in range(3) if other != pad_id)
    findings = list(judge("loss", number, imitate, cases, mistakes, styles=["smoothing"]))
    yield from findings
    if not isinstance(loss, Tensor) or not loss.requires_grad:
        yield Failed("gradient-cut")
    elif isinstance(findings[0], Passed):
        (got,) = torch.autograd.grad(loss, logits, allow_unused=True, materialize_grads=True)
        rights = (imitate(style, logits, labels) for style in ((), ("smoothing",)))
        flows = any(close(got, torch.autograd.grad(right, logits)[0]) for right in rights)
        yield Passed("gradient") if flows else Failed("gradient-cut.partly")
        if not math.isfinite(large := number(100 * logits.detach(), labels)):
            yield Failed("overflow", size=100 * logits.detach().max(), got=large)


def imitate_loss(quirks: Quirks, logits: Tensor, labels: Tensor, pad_id: int | None) -> Tensor:
    """The loss of code with these quirks: see `cases`."""
    if "softmax-twice" in quirks:
        logits = logits.softmax(dim=-1)
    scores = logits.log_softmax(dim=1 if "softmax-axis" in quirks else -1)
    scores = logits if "softmax-missing" in quirks else scores
    scores = scores.exp() if "log-missing" in quirks else scores
    costs = -scores.gather(-1, labels.clamp(min=0)[..., None])[..., 0]  # (batch, target)
    if "smoothing" in quirks:
        costs = 0.9 * costs - 0.1 * scores.mean(dim=-1)
    pad_id = next((other for other in range(3) if f"padding-counted/{other}" in quirks), pad_id)
    real = torch.ones_like(labels, dtype=torch.bool)
    if pad_id is not None and "padding-counted" not in quirks:
        real = labels != pad_id
    totals = (costs * (real | ("padding-counted/sum" in quirks))).sum(dim=1)
    totals = -totals if "sign-flipped" in quirks else totals
    counts = (real | ("padding-counted/divisor" in quirks)).sum(dim=1)
    if "row-means" in quirks:
        return (totals / counts).mean()
    if "loss-summed/rows" in quirks:
        return totals.mean()
    return totals.sum() / (1 if "loss-summed" in quirks else counts.sum())


def check_mean_loss(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(batch_losses, token_counts)` returns the loss per token over all the batches."""
    cases = [([1.0, 3.0], [30, 10]), ([2.5, 0.5, 4.0], [7, 20, 2]), ([1.5], [4])]
    mistakes = ("batch-means", "divided-twice", "wrong-divisor", "wrong-divisor/none")
    probes = judge("mean-loss", fn, _mean_loss, cases, mistakes)
    return run_check("training", "mean-loss", probes, lang=lang)


def _mean_loss(quirks: Quirks, losses: list[float], counts: list[int]) -> float:
    if "batch-means" in quirks:
        return sum(losses) / len(losses)
    if "divided-twice" in quirks:
        return sum(losses) / sum(counts)
    total = sum(loss * count for loss, count in zip(losses, counts, strict=True))
    if "wrong-divisor/none" in quirks:
        return total
    return total / (len(losses) if "wrong-divisor" in quirks else sum(counts))
