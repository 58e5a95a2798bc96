import pytest
import torch
from torch.nn import functional as F

from lessons_lib.checks import check_overfit, check_training_step
from lessons_lib.text import Batch
from lessons_lib.training import batch_loss
from tests.checks.verdicts import assert_names, assert_pairs_fail, assert_passes, assert_verdict

SHARED = ["", "no-zero-grad", "no-backward", "no-step", "unshifted", "padding-counted"]
BUGS = [*SHARED, "gradient-erased", "step-before-backward", "shifted-twice", "wrong-update"]


def step(*bugs, style="plain"):
    def fn(model, optimizer, source, target):
        by = 0 if "unshifted" in bugs else 2 if "shifted-twice" in bugs else 1
        log_probs = model(source, target[:, : target.size(1) - by])
        criterion = F.cross_entropy if style == "clipped" else F.nll_loss
        ignored = -100 if "padding-counted" in bugs else 0
        loss = criterion(log_probs.mT, target[:, by:], ignore_index=ignored)
        if style != "zero last" and "no-zero-grad" not in bugs:
            optimizer.zero_grad(set_to_none=style == "plain")
        if "step-before-backward" in bugs:
            optimizer.step()
        if "no-backward" not in bugs:
            (2 * loss if "wrong-update" in bugs else loss).backward()
        if style == "clipped":
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        if "gradient-erased" in bugs:
            optimizer.zero_grad()
        if not {"no-step", "step-before-backward"} & set(bugs):
            optimizer.step()
        if style == "zero last" and "no-zero-grad" not in bugs:
            model.zero_grad()
        return loss.item()

    return fn


@pytest.mark.parametrize("style", ["plain", "clipped", "zero last"])
@pytest.mark.parametrize("bug", BUGS)
def test_training_step(style, bug):
    assert_verdict(bug or None, check_training_step, step(bug, style=style))


def test_pairs_never_pass():
    assert_pairs_fail(check_training_step, step, BUGS)


def test_the_librarys_loss_passes_as_a_number_only():
    def fn(model, optimizer, source, target):
        loss = batch_loss(model, Batch(source, target))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    assert_passes(check_training_step, lambda *given: fn(*given).item())
    assert_names("loss-not-float", check_training_step, fn)


def overfit(*bugs, kind=torch.optim.Adam, rate=1e-2):
    def fn(model, source, target, steps):
        optimizer = kind(model.parameters(), lr=rate, maximize="loss-not-falling" in bugs)
        steps = 1 if "step-count" in bugs else steps
        losses = [step(*bugs)(model, optimizer, source, target) for _ in range(steps)]
        return losses[0 if "first-loss" in bugs else -1]

    return fn


@pytest.mark.parametrize(("kind", "rate"), [(torch.optim.AdamW, 1e-3), (torch.optim.SGD, 0.5)])
@pytest.mark.parametrize("bug", [*SHARED, "step-count", "first-loss", "loss-not-falling"])
def test_overfit(kind, rate, bug):
    assert_verdict(bug or None, check_overfit, overfit(bug, kind=kind, rate=rate))


def test_a_reversed_shift_is_named():
    def fn(model, optimizer, source, target):
        loss = F.nll_loss(model(source, target[:, 1:]).mT, target[:, :-1], ignore_index=0)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    assert_names("shift-reversed", check_training_step, fn)
