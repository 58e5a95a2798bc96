import pytest
import torch
from torch.nn.functional import cross_entropy, pad

from lessons_lib.checks import check_accumulation
from tests.checks.verdicts import assert_names, assert_passes, assert_verdict


def loss_of(model, source, target, **options):
    scores, labels = model(source, target[:, :-1]), target[:, 1:]
    return cross_entropy(scores.flatten(0, 1), labels.flatten(), **{"ignore_index": 0} | options)


def real_labels(target):
    return (target[:, 1:] != 0).sum()


def make(size=real_labels, divide=True, clear="first", move="last", **options):
    def step(model, optimizer, pieces):
        total = sum(size(target) for _, target in pieces) if divide else 1
        if clear == "first":
            optimizer.zero_grad()
        for source, target in pieces:
            if clear == "each":
                optimizer.zero_grad()
            (loss_of(model, source, target, **options) * size(target) / total).backward()
            if move == "each":
                optimizer.step()
        if move == "last":
            optimizer.step()
        if clear == "last":
            optimizer.zero_grad()

    return step


def divides_the_gradient(model, optimizer, pieces):
    model.zero_grad()
    for piece in pieces:
        loss_of(model, *piece, reduction="sum").backward()
    for weight in model.parameters():
        weight.grad /= sum(real_labels(target) for _, target in pieces)
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()


def one_backward(model, optimizer, pieces):
    optimizer.zero_grad()
    total = sum(loss_of(model, *piece, reduction="sum") for piece in pieces)
    (total / sum(real_labels(target) for _, target in pieces)).backward()
    optimizer.step()


def one_batch(model, optimizer, pieces):
    sources, targets = zip(*pieces, strict=True)
    targets = [pad(target, (0, 9 - target.size(1))) for target in targets]
    make()(model, optimizer, [(torch.cat(sources), torch.cat(targets))])


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, make()),
        (None, make(clear="last")),
        (None, divides_the_gradient),
        ("no-step", make(move="never")),
        ("pieces-equal", make(size=lambda target: 1)),
        ("pieces-summed", make(size=lambda target: 1, divide=False)),
        ("never-divided", make(divide=False)),
        ("padding-weighed", make(size=lambda target: target[:, 1:].numel())),
        ("padding-weighed", make(size=torch.numel)),
        ("bos-weighed", make(size=torch.count_nonzero)),
        ("rows-weighed", make(size=len)),
        ("last-piece-only", make(clear="each")),
        ("no-zero-grad", make(clear="never")),
        ("step-per-piece", make(clear="each", move="each")),
        ("all-in-memory", one_backward),
        ("all-in-memory", one_batch),
        ("unexplained", make(ignore_index=-100)),
    ],
)
def test_each_answer_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_accumulation, answer)


@pytest.mark.parametrize("pad_id", [5, 20])
def test_another_id_may_pad(pad_id):
    answer = make(size=lambda target: (target[:, 1:] != pad_id).sum(), ignore_index=pad_id)
    assert_passes(check_accumulation, answer, pad_id=pad_id)
    assert_names("unexplained", check_accumulation, make(), pad_id=pad_id)
