import pytest
import torch

from lessons_lib.checks import check_packed_mask
from lessons_lib.model import causal_mask
from tests.checks.verdicts import assert_verdict


def documents(ids):
    return torch.tensor([ids.tolist()[:place].count(2) for place in range(len(ids))])


def alike(numbers):
    return numbers[:, None] == numbers


def by_blocks(ids):
    return torch.block_diag(*map(causal_mask, documents(ids).bincount().tolist()))


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, lambda ids: alike(documents(ids)).tril()),
        (None, by_blocks),
        ("documents-mix", lambda ids: causal_mask(len(ids))),
        ("future-leak", lambda ids: alike(documents(ids))),
        ("eos-in-next-document", lambda ids: alike((ids == 2).cumsum(0)).tril()),
        ("first-border-only", lambda ids: alike(documents(ids) > 0).tril()),
        ("mask-transposed", lambda ids: alike(documents(ids)).triu()),
        ("mask-inverted", lambda ids: ~by_blocks(ids)),
        ("self-hidden", lambda ids: by_blocks(ids).tril(-1)),
        ("either-rule", lambda ids: alike(documents(ids)) + causal_mask(len(ids))),
        ("tokens-compared", lambda ids: alike(ids).tril()),
        ("not-boolean", lambda ids: by_blocks(ids).float()),
        ("shape", documents),
    ],
)
def test_each_answer_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_packed_mask, answer)
