import pytest
import torch

from lessons_lib.checks import peak_bytes


def one_at_a_time(x):
    for _ in range(5):
        x + 1


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x + 1, 400),
        (lambda x: x.double(), 800),
        (lambda x: x[2:].T.split(3), 0),
        (lambda x: x.add_(1), 0),
        (lambda x: torch.add(x, 1, out=x), 0),
        (lambda x: x.max(dim=0), 40 + 80),
        (lambda x: [x + 1 for _ in range(5)], 2000),
        (lambda x: [(x + 1)[0] for _ in range(5)], 2000),  # a view keeps all of its tensor
        (lambda x: ((x + 1) + 1) + 1, 800),
        (one_at_a_time, 400),
    ],
)
def test_it_counts_the_new_tensors_that_are_alive_together(function, expected):
    assert peak_bytes(function, torch.zeros(10, 10)) == expected
