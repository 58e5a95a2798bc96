import pytest
import torch
from torch.testing import assert_close

from lessons_lib.errors import InputError
from lessons_lib.model import MultiHeadAttention, attention, causal_mask, record_attention
from lessons_lib.teaching.reference import torch_names


@pytest.mark.parametrize("seed", range(4))
def test_outputs_weights_and_gradients_equal_torchs(seed):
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
    assert_close(output, torch.nn.functional.scaled_dot_product_attention(q, k, v, mask))
    assert not output[:, :, 0].any()
    output.sum().backward()
    assert all(x.grad.isfinite().all() for x in (q, k, v))


def test_heads_must_divide_the_width():
    with pytest.raises(InputError, match="d_model=10 must be a multiple of n_heads=4"):
        MultiHeadAttention(10, 4)
