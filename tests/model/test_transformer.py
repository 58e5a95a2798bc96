import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from lessons_lib.model import sinusoidal_positions, span_clues
from lessons_lib.teaching.reference import to_torch_transformer, torch_names
from lessons_lib.text import PAD, UNK
from tests.tiny import VOCAB, random_ids, tiny_model


@pytest.mark.parametrize("seed", range(3))
def test_outputs_and_gradients_equal_torchs_transformer(seed):
    ours = tiny_model(seed=seed).double()
    theirs = to_torch_transformer(ours)
    source, written = random_ids([8, 2, 5]), random_ids([1, 4, 3], bos=True)
    real = written != PAD

    got = ours.decode(written, ours.encode(source), source)[real]
    expected = theirs(
        ours.embedding(source),
        ours.embedding(written),
        tgt_mask=nn.Transformer.generate_square_subsequent_mask(written.size(1)).isinf(),
        src_key_padding_mask=source == PAD,
        tgt_key_padding_mask=~real,
        memory_key_padding_mask=source == PAD,
    )[real]
    assert_close(got, expected)

    direction = torch.randn_like(got)
    (through_theirs,) = torch.autograd.grad(expected, ours.embedding.tokens.weight, direction, True)
    got.backward(direction)
    assert_close(ours.embedding.tokens.weight.grad, through_theirs)
    expected.backward(direction)
    assert_close(
        torch_names({name: p.grad for name, p in ours.named_parameters()}),
        {name: p.grad for name, p in theirs.named_parameters()},
    )


@pytest.mark.parametrize("d_model", [6, 7])
def test_positions_follow_the_formula(d_model):
    def formula(position, column):
        angle = position / 10000 ** (2 * (column // 2) / d_model)
        return math.cos(angle) if column % 2 else math.sin(angle)

    expected = [[formula(position, c) for c in range(d_model)] for position in range(50)]
    assert_close(sinusoidal_positions(50, d_model), torch.tensor(expected))


def test_span_clues_follow_their_definitions():
    torch.manual_seed(0)
    source, written = torch.randint(4, 7, (3, 9)), torch.randint(4, 7, (3, 6))
    clues = span_clues(source, written)
    for b, (s, w) in enumerate(zip(source.tolist(), written.tolist(), strict=True)):
        for t in range(6):
            for i in range(9):
                assert clues[b, t, i].tolist() == [
                    i >= 1 and s[i - 1] == w[t],
                    w[t] in s[max(0, i - 3) : max(0, i - 1)],
                    i >= 2 and t >= 1 and s[i - 2 : i] == w[t - 1 : t + 1],
                    s[i] in w[: t + 1],
                ]


def test_copying_adds_the_pointers_weight_to_each_source_word():
    model = tiny_model(copy=True)
    spare = VOCAB + 1
    source, written = torch.tensor([[5, spare, 5, spare, 2, PAD]]), torch.tensor([[1, 5, spare]])
    memory = model.encode(source.masked_fill(source == spare, UNK))
    states = model.decode(written.masked_fill(written == spare, UNK), memory, source)
    weights, gate = model.pointer(states, memory, source, written)
    expected = torch.zeros(3, VOCAB + 6)
    expected[:, :VOCAB] = gate[0] * (states[0] @ model.embedding.tokens.weight.T).softmax(dim=-1)
    for position, word in enumerate(source[0]):
        expected[:, word] += (1 - gate[0, :, 0]) * weights[0, :, position]

    assert_close(model(source, written)[0].exp(), expected)
    assert_close(expected.sum(dim=-1), torch.ones(3))
    assert not weights[..., -1].any()


@pytest.mark.parametrize("copy", [False, True])
def test_a_prediction_depends_on_neither_the_future_nor_padding(copy):
    model = tiny_model(copy=copy)
    source, written = random_ids([3, 9]), random_ids([6, 6], bos=True)
    alone = model(source[:1, :4], written[:1, :3])
    assert_close(model(source, written)[:1, :3, : alone.size(-1)], alone, atol=1e-4, rtol=1e-4)
