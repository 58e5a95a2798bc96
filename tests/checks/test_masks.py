import math

import pytest
import torch

from lessons_lib.checks import check_causal_mask, check_padding_mask
from lessons_lib.errors import InputError
from lessons_lib.model import causal_mask, padding_mask
from tests.checks.verdicts import assert_names, assert_passes, assert_verdict

STYLES = [
    ("keep", lambda m: m),
    ("keep", lambda m: m.float()),
    ("keep", lambda m: m.tolist()),
    ("hide", lambda m: (~m).numpy()),
    ("additive", lambda m: torch.where(m, 0, -math.inf)),
    ("additive", lambda m: ~m * -1e9),
]


def ones(n):
    return torch.ones(n, n, dtype=torch.bool)


@pytest.mark.parametrize(("convention", "write"), STYLES)
@pytest.mark.parametrize(
    ("fault", "mask"),
    [
        (None, causal_mask),
        (None, lambda n: ones(n).tril()[None, None]),
        ("mask-missing", ones),
        ("mask-transposed", lambda n: ones(n).triu()),
        ("mask-inverted", lambda n: ones(n).triu(1)),
        ("off-by-one", lambda n: ones(n).tril(1)),
        ("off-by-one", lambda n: ones(n).tril(-1)),
        ("future-leak", lambda n: ones(n).tril().flip(0)),
        ("past-hidden", lambda n: ones(n).tril().triu(-8)),
        ("shape", lambda n: ones(4).tril()),
    ],
)
def test_causal(convention, write, fault, mask):
    assert_verdict(fault, check_causal_mask, lambda n: write(mask(n)), mask=convention)


@pytest.mark.parametrize(("convention", "write"), STYLES)
@pytest.mark.parametrize(
    ("fault", "mask"),
    [
        (None, padding_mask),
        (None, lambda ids: padding_mask(ids).expand(-1, 1, ids.size(1), -1)),
        ("mask-inverted", lambda ids: ~padding_mask(ids)),
        ("mask-axes", lambda ids: ids != 0),
        ("mask-axes", lambda ids: (ids != 0)[:, None]),
        ("queries-masked", lambda ids: padding_mask(ids).mT),
        ("queries-masked", lambda ids: padding_mask(ids) & padding_mask(ids).mT),
        ("padding-unmasked", lambda ids: padding_mask(ids - 1)),
        ("words-hidden", lambda ids: (ids > 3)[:, None, None]),
    ],
)
def test_padding(convention, write, fault, mask):
    assert_verdict(fault, check_padding_mask, lambda ids: write(mask(ids)), mask=convention)


def test_conventions():
    additive = torch.nn.Transformer.generate_square_subsequent_mask
    assert_passes(check_causal_mask, additive, mask="additive")
    assert_names("mask-values", check_causal_mask, additive)
    assert_names(
        "mask-values", check_causal_mask, lambda n: ~causal_mask(n) * -math.inf, "additive"
    )
    with pytest.raises(InputError, match="keep"):
        check_causal_mask(causal_mask, mask="show")


def test_the_courses_own_rule_wants_booleans():
    assert_passes(check_causal_mask, lambda n: torch.ones(n, n).tril())
    assert_passes(check_causal_mask, lambda n: torch.ones(n, n).tril().bool(), "boolean")
    assert_names("mask-values", check_causal_mask, lambda n: torch.ones(n, n).tril(), "boolean")
