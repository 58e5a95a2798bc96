import io
import re

import pytest
import torch
from matplotlib.figure import Figure
from matplotlib.text import Text

from lessons_lib import checks, language
from lessons_lib.language import catalogue, set_language, translate
from lessons_lib.plots.attention import plot_weights
from lessons_lib.plots.losses import plot_losses_beside_text
from lessons_lib.plots.style import new_figure
from lessons_lib.plots.viewer import show_weights
from lessons_lib.teaching import buglab, diagrams
from lessons_lib.teaching.buglab.suspects import SUSPECTS
from lessons_lib.teaching.controls import mask_controls, scale_controls

# Each is also one of the course's labels.
TOKENS = ["model", "no", "add"]


@pytest.fixture
def chinese(monkeypatch):
    """Switches to Chinese, and gives the labels that are found to lack it."""
    monkeypatch.setattr(language, "untranslated", set())
    set_language("zh")
    yield language.untranslated
    set_language("en")


def drawn(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    return {text.get_text() for text in figure.findobj(Text)}


def test_english_figures_are_plain_matplotlib():
    figure, _ = new_figure("Two maps, one output")
    assert type(figure) is Figure and "Two maps, one output" in drawn(figure)


def test_the_checks_follow_the_same_switch(chinese):
    assert "未通过" in str(checks.check_causal_mask(lambda n: torch.ones(n, n) > 0))


def test_every_pattern_is_reached_and_keeps_what_was_filled_in(chinese):
    for english, wanted in catalogue()["patterns"].items():
        names = re.findall(r"\{(\w+)\}", english)
        assert sorted(names) == sorted(re.findall(r"\{(\w+)\}", wanted))
        given = {name: f"-{n}.5" for n, name in enumerate(names)}
        given |= {name: "model" for name in names if name.startswith(("text", "label"))}
        shown = given | {name: "模型" for name in names if name.startswith("label")}
        assert translate(english.format(**given)) == wanted.format(**shown)


def test_other_text_is_left_alone_and_english_is_noted(chinese):
    texts = ["head of the {list}", "Where 苹果 looks at last", "我的 softmax 图", "0.5", "d_k", ""]
    assert [translate(text) for text in texts] == texts
    assert chinese == set(texts[:2])


def test_labels_set_after_the_figure_was_made_are_translated_once(chinese):
    figure, (axes,) = new_figure("Every character of model is in its article")
    axes.plot([0, 1], label="hits")
    axes.set_xticks(range(3), TOKENS)
    axes.set_yticks([0, 1], ["no", "yes"])
    axes.set(xlabel="position", ylabel="in the headline?")
    axes.legend(title="divisor")
    wanted = {"“model”的每个字都出自正文", "命中率", "位置", "除数", "是", "否", *TOKENS}
    assert wanted <= drawn(figure) and wanted <= drawn(figure)
    assert not chinese


@pytest.mark.parametrize(
    "make",
    [
        lambda: plot_weights({"": torch.eye(3)}, queries=TOKENS, keys=TOKENS, title="weight"),
        lambda: diagrams.target_shift(TOKENS),
        lambda: plot_losses_beside_text(
            {"causal": [2, 1]},
            dict(zip(["reference", "causal", "missing"], TOKENS, strict=True)),
            title="weight",
        ),
    ],
)
def test_tokens_are_never_translated(chinese, make):
    texts = drawn(make())
    assert {text for text in texts if re.search("[a-z]{2}", text)} == set(TOKENS)


def test_the_viewer_translates_its_own_words_only(chinese):
    viewer = show_weights(torch.full((2, 2, 3, 3), 1 / 3), queries=TOKENS, keys=TOKENS)
    viewer._repr_mimebundle_()
    assert viewer.views[0].keys == TOKENS
    assert "层 1，头 0" in viewer.html and "注意力权重" in viewer.html
    assert "每张小图" in show_weights(torch.zeros(8, 8, 3, 3), queries=TOKENS).html
    assert not chinese


@pytest.mark.parametrize("make", [mask_controls, scale_controls])
def test_controls_in_every_state(chinese, make):
    controls = make()
    widgets = {name: widget() for name, widget in controls.inputs.items()}
    buttons = list(widgets.values())[-1]
    assert buttons.description in ("掩码", "除数")
    for index in range(len(buttons.options)):
        buttons.index = index
        drawn(controls.draw(**{name: widget.value for name, widget in widgets.items()}))
    assert not chinese


def test_every_verdict_of_the_bug_lab(chinese, capsys):
    buglab.show_suspects()
    case = buglab.demonstration()
    for suspect in [None, *SUSPECTS]:
        case.diagnose(suspect)
    printed = capsys.readouterr().out
    assert "答对了。交叉注意力" in printed and not re.search("[a-z]+ [a-z]+ [a-z]+", printed)
    assert not chinese
