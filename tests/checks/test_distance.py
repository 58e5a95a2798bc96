import pytest
import torch

from lessons_lib.checks import check_distance_attention
from tests.checks.verdicts import assert_verdict


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, lambda q, k, v: (-(torch.cdist(q, k) ** 2)).softmax(-1) @ v),
        (None, lambda q, k, v: (2 * q @ k.T - (k * k).sum(1)).softmax(1) @ v),
        ("far-keys-preferred", lambda q, k, v: (torch.cdist(q, k) ** 2).softmax(-1) @ v),
        ("distance-not-squared", lambda q, k, v: (-torch.cdist(q, k)).softmax(-1) @ v),
        ("distance-not-squared", lambda q, k, v: (-torch.cdist(q, k, 1)).softmax(-1) @ v),
        ("distance-averaged", lambda q, k, v: (-((q[:, None] - k) ** 2).mean(2)).softmax(1) @ v),
        ("dot-product", lambda q, k, v: (q @ k.T).softmax(-1) @ v),
        ("softmax-axis", lambda q, k, v: (-(torch.cdist(q, k) ** 2)).softmax(0) @ v),
        ("softmax-missing", lambda q, k, v: -(torch.cdist(q, k) ** 2) @ v),
        ("keys-averaged", lambda q, k, v: (-(torch.cdist(q, k) ** 2)).softmax(-1) @ k),
        ("crash", lambda q, k, v: (-((q - k) ** 2)).softmax(-1) @ v),
    ],
)
def test_each_answer_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_distance_attention, answer)
