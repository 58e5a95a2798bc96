import pytest
import torch

from lessons_lib.errors import InputError
from lessons_lib.plots import plot_losses


@pytest.mark.parametrize("losses", [[4.0, 2.0, 0.5], torch.tensor([4.0, 2.0, 0.5])])
def test_a_list_alone_is_one_curve_over_steps(losses):
    (axes,) = plot_losses(losses).axes
    (line,) = axes.lines
    assert line.get_xydata().tolist() == [[1, 4], [2, 2], [3, 0.5]]
    assert axes.get_xlabel() == "step" and axes.get_legend() is None


def test_named_curves_run_over_epochs_and_have_a_legend():
    (axes,) = plot_losses({"one": [2.0, 1.0], "two": [3.0, 2.0]}, title="Both fall").axes
    assert [text.get_text() for text in axes.get_legend().texts] == ["one", "two"]
    assert axes.get_xlabel() == "epoch"


@pytest.mark.parametrize("curves", [[], {}, 0.5, None, {"one": 0.5}, [[1.0, 2.0]]])
def test_what_is_no_curve_is_refused(curves):
    with pytest.raises(InputError, match="Pass"):
        plot_losses(curves)
