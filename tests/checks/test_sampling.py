import math

import pytest
import torch

from lessons_lib.checks import check_repetition_penalty, check_top_k, check_top_p
from lessons_lib.decoding import keep_top_k, keep_top_p
from tests.checks.verdicts import assert_verdict


def rescale(shares):
    return shares / shares.sum(-1, keepdim=True)


def top(x, k):
    return keep_top_k(x, k) > -math.inf


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, lambda x, t, k: keep_top_k(x / t, k).softmax(-1)),
        (None, lambda x, t, k: rescale(x.softmax(-1) ** (1 / t) * top(x, k))),
        ("temperature-on-probabilities", lambda x, t, k: rescale(x.softmax(-1) / t * top(x, k))),
        ("temperature-on-probabilities", lambda x, t, k: keep_top_k(x, k).softmax(-1) / t),
        (
            "temperature-on-probabilities",
            lambda x, t, k: keep_top_k(x.softmax(-1) / t, k).softmax(-1),
        ),
        ("temperature-multiplies", lambda x, t, k: keep_top_k(x * t, k).softmax(-1)),
        ("not-renormalized", lambda x, t, k: (x / t).softmax(-1) * top(x, k)),
        ("dropped-at-zero", lambda x, t, k: (x / t * top(x, k)).softmax(-1)),
        ("k-miscounted", lambda x, t, k: keep_top_k(x / t, k - 1).softmax(-1)),
        ("k-miscounted", lambda x, t, k: (x / t).softmax(-1)),
        ("least-likely-kept", lambda x, t, k: rescale((x / t).exp() * top(-x, k))),
        ("order-lost", lambda x, t, k: keep_top_k(x / t, k).sort(-1, True)[0].softmax(-1)),
        ("rows-mixed", lambda x, t, k: keep_top_k(x / t, k).flatten().softmax(0).view_as(x)),
        ("softmax-missing", lambda x, t, k: keep_top_k(x / t, k)),
        ("shape", lambda x, t, k: (x / t).topk(k).values.softmax(-1)),
    ],
)
def test_each_top_k_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_top_k, answer)


def nucleus(
    keep=lambda shares, p: shares.cumsum(-1) - shares < p,
    sort=lambda shares: shares.sort(descending=True),
    back=lambda shares, order: shares.gather(-1, order.argsort()),
    finish=rescale,
):
    def answer(probabilities, p):
        shares, order = sort(probabilities)
        return finish(back(shares * keep(shares, p), order))

    return answer


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, nucleus()),
        (None, lambda shares, p: keep_top_p(shares.log(), p).softmax(-1)),
        ("crossing-token-dropped", nucleus(lambda shares, p: shares.cumsum(-1) <= p)),
        ("crossing-token-dropped", nucleus(lambda s, p: (s.cumsum(-1) < p) | (s == s[:, :1]))),
        ("not-renormalized", nucleus(finish=lambda shares: shares)),
        ("not-sorted", lambda shares, p: rescale(shares * (shares.cumsum(-1) - shares < p))),
        ("least-likely-kept", nucleus(sort=torch.sort)),
        ("order-lost", nucleus(back=lambda shares, order: shares)),
        ("order-lost", nucleus(back=lambda shares, order: shares.gather(-1, order))),
        ("p-for-each-token", nucleus(lambda shares, p: shares > p)),
        ("rows-mixed", nucleus(finish=lambda shares: shares / shares.sum())),
    ],
)
def test_each_top_p_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_top_p, answer)


def lower(logit, penalty):
    return min(logit / penalty, logit * penalty)


def last_word_counts(ids, real, row):
    marks = dict(zip(ids[row].tolist(), real[row].tolist(), strict=True))
    return [token for token, mark in marks.items() if mark]


def by_loops(change=lower, seen=lambda ids, real, row: set(ids[row][real[row]].tolist())):
    def answer(logits, ids, real, penalty):
        logits = logits.clone()
        for row in range(len(ids)):
            for token in seen(ids, real, row):
                logits[row, token] = change(logits[row, token], penalty)
        return logits

    return answer


def by_comparing(logits, ids, real, penalty):
    seen = ((ids[..., None] == torch.arange(logits.size(1))) & real[..., None]).any(1)
    return logits * penalty ** (-logits.sign() * seen)


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, by_loops()),
        (None, by_comparing),
        ("negative-divided", by_loops(torch.div)),
        ("positive-multiplied", by_loops(torch.mul)),
        ("penalty-subtracted", by_loops(torch.sub)),
        ("penalty-repeated", by_loops(seen=lambda ids, real, row: ids[row][real[row]])),
        ("padding-penalized", by_loops(seen=lambda ids, real, row: ids[row].unique())),
        ("zero-never-penalized", by_loops(seen=lambda ids, _, row: set(ids[row].tolist()) - {0})),
        ("padding-overwrites", by_loops(seen=last_word_counts)),
        ("rows-mixed", by_loops(seen=lambda ids, real, row: ids[real].unique())),
        ("last-token-only", by_loops(seen=lambda ids, real, row: ids[row, -1:][real[row, -1:]])),
        ("input-changed", lambda logits, *rest: logits.copy_(by_comparing(logits, *rest))),
    ],
)
def test_each_penalty_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_repetition_penalty, answer)
