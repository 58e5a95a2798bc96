import pytest
import torch
from torch.testing import assert_close

from lessons_lib.errors import InputError
from lessons_lib.model.attention import MANY_QUERIES, fused_attention
from lessons_lib.model import MultiHeadAttention, attention
from lessons_lib.model.dropout import Dropout
from lessons_lib.model import causal_mask
from lessons_lib.model import record_attention
from lessons_lib.teaching.reference import torch_names


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("plain", [False, True])
def test_outputs_weights_and_gradients_equal_torchs(seed, plain):
    torch.manual_seed(seed)
    ours = MultiHeadAttention(12, [1, 2, 3, 6][seed]).double()
    theirs = torch.nn.MultiheadAttention(12, ours.n_heads, batch_first=True).double()
    theirs.load_state_dict(torch_names(ours.state_dict()))
    inputs = [torch.randn(2, n, 12, dtype=torch.double, requires_grad=True) for n in (5, 7, 7)]
    real = torch.arange(7) < torch.tensor([[7], [3]])
    allowed = (torch.rand(5, 7) < 0.6).index_fill(1, torch.tensor(0), True)
    mask = allowed & real[:, None, None, :]

    with record_attention(ours) as recorded:
        got = ours(*inputs, mask)
    if not plain:
        got = ours(*inputs, mask)
    expected, weights = theirs(
        *inputs, attn_mask=~allowed, key_padding_mask=~real, average_attn_weights=False
    )
    assert_close(got, expected)
    assert_close(recorded[""], weights)

    direction = torch.randn_like(got)
    assert_close(*(torch.autograd.grad(y, inputs, direction, True) for y in (got, expected)))
    got.backward(direction)
    expected.backward(direction)
    assert_close(
        torch_names({name: p.grad for name, p in ours.named_parameters()}),
        {name: p.grad for name, p in theirs.named_parameters()},
    )


def test_a_query_that_may_see_nothing_gives_zeros_on_both_paths():
    torch.manual_seed(0)
    q, k, v = (torch.randn(1, 2, 3, 4, requires_grad=True) for _ in range(3))
    mask = causal_mask(3) & ~torch.eye(3, dtype=torch.bool)
    output, _ = attention(q, k, v, mask)
    assert_close(output, fused_attention(q, k, v, mask))
    assert not output[:, :, 0].any()
    output.sum().backward()
    assert all(x.grad.isfinite().all() for x in (q, k, v))


@pytest.mark.parametrize("length", [5, MANY_QUERIES])
def test_both_16_bit_paths_equal_plain_attention_up_to_rounding(length):
    torch.manual_seed(0)
    inputs = [torch.randn(2, 2, length, 8).bfloat16().requires_grad_() for _ in range(3)]
    mask = causal_mask(length) & ~torch.eye(length, dtype=torch.bool)
    got = fused_attention(*inputs, mask).float()
    expected, _ = attention(*(x.float() for x in inputs), mask)
    assert_close(got, expected, atol=0.03, rtol=0.02)
    assert not got[:, :, 0].any()
    direction = torch.randn_like(got)
    gradients = (torch.autograd.grad(y, inputs, direction) for y in (got, expected))
    assert_close(*gradients, atol=0.05, rtol=0.02)


def test_recording_ends_with_its_block_even_after_an_error():
    module = MultiHeadAttention(8, 2)
    with pytest.raises(ZeroDivisionError), record_attention(module):
        raise ZeroDivisionError
    assert module.kernel is fused_attention


def test_heads_must_divide_the_width():
    with pytest.raises(InputError, match="d_model=10 must be a multiple of n_heads=4"):
        MultiHeadAttention(10, 4)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    x = torch.ones(50_001, 4)
    y = Dropout(rate)(x)
    dropped = (y == 0).float()
    assert_close(dropped.mean(dim=0), torch.full((4,), rate), atol=0.01, rtol=0)
    assert_close(torch.corrcoef(dropped.T), torch.eye(4), atol=0.02, rtol=0)
    assert y.max() == pytest.approx(1 / (1 - rate))
    assert Dropout(rate).eval()(x) is x
