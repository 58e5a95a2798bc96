import pytest
import torch

from lessons_lib.checks import peak_bytes
from lessons_lib.errors import InputError
from lessons_lib.model import attention
from lessons_lib.teaching import tiled_attention


@pytest.mark.parametrize("tile", [1, 3, 4, 12, 50])
@pytest.mark.parametrize("spread", [1, 300])
@pytest.mark.parametrize("masked", [False, True])
def test_outputs_and_gradients_are_those_of_plain_attention(tile, spread, masked):
    torch.manual_seed(tile)
    inputs = [torch.randn(2, 3, n, 4, dtype=torch.double, requires_grad=True) for n in (5, 12, 12)]
    query, key, value = spread * inputs[0], *inputs[1:]
    mask = torch.rand(2, 1, 5, 12) < 0.4
    mask[0, 0, 0], mask[1, 0, 1, :8] = False, False  # a whole row, and the first tiles of one
    mask = mask if masked else None
    got = tiled_attention(query, key, value, mask, tile=tile)
    expected, _ = attention(query, key, value, mask)
    torch.testing.assert_close(got, expected)
    gradients = [torch.autograd.grad(y.sum(), inputs, retain_graph=True) for y in (got, expected)]
    torch.testing.assert_close(*gradients)


def test_memory_does_not_grow_with_the_keys():
    query, few, many = (torch.randn(1, 2, n, 4) for n in (32, 64, 640))
    peaks = [peak_bytes(tiled_attention, query, keys, keys, tile=8) for keys in (few, many)]
    assert peaks[0] == peaks[1]


def test_an_empty_tile_is_refused():
    with pytest.raises(InputError, match="at least one key"):
        tiled_attention(*torch.randn(3, 1, 1, 2, 2), tile=-1)
