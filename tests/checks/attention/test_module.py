import pytest
import torch
from torch import nn

from lessons_lib.checks import check_attention
from lessons_lib.errors import InputError
from tests.checks.attention.zoo import MISTAKES, PAIRS, STYLES, Attention, check

NAMES = list(STYLES)


@pytest.mark.parametrize("style", ["plain", "sequence-first"])
def test_the_zoo_computes_what_torch_does(style):
    style = STYLES[style]
    ours = Attention(12, 3, style, ()).eval()
    theirs = nn.MultiheadAttention(12, 3, batch_first=style.batch_first)
    layers = ours.project[0].layers
    theirs.in_proj_weight.data = torch.cat([layer.weight for layer in layers])
    theirs.in_proj_bias.data = torch.cat([layer.bias for layer in layers])
    theirs.out_proj = ours.out
    inputs, hidden = torch.randn(3, 4, 4, 12), torch.ones(4, 4, dtype=torch.bool).triu(1)
    result = ours(*inputs, ~hidden if style.mask == "keep" else hidden)
    output = result[0] if style.returns_weights else result
    torch.testing.assert_close(output, theirs(*inputs, attn_mask=hidden)[0])


@pytest.mark.parametrize("style", STYLES)
def test_right_code_passes(style):
    report = check(style)
    assert report.ok, report


# Each mistake meets two of the styles here. Running the zoo as a script crosses them all.
@pytest.mark.parametrize(
    ("style", "mistake"),
    [(style, mistake) for n, mistake in enumerate(MISTAKES) for style in NAMES[n % 6 :: 6]],
)
def test_a_mistake_is_named_and_nothing_else_is(style, mistake):
    report = check(style, mistake)
    assert report.status == "failed"
    assert report.faults[0].id == MISTAKES[mistake], report
    consequences = {"nan"}  # a naive softmax overflows without the scale
    assert {fault.id for fault in report.faults[1:]} <= consequences, report


@pytest.mark.parametrize(
    ("style", "pair"), [(NAMES[n % len(NAMES)], pair) for n, pair in enumerate(PAIRS[::3])], ids=str
)
def test_one_of_two_mistakes_comes_first(style, pair):
    report = check(style, *pair)
    assert report.faults[0].id in [MISTAKES[mistake] for mistake in pair], report


@pytest.mark.parametrize("mistake", MISTAKES)
def test_every_mistake_can_be_told_in_chinese(mistake):
    report = check("plain", mistake, lang="zh")
    assert "证据" in str(report) and "{" not in str(report)


def test_a_mask_fault_and_a_scale_fault_are_both_reported():
    report = check("plain", "mask-ignored", "no-scale")
    assert [fault.id for fault in report.faults] == ["mask-ignored", "scale"]


@pytest.mark.parametrize(
    ("mistake", "divisor"),
    [("no-scale", "1.0"), ("scale-by-d_k", "16.0"), ("scale-by-root-d_model", "11.3")],
)
@pytest.mark.parametrize("style", ["raw", "post-norm", "pre-norm"])
def test_the_divisor_is_recovered(style, mistake, divisor):
    assert f"divided by {divisor}." in check(style, mistake).faults[0].evidence


@pytest.mark.parametrize("style", ["plain", "sequence-first"])
def test_a_wrong_batch_first_is_in_the_hint(style):
    actual = STYLES[style].batch_first
    fault = check(style, batch_first=not actual).faults[0]
    assert fault.id == "batch-leak" and f"batch_first={actual}" in fault.hint


@pytest.mark.parametrize(
    ("style", "declared"),
    [("plain", "hide"), ("plain", "additive"), ("sequence-first", "keep"), ("per-head", "keep")],
)
def test_a_wrong_convention_is_in_the_hint(style, declared):
    fault = check(style, mask=declared).faults[0]
    assert fault.id.startswith("mask-") and 'mask="' in fault.hint
    suggested = fault.hint.split('mask="')[-1].split('"')[0]
    assert check(style, mask=suggested).ok


def test_without_a_mask_none_is_passed_and_the_report_says_so():
    class NoMask(Attention):
        def forward(self, query, key, value, mask):
            assert mask is None
            return super().forward(query, key, value, mask)

    report = check_attention(lambda d, h: NoMask(d, h, STYLES["plain"], ()), mask=None)
    assert report.ok and "Masks were not checked" in str(report)
    assert not any("mask" in line for line in report.checked)


def test_a_blank_is_unsolved_and_a_missing_forward_is_not():
    class NoForward(nn.Module):
        def __init__(self, d_model, n_heads):
            super().__init__()

    class Unsolved(NoForward):
        def forward(self, query, key, value, mask):
            raise NotImplementedError

    assert check_attention(Unsolved).status == "unsolved"
    assert check_attention(NoForward).faults[0].id == "crash"


def test_a_module_that_the_factory_shares_is_left_as_it_was():
    module = Attention(40, 5, STYLES["plain"], ())
    before = {name: value.clone() for name, value in module.state_dict().items()}
    with torch.no_grad():
        assert check_attention(lambda d, h: module).ok
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert module.training and all(p.grad is None for p in module.parameters())


@pytest.mark.parametrize(
    ("factory", "options", "fix"),
    [
        ("attention", {}, "Pass the class"),
        (nn.Linear, {"call": "forward"}, "lambda module"),
        (nn.Linear, {"mask": "causal"}, "additive"),
    ],
)
def test_bad_arguments_name_the_fix(factory, options, fix):
    with pytest.raises(InputError, match=fix):
        check_attention(factory, **options)


def test_an_english_report_prints_in_any_encoding():
    assert str(check("plain")).isascii() and str(check("plain", "mask-added")).isascii()
