import pytest
import torch

from lessons_lib.checks import check_window_mask
from lessons_lib.model import decoder_mask
from tests.checks.verdicts import assert_verdict


def by_distance(rule):
    return lambda q, k, w: rule(torch.arange(k - q, k)[:, None] - torch.arange(k), w)


def ones(*shape):
    return torch.ones(shape, dtype=torch.bool)


def blocks(q, k, w):
    block = torch.arange(k) // w
    return (block[:, None] == block).tril()[-q:]


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, by_distance(lambda d, w: (d >= 0) & (d < w))),
        (None, lambda q, k, w: ones(k, k).tril().triu(1 - w)[-q:]),
        (None, lambda q, k, w: decoder_mask(ones(1, k), window=w, first=k - q)[0, 0]),
        ("window-too-wide", by_distance(lambda d, w: (d >= 0) & (d <= w))),
        ("window-too-narrow", by_distance(lambda d, w: (d >= 0) & (d < w - 1))),
        ("window-ignored", by_distance(lambda d, w: d >= 0)),
        ("self-hidden", by_distance(lambda d, w: (d > 0) & (d < w))),
        ("future-leak", by_distance(lambda d, w: d < w)),
        ("future-leak", by_distance(lambda d, w: d.abs() < w)),
        ("looks-ahead", by_distance(lambda d, w: (d <= 0) & (-d < w))),
        ("queries-from-zero", lambda q, k, w: ones(q, k).tril().triu(1 - w)),
        ("fixed-blocks", blocks),
        ("mask-inverted", by_distance(lambda d, w: (d < 0) | (d >= w))),
        ("not-boolean", lambda q, k, w: torch.ones(k, k).tril().triu(1 - w)[-q:]),
        ("shape", lambda q, k, w: ones(k, k).tril().triu(1 - w)),
    ],
)
def test_each_answer_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_window_mask, answer)
