import math

import pytest
import torch
from torch import nn

from lessons_lib.checks import check_embedding, check_positions
from lessons_lib.model import Embedding, sinusoidal_positions
from tests.checks.verdicts import assert_names, assert_pairs_fail, assert_passes, assert_verdict

TABLE_BUGS = {
    "": None,
    "half": "speeds",
    "times": "speeds",
    "from 1": "counted-from-one",
    "swapped": "sine-cosine-swapped",
    "sines": "one-wave",
    "base": "unexplained",
}


def table(*bugs, halves=False):
    def row(position, d_model):
        position += "from 1" in bugs
        base, step = 7 if "base" in bugs else 10000, 1 if "half" in bugs else 2
        slow = [base ** (step * i / d_model) for i in range(d_model // 2)]
        angles = [position * s if "times" in bugs else position / s for s in slow]
        waves = [math.sin, math.sin if "sines" in bugs else math.cos]
        waves = waves[::-1] if "swapped" in bugs else waves
        if halves:
            return [wave(angle) for wave in waves for angle in angles]
        return [wave(angle) for angle in angles for wave in waves]

    return lambda length, d_model: [row(position, d_model) for position in range(length)]


@pytest.mark.parametrize("halves", [False, True])
@pytest.mark.parametrize("bug", TABLE_BUGS)
def test_table(halves, bug):
    assert_verdict(TABLE_BUGS[bug], check_positions, table(bug, halves=halves))


def test_table_shapes():
    assert_passes(check_positions, sinusoidal_positions)
    assert_passes(check_positions, lambda n, d: sinusoidal_positions(n, d)[None])
    assert_names("shape", check_positions, lambda n, d: sinusoidal_positions(n, d).T)
    assert_names("rows-alike", check_positions, torch.zeros)


def test_two_mistakes_are_both_named():
    report = check_positions(table("from 1", "swapped"))
    assert {fault.id for fault in report.faults} == {"counted-from-one", "sine-cosine-swapped"}


BUGS = {
    "": None,
    "batch": "positions-on-batch",
    "batch, crashing": "positions-on-batch",
    "absent": "positions-absent",
    "drowned": "positions-drowned",
    "from the end": "positions-move",
    "dropout": "dropout-in-eval",
}


def embedding(*bugs, style="plain"):
    class Module(nn.Module):
        def __init__(self, vocab_size, d_model):
            super().__init__()
            self.tokens = nn.Embedding(vocab_size, d_model, padding_idx=0)
            self.scale = d_model**0.5 if style == "scaled" or "drowned" in bugs else 1
            if style == "scaled" and "drowned" not in bugs:
                nn.init.normal_(self.tokens.weight, std=d_model**-0.5)
            learned = nn.Parameter(torch.randn(64, d_model))
            self.table = learned if style == "learned" else sinusoidal_positions(64, d_model)

        def forward(self, ids):
            batch, length = ids.shape
            added = self.table[-length:] if "from the end" in bugs else self.table[:length]
            added = self.table[:batch, None] if "batch" in bugs else added
            added = self.table[:length, None] if "batch, crashing" in bugs else added
            x = self.tokens(ids) * self.scale + added * ("absent" not in bugs)
            return nn.functional.dropout(x, 0.1, self.training or "dropout" in bugs)

    return Module


@pytest.mark.parametrize("style", ["plain", "scaled", "learned"])
@pytest.mark.parametrize("bug", BUGS)
def test_embedding(style, bug):
    assert_verdict(BUGS[bug], check_embedding, embedding(bug, style=style))


def test_embedding_pairs_never_pass():
    assert_pairs_fail(check_embedding, embedding, BUGS)


def test_the_librarys_embedding_and_a_table_that_starts_at_zero_pass():
    def from_zero(*sizes):
        module = embedding(style="learned")(*sizes)
        nn.init.zeros_(module.table)
        return module

    assert_passes(check_embedding, lambda vocab, d_model: Embedding(vocab, d_model, 0.1))
    assert_passes(check_embedding, from_zero)


def test_vectors_that_lack_the_token():
    def factory(vocab_size, d_model):
        return lambda ids: sinusoidal_positions(ids.size(1), d_model).expand(len(ids), -1, -1)

    assert_names("tokens-ignored", check_embedding, factory)


@pytest.mark.parametrize("powers", [torch.zeros(64), torch.arange(64) / 64])
def test_an_embedding_whose_waves_do_not_slow_down(powers):
    def factory(vocab_size, d_model):
        tokens, angles = nn.Embedding(vocab_size, d_model), torch.arange(20)[:, None] * 1e4**powers
        table = torch.cat([angles.sin(), angles.cos()], dim=1)
        return lambda ids: tokens(ids) + table[: ids.size(1)]

    assert check_embedding(factory).faults[0].id == "speeds"
