import sys

import pytest
import torch

from lessons_lib.model import record_attention
from lessons_lib.teaching.shapes import record_shapes, trace_shapes
from tests.tiny import VOCAB, random_ids, tiny_model


@pytest.mark.parametrize("copy", [False, True])
def test_every_shape_comment_of_the_model_is_true(copy):
    model, source, written = tiny_model(copy=copy), random_ids([10] * 3), random_ids([6] * 3)
    with record_attention(model), record_shapes() as steps:
        model(source, written)
    either = {11, 7}
    sizes = {"batch": {3}, "source": {11}, "target": {7}, "d_model": {24}, "heads": {4}, "d_k": {6}}
    sizes |= {"length": either, "queries": either, "keys": either, "1": {1}, "4": {4}}
    sizes["vocab"] = {VOCAB, VOCAB + 11 * copy}
    assert len(steps) > 70
    for step in steps:
        assert all(n in sizes[axis] for axis, n in zip(step.axes, step.sizes, strict=True)), step


def flip(x):
    y = x.T  # (columns, rows)
    z = y.flatten()  # (columns, rows)
    return z @ x  # (never, reached)


def test_the_sizes_come_from_the_tensors_up_to_a_crash(capsys):
    before = sys.gettrace()
    with pytest.raises(RuntimeError):
        trace_shapes(flip, torch.zeros(2, 5))
    assert [line.split(None, 2) for line in capsys.readouterr().out.splitlines()] == [
        ["flip", "y", "(columns=5, rows=2)"],
        ["flip", "z", "(10,), which is not (columns, rows)!"],
    ]
    assert sys.gettrace() is before
