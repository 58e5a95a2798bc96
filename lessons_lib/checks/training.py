"""Checks for lessons 06 and 12: one training step, and overfitting one batch."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from lessons_lib.checks.cases import Function, Quirks, judge, padded_with
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings, Passed
from lessons_lib.checks.loss import LOSS_MISTAKES, imitate_loss
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import close, run_check
from lessons_lib.text import PAD

_VOCAB, _STEPS = 10, 30
_SOURCE = [[4, 5, 6, 2], [7, 8, 2, 0]]
_TARGETS = ([[1, 5, 6, 9, 2], [1, 8, 2, 0, 0]], [[1, 7, 2, 0, 0, 0], [1, 4, 9, 5, 3, 2]])
# The columns of the target that are read, and those that are the labels.
_SHIFTS = {
    "unshifted": (slice(None), slice(None)),
    "unshifted/start": (slice(-1), slice(-1)),
    "unshifted/end": (slice(1, None), slice(1, None)),
    "shifted-twice": (slice(-2), slice(2, None)),
    "shift-reversed": (slice(1, None), slice(-1)),
}


def _predict(weights: Tensor, source: Tensor, written: Tensor) -> Tensor:
    # The small factor keeps the gradient's norm far below 1, where clipping changes nothing.
    last, read = weights[0, written % _VOCAB], weights[1, source % _VOCAB]  # a pad id may be large
    logits = 0.25 * (last + read.mean(dim=1, keepdim=True))
    return logits.log_softmax(dim=-1)


class TinyModel(nn.Module):
    """Predicts from the source and the last token alone, and notes what is done to it."""

    def __init__(self, pad_id: int = PAD) -> None:
        super().__init__()
        width = max(_VOCAB, pad_id + 1)
        drawn = torch.randn(2, _VOCAB, width, generator=torch.Generator().manual_seed(0))
        self.weights = nn.Parameter(4 * drawn)
        self.used: list[Tensor] = []  # the weights at each forward pass
        self.stale: list[bool] = []  # at each backward pass, whether an old gradient was left
        self.weights.register_hook(lambda _: self.stale.append(self.has_gradient()))

    def has_gradient(self) -> bool:
        return self.weights.grad is not None and bool(self.weights.grad.any())

    def forward(self, source: Tensor, written: Tensor) -> Tensor:
        self.used.append(self.weights.detach().clone())
        return _predict(self.weights, source, written)


def _loss(weights: Tensor, pad_id: int, quirks: Quirks, source: Tensor, target: Tensor) -> Tensor:
    shifts = [_SHIFTS[quirk] for quirk in quirks if quirk in _SHIFTS]
    read, labels = shifts[0] if shifts else (slice(-1), slice(1, None))
    predicted = _predict(weights, source, target[:, read])
    return imitate_loss(quirks, predicted, target[:, labels], pad_id)


def _judge_loss(got: Any, weights: Tensor, pad_id: int, source: Tensor, target: Tensor) -> Findings:
    """Explain the loss that was returned for one batch."""
    if isinstance(got, Tensor) and got.requires_grad:
        yield Failed("loss-not-float")
    mistakes = (*_SHIFTS, *LOSS_MISTAKES)
    imitate, cases = partial(_loss, weights, pad_id), [(source, target)]
    for finding in judge("loss", lambda *_: got, imitate, cases, mistakes, styles=["smoothing"]):
        if finding.key.startswith(("unshifted", "shift")):
            finding.key += ".loss"
        yield finding


def check_training_step(fn: Function, *, pad_id: int = PAD, lang: str | None = None) -> Report:
    """`fn(model, optimizer, source, target)` shifts, moves the weights once, and returns the loss.

    `model(source, written)` gives log-probabilities. The gradient may be clipped to norm 1.
    """
    return run_check("training", "training-step", _probe_step(fn, pad_id), lang=lang)


def _probe_step(fn: Function, pad_id: int) -> Findings:
    model, source = TinyModel(pad_id), padded_with(pad_id, _SOURCE)
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    steps: list[int] = []  # at each step of the optimizer, the backward passes so far
    optimizer.register_step_pre_hook(lambda *_: steps.append(len(model.stale)))
    for target in (padded_with(pad_id, rows) for rows in _TARGETS):
        before = model.weights.detach().clone().requires_grad_()
        got = call(fn, model, optimizer, source, target)
        findings = list(_judge_loss(got, before, pad_id, source, target))
        move = (before - model.weights).detach()
        if not model.stale:
            yield Failed("no-backward")
        elif not steps:
            yield Failed("no-step")
        elif steps[0] == 0:
            yield Failed("step-before-backward")
        elif not move.any():
            yield Failed("gradient-erased")
        elif any(model.stale):
            yield Failed("no-zero-grad")
        elif all(isinstance(finding, Passed) for finding in findings):
            losses = (
                _loss(before, pad_id, style, source, target) for style in ((), ("smoothing",))
            )
            right = any(close(move, torch.autograd.grad(loss, before)[0]) for loss in losses)
            yield Passed("update") if right else Failed("wrong-update")
        yield from findings


def check_overfit(fn: Function, *, pad_id: int = PAD, lang: str | None = None) -> Report:
    """`fn(model, source, target, steps)` trains on that one batch, and returns the last loss."""
    return run_check("training", "overfit", _probe_overfit(fn, pad_id), lang=lang)


def _probe_overfit(fn: Function, pad_id: int) -> Findings:
    model = TinyModel(pad_id)
    source, target = padded_with(pad_id, _SOURCE), padded_with(pad_id, _TARGETS[0])
    start = model.weights.detach().clone()
    got = call(fn, model, source, target, _STEPS)
    first, last = (
        float(_loss(w, pad_id, (), source, target)) for w in (start, model.weights.detach())
    )
    if not model.stale:
        yield Failed("no-backward")
        return
    if model.weights.equal(start):
        yield Failed("no-step.overfit", steps=_STEPS)
    elif any(model.stale):
        yield Failed("no-zero-grad")
    elif len(model.stale) != _STEPS and last > 0.1:  # stopping at a loss near 0 is fine
        yield Failed("step-count", steps=_STEPS, got=len(model.stale))

    # The last loss may be measured before the last move or after it.
    verdicts = [
        list(_judge_loss(got, weights, pad_id, source, target)) for weights in model.used[-2:]
    ]
    passed = [verdict for verdict in verdicts if isinstance(verdict[-1], Passed)]
    if passed:
        yield from passed[0]
        yield (
            Passed("falls") if last < first else Failed("loss-not-falling", first=first, last=last)
        )
    elif isinstance(got, float) and abs(got - first) < 1e-4:
        yield Failed("first-loss", got=got, last=last)
    else:
        yield from verdicts[-1]
