import pytest
import torch

from lessons_lib.checks import check_join, check_loss_mask, check_prefix_mask
from lessons_lib.decoding import pad_left
from lessons_lib.model import causal_mask, decoder_mask
from lessons_lib.text import BOS, EOS, PAD, pad
from lessons_lib.training import shift
from tests.checks.verdicts import assert_verdict


def rows(sources, targets, join=list.__add__):
    return list(map(join, sources, targets))


def apart(read, labels):
    return lambda *lists: (pad(rows(*lists, read)), pad(rows(*lists, labels)))


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, lambda s, t: shift(pad(rows(s, t)))),
        (None, apart(lambda s, t: s + t[:-1], lambda s, t: s[1:] + t)),
        ("unshifted", lambda s, t: (pad(rows(s, t)), pad(rows(s, t)))),
        ("unshifted", apart(lambda s, t: s + t[:-1], lambda s, t: s + t[:-1])),
        ("shifted-twice", apart(lambda s, t: s + t[:-2], lambda s, t: s[2:] + t)),
        ("shift-reversed", lambda s, t: shift(pad(rows(s, t)))[::-1]),
        ("padding-between", lambda s, t: shift(torch.cat([pad(s), pad(t)], 1))),
        ("padded-left", lambda s, t: shift(pad_left(rows(s, t))[0])),
        ("border-lost", lambda s, t: shift(pad(rows(s, t, lambda s, t: s + t[1:])))),
        ("border-lost", lambda s, t: shift(pad(rows(s, t, lambda s, t: s[:-1] + t)))),
        ("headline-first", lambda s, t: shift(pad(rows(t, s)))),
        ("parts-shifted", apart(lambda s, t: s[:-1] + t[:-1], lambda s, t: s[1:] + t[1:])),
        ("not-two-tensors", lambda s, t: pad(rows(s, t))),
        ("not-long", lambda s, t: shift(pad(rows(s, t)).float())),
    ],
)
def test_each_join_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_join, answer)


def between(first=1, last=0, row_for=lambda labels, i: labels[i]):
    def answer(labels):
        mask = torch.zeros_like(labels, dtype=torch.bool)
        for i in range(len(labels)):
            row = row_for(labels, i).tolist()
            bos = row.index(BOS)
            mask[i, bos + first : row.index(EOS, bos) + last + 1] = True
        return mask

    return answer


def before(marks):
    return marks.cumsum(1) - marks.long()


def begun(labels):
    return before(labels == BOS) > 0


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, between()),
        (None, lambda labels: begun(labels) & (before(labels == EOS) < 2)),
        ("prompt-counted", lambda labels: labels != PAD),
        ("bos-counted", between(first=0)),
        ("first-word-missed", between(first=2)),
        ("eos-masked", lambda labels: begun(labels) & (labels != PAD) & (labels != EOS)),
        ("eos-masked", lambda labels: begun(labels) & (labels != labels[-1, -1])),
        ("padding-counted", begun),
        ("eos-padding-counted", lambda labels: begun(labels) & (labels != PAD)),
        ("ended-by-article", lambda labels: begun(labels) & ((labels == EOS).cumsum(1) == 0)),
        ("first-row-only", between(row_for=lambda labels, i: labels[0])),
        ("mask-inverted", lambda labels: ~between()(labels)),
        ("not-boolean", lambda labels: between()(labels).float()),
    ],
)
def test_each_loss_mask_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_loss_mask, answer)


def prefix(length, n):
    return decoder_mask(torch.ones(1, length, dtype=torch.bool), n_prefix=n)[0, 0]


def first(length, n):
    return torch.arange(length) < n


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, prefix),
        (None, lambda t, n: causal_mask(t) | (first(t, n) & first(t, n)[:, None])),
        ("prefix-causal", lambda t, n: causal_mask(t)),
        ("future-leak", lambda t, n: torch.ones(t, t).bool()),
        ("future-leak", lambda t, n: first(t, n) | ~first(t, n)[:, None]),
        ("prefix-sees-headline", lambda t, n: causal_mask(t) | first(t, n)[:, None]),
        ("prefix-length", lambda t, n: prefix(t, n + 1)),
        ("prefix-length", lambda t, n: prefix(t, n - 1)),
        ("prefix-hidden", lambda t, n: prefix(t, n) & (first(t, n) == first(t, n)[:, None])),
        ("both-rules", lambda t, n: causal_mask(t) & first(t, n)),
        ("self-hidden", lambda t, n: causal_mask(t).tril(-1) | first(t, n)),
        ("mask-transposed", lambda t, n: prefix(t, n).T),
        ("mask-inverted", lambda t, n: ~prefix(t, n)),
    ],
)
def test_each_prefix_mask_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_prefix_mask, answer)
