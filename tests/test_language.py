import io
import logging
import pickle
import re

import pytest
import torch
from matplotlib.text import Text

from lessons_lib import checks, language
from lessons_lib.errors import InputError
from lessons_lib.language import catalogue, command_language, pad, set_language, translate
from lessons_lib.plots.attention import plot_weights
from lessons_lib.plots.losses import plot_losses_beside_text
from lessons_lib.plots.style import new_figure
from lessons_lib.plots.viewer import show_weights
from lessons_lib.teaching import buglab, diagrams
from lessons_lib.teaching.buglab.suspects import suspects_of
from lessons_lib.teaching.controls import mask_controls, scale_controls

# Each is also one of the course's labels.
TOKENS = ["model", "no", "add"]
SLOT = re.compile(r"\{(\w+)\}")


@pytest.fixture
def chinese(monkeypatch):
    """Switches to Chinese, and gives the labels that are found to lack it."""
    monkeypatch.setattr(language, "untranslated", set())
    set_language("zh")
    yield language.untranslated
    set_language("en")


def fill(template, values):
    return SLOT.sub(lambda slot: values[slot[1]], template)


def drawn(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    return {text.get_text() for text in figure.findobj(Text)}


def test_english_figures_keep_their_words():
    figure, _ = new_figure("Two maps, one output")
    assert "Two maps, one output" in drawn(figure)


def test_the_checks_follow_the_same_switch(chinese):
    assert "未通过" in str(checks.check_causal_mask(lambda n: torch.ones(n, n) > 0))


def test_every_pattern_is_reached_and_keeps_what_was_filled_in(chinese):
    for english, wanted in catalogue()["patterns"].items():
        names = SLOT.findall(english)
        assert sorted(set(names) - {"text_plural"}) == sorted(SLOT.findall(wanted))
        given = {name: f"-{n}.5" for n, name in enumerate(names)}
        given |= {name: "model" for name in names if name.startswith(("text", "label", "phrase"))}
        shown = given | {name: "模型" for name in names if name.startswith(("label", "phrase"))}
        assert translate(fill(english, given)) == fill(wanted, shown)


def test_other_text_is_left_alone_and_english_is_noted(chinese):
    texts = ["head of the {list}", "Where 苹果 looks at last", "我的 softmax 图", "0.5", "d_k", ""]
    assert [translate(text) for text in texts] == texts
    assert chinese == set(texts[:2])


def test_an_error_is_shown_in_chinese_with_the_users_text_as_it_was(chinese):
    error = InputError("There is no setting 'model. The settings: {x}'. The settings: seed, model.")
    assert str(error) == "没有名为 'model. The settings: {x}' 的设置。现有的设置：seed, model。"
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
    set_language("en")
    assert str(error) == error.args[0]


def test_only_the_librarys_logs_are_translated(chinese, caplog):
    for name in "lessons_lib.data", "mine":
        logging.getLogger(name).warning("100% a.csv: reading sheet test.")
    assert caplog.messages == [
        "100% a.csv：正在读取工作表 test。",
        "100% a.csv: reading sheet test.",
    ]


def test_long_text_full_of_our_own_words_is_not_tried_in_every_way(chinese):
    """With plain wildcards, or labels nested without limit, this would never end."""
    pieces = {p for english in catalogue()["patterns"] for p in SLOT.split(english)[::2]}
    text = "1".join(sorted(pieces)) * 10 + "!"
    assert translate(text).endswith("!")
    assert translate("model" + ": ROUGE-L 1" * 5000).endswith("：ROUGE-L 1")


def test_a_students_title_is_not_taken_for_a_message(chinese):
    assert "Running mean" in drawn(new_figure("Running mean")[0])


def test_chinese_is_padded_to_the_same_width():
    assert [pad("ab", 6), pad("通过", 6), pad("通过", 6, ">")] == ["ab    ", "通过  ", "  通过"]


def test_an_unknown_language_is_refused():
    with pytest.raises(ValueError, match='lang="zh"'):
        set_language("fr")


@pytest.mark.parametrize(
    ("option", "variables", "of_copy", "spoken"),
    [
        (None, {"LANG": "de_DE.UTF-8"}, None, "en"),
        (None, {"LANG": "zh_CN.UTF-8"}, None, "zh"),
        (None, {"LANG": "zh_CN.UTF-8", "LC_ALL": "C"}, None, "en"),
        (None, {"LANG": "zh_CN.UTF-8"}, "en", "en"),
        (None, {"LESSONS_LANG": "zh"}, "en", "zh"),
        ("en", {"LESSONS_LANG": "zh"}, "zh", "en"),
        (None, {}, None, "zh"),
    ],
)
def test_the_language_of_a_command(monkeypatch, option, variables, of_copy, spoken):
    for name in "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG":
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("locale.setlocale", lambda _: "Chinese (Simplified)_China.936")  # Windows
    assert command_language(option, of_copy=of_copy) == spoken


def test_labels_set_after_the_figure_was_made_are_translated_once(chinese):
    figure, (axes,) = new_figure("Highest score: model. Clear differences: 1 of 3")
    axes.plot([0, 1], label="training")
    axes.set_xticks(range(3), TOKENS)
    axes.set(xlabel="position", ylabel="weight")
    axes.legend(title="divisor")
    wanted = {"“model”得分最高；3 组比较中有 1 组差异明确", "训练", "位置", "除数", "权重", *TOKENS}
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
    for case in (buglab.demonstration(), buglab.healthy(part=2), buglab.mystery(1, 0, part=2)):
        buglab.show_suspects(case.part)
        for suspect in [None, *suspects_of(case.part)]:
            case.diagnose(suspect)
    printed = capsys.readouterr().out
    assert "答对了。交叉注意力" in printed and not re.search("[a-z]+ [a-z]+ [a-z]+", printed)
    assert not chinese
