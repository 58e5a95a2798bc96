import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from lessons_lib.checks import check_cut_keys, check_rotary_step, check_rotate
from lessons_lib.model import rotary_angles, rotate
from tests.checks.verdicts import assert_verdict


def halves(turn):
    return lambda x, t: torch.cat(turn(*x.chunk(2, -1), t.cos(), t.sin()), -1)


def by_complex_numbers(x, angles):
    turned = torch.complex(*x.chunk(2, -1)) * torch.polar(torch.ones_like(angles), angles)
    return torch.cat([turned.real, turned.imag], -1)


def by_partners(partner, spread):
    return lambda x, angles: x * spread(angles).cos() + partner(x) * spread(angles).sin()


def other_half(x):
    a, b = x.chunk(2, -1)
    return torch.cat([-b, a], -1)


def neighbour(x):
    return torch.stack([-x[..., 1::2], x[..., 0::2]], -1).flatten(-2)


def tiled(angles):
    return torch.cat([angles, angles], -1)


def doubled(angles):
    return angles.repeat_interleave(2, -1)


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, rotate),
        (None, by_complex_numbers),
        (None, by_partners(other_half, tiled)),
        ("rope-neighbours", by_partners(neighbour, doubled)),
        ("rope-layouts-mixed", by_partners(other_half, doubled)),
        ("rope-layouts-mixed", by_partners(neighbour, tiled)),
        ("rope-order-lost", lambda x, t: torch.stack(rotate(x, t).chunk(2, -1), -1).flatten(-2)),
        ("rope-backwards", halves(lambda a, b, c, s: (a * c + b * s, b * c - a * s))),
        ("rope-sign", halves(lambda a, b, c, s: (a * c + b * s, a * s + b * c))),
        ("rope-sign", halves(lambda a, b, c, s: (a * c - b * s, b * c - a * s))),
        ("rope-sine-cosine-swapped", halves(lambda a, b, s, c: (a * c - b * s, a * s + b * c))),
        ("rope-overwritten", halves(lambda a, b, c, s: (a := a * c - b * s, a * s + b * c))),
        ("rope-axis", lambda x, t: rotate(x.transpose(1, 2), t).transpose(1, 2)),
        ("input-changed", lambda x, t: x.copy_(rotate(x, t))),
        ("unexplained", lambda x, t: rotate(x, t[:1] if t.ndim == 4 else t)),
    ],
)
def test_each_rotation_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_rotate, answer)


def at(x, positions):
    return by_complex_numbers(x, rotary_angles(torch.as_tensor(positions), x.size(-1)))


def step(turned="qk", place=lambda old: old, again=False, own=True, scale=None):
    def answer(q, k, v, keys, values):
        old = keys.size(2)
        new = zip("qkv", (q, k, v), strict=True)
        q, k, v = (at(x, [place(old)]) if name in turned else x for name, x in new)
        keys = at(keys, torch.arange(old)) if again else keys
        if own:
            keys, values = torch.cat([keys, k], 2), torch.cat([values, v], 2)
        return scaled_dot_product_attention(q, keys, values, scale=scale)

    return answer


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, step()),
        (None, lambda q, k, v, keys, values: step("")(q, k, v, at(keys, -keys.size(2)), values)),
        ("rope-query-only", step("q")),
        ("rope-key-only", step("k")),
        ("rope-values-rotated", step("qkv")),
        ("rope-cache-rotated-again", step(again=True)),
        ("rope-position", step("")),
        ("rope-position", step(place=lambda old: old - 1)),
        ("rope-position", step(place=lambda old: old + 1)),
        ("own-key-missing", step(own=False)),
        ("scale", step(scale=1)),
    ],
)
def test_each_step_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_rotary_step, answer)


def cut(move, first=lambda keys, count: keys):
    def answer(keys, start, count):
        later = keys[:, :, start + count :]
        by = move(start, count, torch.arange(start, start + later.size(2)))
        return torch.cat([first(keys[:, :, :start], count), at(later, by)], 2)

    return answer


def undo_and_redo(keys, start, count):
    plain = at(keys, -torch.arange(keys.size(2)))
    kept = torch.cat([plain[:, :, :start], plain[:, :, start + count :]], 2)
    return at(kept, torch.arange(kept.size(2)))


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, cut(lambda start, count, places: -count)),
        (None, undo_and_redo),
        ("rope-gap-left", cut(lambda start, count, places: 0)),
        ("rope-turned-forward", cut(lambda start, count, places: count)),
        ("rope-turned-by-start", cut(lambda start, count, places: -start)),
        ("rope-cache-rotated-again", cut(lambda start, count, places: places)),
        ("rope-cache-rotated-again", cut(lambda start, count, places: -places - count)),
        ("rope-start-turned", cut(lambda start, count, _: -count, lambda x, count: at(x, -count))),
        ("shape", lambda keys, start, count: keys),
    ],
)
def test_each_cut_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_cut_keys, answer)
