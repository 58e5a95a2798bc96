import pytest
import torch

from lessons_lib.checks import check_position_bias
from tests.checks.verdicts import assert_verdict


def by_cell(cell):
    """`cell` takes a slope, a query's row, the first query's position and a key's position."""
    return lambda slopes, q, k: torch.tensor(
        [[[cell(s, i, k - q, j) for j in range(k)] for i in range(q)] for s in slopes.tolist()]
    )


def by_slicing(slopes, n_queries, n_keys):
    places = torch.arange(n_keys).float()[:, None]
    return torch.stack([-s * torch.cdist(places, places)[-n_queries:] for s in slopes])


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, by_slicing),
        (None, by_cell(lambda s, i, first, j: -s * abs(first + i - j))),
        ("far-keys-preferred", by_cell(lambda s, i, first, j: s * abs(first + i - j))),
        ("distance-signed", by_cell(lambda s, i, first, j: -s * (first + i - j))),
        ("distance-signed", by_cell(lambda s, i, first, j: s * (first + i - j))),
        ("distance-squared", by_cell(lambda s, i, first, j: -s * (first + i - j) ** 2)),
        ("queries-from-zero", by_cell(lambda s, i, first, j: -s * abs(i - j))),
        ("query-offset", by_cell(lambda s, i, first, j: -s * abs(first + i - 1 - j))),
        ("slopes-ignored", by_cell(lambda s, i, first, j: -abs(first + i - j))),
        ("slopes-divide", by_cell(lambda s, i, first, j: -abs(first + i - j) / s)),
        ("shape", lambda *given: by_slicing(*given).mT),
    ],
)
def test_each_answer_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_position_bias, answer)
