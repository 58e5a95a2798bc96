import pytest

from lessons_lib.language import set_language
from lessons_lib.plots import new_figure


@pytest.fixture
def chinese():
    set_language("zh")
    yield
    set_language("en")


def test_a_figures_text_is_its_finding_its_axes_and_its_legend_each_once():
    figure, panels = new_figure("The loss\nfalls", panels=2)
    for axes, name in zip(panels, ["words", "characters"], strict=True):
        axes.plot([1, 0], label="training")
        axes.set(title=name, xlabel="step", ylabel="loss")
        axes.legend()
    assert repr(figure) == "The loss falls; words; loss; step; characters; training"


def test_the_text_is_in_the_language_of_the_picture(chinese):
    figure, (axes,) = new_figure("青禾")
    axes.set(xlabel="step")
    assert repr(figure) == "青禾; 步数"
