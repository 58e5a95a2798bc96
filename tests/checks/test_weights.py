import pytest
import torch
from torch.testing import assert_close

from lessons_lib.checks import check_neighbour_rows, check_published_weights
from lessons_lib.model import rotate
from lessons_lib.pretrained.decoder import NAMES
from tests.checks.verdicts import assert_verdict


def renaming(convert=torch.Tensor.float, start=1, **words):
    def rename(name):
        return ".".join((NAMES | words).get(word, word) for word in name.split(".")[start:])

    return lambda published: {rename(name): convert(x) for name, x in published.items()}


def by_replacing(published):
    weights = {}
    for name, x in published.items():
        for old, new in NAMES.items():
            name = name.replace(old, new)
        weights[name.removeprefix("model.")] = x.to(torch.float32)
    return weights


def emptying(published):
    return renaming()({name: published.pop(name) for name in list(published)})


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, renaming()),
        (None, by_replacing),
        ("prefix-kept", renaming(start=0)),
        ("name-unknown", renaming(mlp="mlp")),
        ("weight-missing", renaming(k_proj="to_value")),
        ("weights-swapped", renaming(k_proj="to_value", v_proj="to_key")),
        ("weights-swapped", renaming(gate_proj="up", up_proj="gate")),
        (
            "weights-swapped",
            renaming(input_layernorm="feed_norm", post_attention_layernorm="self_norm"),
        ),
        ("weight-transposed", renaming(lambda x: x.float().t())),
        ("weight-changed", renaming(lambda x: x.long().float())),
        ("precision", renaming(torch.clone)),
        ("published-changed", emptying),
        ("not-a-state-dict", lambda published: list(renaming()(published))),
    ],
)
def test_each_renaming_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_published_weights, answer)


def test_mixed_up_weights_are_not_also_listed_as_right():
    report = check_published_weights(renaming(gate_proj="up", up_proj="gate"))
    assert not any("right numbers" in line for line in report.checked)


def by_axes(w, n):
    return w.view(n, 2, -1, w.size(1)).transpose(1, 2).reshape(w.shape)


def by_rows(w, n):
    pairs = (zip(*head.chunk(2), strict=True) for head in w.chunk(n))
    return torch.stack([row for head in pairs for pair in head for row in pair])


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, by_axes),
        (None, by_rows),
        ("rows-unmoved", lambda w, n: w.view(n, 2, -1, w.size(1)).reshape(w.shape)),
        ("order-inverted", lambda w, n: w.view(n, -1, 2, w.size(1)).transpose(1, 2).flatten(0, 2)),
        ("heads-ignored", lambda w, n: by_axes(w, 1)),
        ("columns-moved", lambda w, n: by_rows(w.T, n).T),
        ("input-changed", lambda w, n: w.copy_(by_rows(w, n))),
        ("unexplained", lambda w, n: w.flip(0)),
        ("shape", lambda w, n: w.view(n, 2, -1, w.size(1)).transpose(1, 2)),
        ("crash", lambda w, n: w.view(n, 2, w.size(1) // n // 2, -1).transpose(1, 2).view(w.shape)),
    ],
)
def test_each_order_of_rows_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_neighbour_rows, answer)


def test_a_head_width_taken_from_the_columns_fails():
    def answer(w, n):
        return torch.cat([by_rows(head, 1) for head in w.split(w.size(1) // n)])

    assert_verdict("sizes-assumed", check_neighbour_rows, answer)


def test_the_rows_that_pass_give_the_same_scores_with_neighbours_rotated():
    torch.manual_seed(0)
    x, angles, matrices = torch.randn(5, 7), torch.randn(5, 3), torch.randn(2, 12, 7)

    def heads(w):
        return (x @ w.T).view(5, 2, 6).transpose(0, 1)

    def turn_neighbours(y):
        pairs = torch.view_as_complex(y.unflatten(-1, (3, 2)).contiguous())
        return torch.view_as_real(pairs * (1j * angles).exp()).flatten(-2)

    q, k = (rotate(heads(w), angles) for w in matrices)
    other_q, other_k = (turn_neighbours(heads(by_axes(w, 2))) for w in matrices)
    assert_close(other_q @ other_k.mT, q @ k.mT, atol=1e-4, rtol=1e-4)
