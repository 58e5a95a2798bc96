import copy

import pytest
import torch
from torch.testing import assert_close

from lessons_lib.errors import InputError
from lessons_lib.model import GPT, GPTConfig, record_attention, rotate
from lessons_lib.teaching import attention_maps, swapped, switched_off

CONFIG = GPTConfig(d_model=20, d_head=6, n_heads=4, n_kv_heads=2, n_layers=2, dropout=0.0)
IDS = torch.tensor([[3, 1, 4, 1, 5], [9, 2, 6, 5, 3]])


def seeded(**pieces):
    torch.manual_seed(0)
    return GPT(10, CONFIG, **pieces)


def unturned(x, angles):
    return x


def test_a_swap_equals_a_model_built_so_and_ends_even_on_an_error():
    model = seeded()
    with pytest.raises(KeyboardInterrupt), swapped(model, rotate=unturned):
        assert_close(model(IDS), seeded(rotate=unturned)(IDS))
        raise KeyboardInterrupt
    assert all(layer.self_attention.rotate is rotate for layer in model.layers)


def test_a_head_that_is_off_equals_its_columns_at_zero():
    model = seeded()
    cut = copy.deepcopy(model)
    cut.layers[1].self_attention.to_output.weight.data[:, 12:18] = 0
    with switched_off(model, [(1, 2)]):
        assert_close(model(IDS), cut(IDS))
    assert model(IDS).equal(seeded()(IDS))
    with pytest.raises(InputError, match="no head 4"), switched_off(model, [(0, 4)]):
        pass


def test_the_maps_do_not_depend_on_how_the_attention_is_written():
    def by_groups(q, k, v, mask):
        scores = q.unflatten(1, (2, 2)) @ k[:, :, None].mT / 6**0.5
        weights = scores.masked_fill(~mask[:, None], -1e9).softmax(-1)
        return (weights @ v[:, :, None]).flatten(1, 2)

    model = seeded(attend=by_groups)
    with record_attention(model) as own:
        model(IDS)
    expected = torch.stack([weights.flatten(1, 2).mean(0) for weights in own.values()])
    assert_close(attention_maps(model, IDS), expected)
