import math
import sys
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention

from lessons_lib import checks
from lessons_lib.errors import InputError
from lessons_lib.model import MultiHeadAttention, attention, causal_mask, split_heads
from lessons_lib.teaching import MASKS
from tests.checks.verdicts import assert_names, assert_passes

MASK = checks.exercise(without=["model.causal_mask"]).check_causal_mask
DOT = checks.exercise(
    without=["model.attention", "F.scaled_dot_product_attention"]
).check_scaled_dot_product
MODULE = checks.exercise(
    without=["model.MultiHeadAttention", "nn.MultiheadAttention"]
).check_attention
SCALE = 3.0
d_k, q = 256, torch.randn(3, 2)  # left over from "earlier cells"


def right(query, key, value):
    return (query @ key.mT / math.sqrt(query.size(-1))).softmax(-1) @ value


class Child(MultiHeadAttention):
    pass


class Around(nn.Module):
    def __init__(self, d_model, n_heads):
        super().__init__()
        self.inner = nn.MultiheadAttention(d_model, n_heads, batch_first=True)

    def forward(self, query, key, value, mask=None):
        return self.inner(query, key, value)[0]


class FromPieces(nn.Module):
    def __init__(self, d_model, n_heads):
        super().__init__()
        self.n_heads, self.layers = n_heads, nn.ModuleList()
        self.layers.extend(nn.Linear(d_model, d_model) for _ in range(4))

    def forward(self, query, key, value, mask=None):
        pairs = zip(self.layers, (query, key, value), strict=False)
        mixed, _ = attention(*(split_heads(layer(x), self.n_heads) for layer, x in pairs), mask)
        return self.layers[3](mixed.transpose(1, 2).flatten(2))


@pytest.mark.parametrize(
    ("check", "answer"),
    [
        (MASK, causal_mask),
        (MASK, partial(causal_mask)),
        (MASK, lambda length: causal_mask(length).clone()),
        (MASK, lambda length: MASKS["causal"](length)),
        (DOT, lambda *given: attention(*given)[0]),
        (DOT, lambda *given: scaled_dot_product_attention(*given)),
        (DOT, scaled_dot_product_attention),
        (MODULE, MultiHeadAttention),
        (MODULE, Child),
        (MODULE, lambda d_model, n_heads: MultiHeadAttention(d_model, n_heads)),
        (MODULE, Around),
    ],
)
def test_the_ready_made_piece_is_no_answer(check, answer):
    assert_names("borrowed", check, answer)
    assert sys.getprofile() is None


def test_own_work_passes_and_may_use_earlier_pieces():
    assert_passes(MASK, lambda length: torch.ones(length, length, dtype=torch.bool).tril())
    assert_passes(DOT, right)
    assert_passes(MODULE, FromPieces)


def test_outside_an_exercise_the_library_passes():
    assert_passes(checks.check_causal_mask, causal_mask)


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("d_k", lambda query, key, value: (query @ key.mT / math.sqrt(d_k)).softmax(-1) @ value),
        ("q", lambda query, key, value: right(q, key, value)),
    ],
)
def test_a_leftover_variable_is_named_first(name, answer):
    fault = DOT(answer).faults[0]
    assert fault.id == "outside-variable" and f"`{name}`" in fault.cause


def test_code_that_a_package_makes_with_exec_is_not_blamed_on_the_student():
    package = {"__file__": torch.__file__, "sizes": (1, 2)}  # as mpmath does, when torch imports it
    exec("def first(): return sizes[0]", package)
    assert_names("scale", DOT, lambda query, *rest: right(3 * package["first"]() * query, *rest))


def test_an_unused_layer_is_a_note_elsewhere_and_fails_an_exercise():
    class NoOutput(FromPieces):
        def __init__(self, d_model, n_heads):
            super().__init__(d_model, n_heads)
            self.output, self.layers[3] = self.layers[3], nn.Identity()

    assert_passes(checks.check_attention, NoOutput)
    assert_names("part-idle", MODULE, NoOutput)


def test_a_constant_is_no_leftover():
    assert_names("scale", DOT, lambda query, key, value: right(SCALE * query, key, value))


def test_dot_t_is_named_even_lines_before_the_crash():
    def answer(query, key, value):
        flipped = key.T
        return (query @ flipped).softmax(-1) @ value

    assert_names("reversed-axes", checks.check_scaled_dot_product, answer)


def test_dot_t_of_a_matrix_is_not_blamed():
    assert_names("crash", DOT, lambda query, key, value: query @ torch.ones(3, 17).T)


def test_a_misspelt_ban_is_refused():
    with pytest.raises(InputError, match="causal_musk"):
        checks.exercise(without=["model.causal_musk"])


def test_under_nbgrader_only_a_pass_raises_nothing(monkeypatch):
    monkeypatch.setenv("NBGRADER_EXECUTION", "validate")
    assert_passes(DOT, right)
    with pytest.raises(AssertionError, match="ready-made"):
        MASK(causal_mask)
