import io
from itertools import pairwise

import pytest
import torch
from torch.nn import functional as F

from lessons_lib.checks.influence import influence
from lessons_lib.errors import InputError
from lessons_lib.plots.influence import plot_influence


def test_influence_is_proportional_to_a_known_mixing_matrix():
    mixing = torch.tensor([[1.0, 0.0, 2.0], [0.5, 3.0, 0.0]])
    x = torch.randn(2, 3, 8)
    per_unit = influence(lambda x: x, x).diagonal()
    torch.testing.assert_close(influence(lambda x: mixing @ x, x) / per_unit, mixing)


def test_the_future_has_exactly_no_influence_even_behind_a_norm():
    def causal(x):
        x = F.layer_norm(x, (8,))
        return F.scaled_dot_product_attention(x, x, x, is_causal=True)

    x = torch.randn(2, 5, 8, generator=torch.Generator().manual_seed(0))
    result = influence(causal, x)
    assert result.triu(1).eq(0).all() and (result > 1e-3).equal(torch.ones(5, 5).tril().bool())


def test_influence_leaves_the_input_and_the_random_state_alone():
    x, state = torch.ones(1, 3, 4), torch.get_rng_state()
    influence(torch.Tensor.zero_, x)
    assert x.all() and torch.get_rng_state().equal(state)


@pytest.mark.filterwarnings("error:Glyph")
def test_the_plot_leaves_out_exact_zeros_but_not_weak_cells():
    grid = torch.tensor([[1.0, 0.0], [1e-9, 2.0]])
    figure = plot_influence({"因果": grid, "none": 0 * grid}, title="$t$", tokens=["北京", "$^$"])
    assert figure.axes[0].images[0].get_array().mask.tolist() == [[False, True], [False, False]]
    assert figure.axes[1].images[0].get_clim() == (0, 2)
    figure.savefig(io.BytesIO())


@pytest.mark.parametrize("shape", [(6, 6), (6, 90)])
def test_a_probes_result_is_drawn_as_it_comes_with_ticks_that_do_not_touch(shape):
    grid = torch.rand(shape, requires_grad=True)
    figure = plot_influence(grid)
    figure.savefig(io.BytesIO())
    axes = figure.axes[0]
    assert axes.images[0].get_array().tolist() == grid.tolist()
    for ticks in (axes.get_xticklabels(), axes.get_yticklabels()):
        boxes = [tick.get_window_extent() for tick in ticks]
        assert len(boxes) > 5 and not any(a.overlaps(b) for a, b in pairwise(boxes))


@pytest.mark.parametrize(
    ("panels", "tokens"),
    [
        ({}, None),
        (None, None),
        ([torch.ones(2, 2)], None),
        ({"a": torch.ones(2)}, None),
        ({"a": torch.full((2, 2), torch.nan)}, None),
        ({"a": torch.ones(2, 2)}, ["one"]),
    ],
)
def test_the_plot_refuses_what_it_cannot_draw(panels, tokens):
    with pytest.raises(InputError):
        plot_influence(panels, title="t", tokens=tokens)
