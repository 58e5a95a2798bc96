"""The check of an encoder layer, for lesson 05."""

import copy
from functools import partial
from operator import methodcaller
from typing import Any

import torch
from torch import Tensor, nn

from lessons_lib.checks.cases import Function
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Finding, Findings, Passed, Picture
from lessons_lib.checks.influence import influence
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import close, run_check, wrong_shape

_D_MODEL, _HEADS, _D_FF = 48, 4, 80
_LENGTH, _REAL = 6, 4


def check_encoder_layer(factory: Function, *, lang: str | None = None) -> Report:
    """`factory(d_model, n_heads, d_ff)` is called as `(x, source_mask)`.

    The mask is (batch, 1, 1, source), and True means may attend. Pre-norm and post-norm both pass.
    """
    return run_check("encoder_layer", "encoder-layer", _probe(factory), lang=lang)


def _run(layer: nn.Module, x: Tensor) -> Any:
    got = call(layer, x, (torch.arange(_LENGTH) < _REAL).repeat(len(x), 1, 1, 1))
    return got[0] if isinstance(got, tuple) else got


def _probe(factory: Function) -> Findings:
    layer = call(factory, _D_MODEL, _HEADS, _D_FF)
    call(methodcaller("eval"), layer)
    run, x = partial(_run, layer), torch.randn(3, _LENGTH, _D_MODEL)
    output = run(x)
    if fault := wrong_shape(output, x.shape):
        yield fault
    elif not close(run(x), output):
        yield Failed("not-repeatable")
    elif not close(run(torch.cat([x[:1], -x[1:]]))[0], output[0]):
        yield Failed("batch-leak")
    else:
        yield _mixing(layer, x)
        yield _wrapping(layer, x)
        if output.requires_grad:
            output.sum().backward()
        idle = [name for name, part in layer.named_parameters() if part.grad is None]
        yield Failed("part-unused", part=idle[0].rpartition(".")[0]) if idle else Passed("parts")


def _mixing(layer: nn.Module, x: Tensor) -> Finding:
    """What the padded positions themselves compute does not matter."""
    grid = influence(lambda x: _run(layer, x).detach(), x)[:_REAL] > 1e-5  # (outputs, inputs)
    real = (torch.arange(_LENGTH) < _REAL).expand_as(grid)
    if grid.equal(real):
        return Passed("mixing")
    if not grid[real].all():
        key = "mask-inverted" if grid[~real].all() else "tokens-unseen"
    else:
        key = "padding-leak"
    return Failed(key, Picture.of(grid, real))


def _wrapping(layer: nn.Module, x: Tensor) -> Finding:
    # With every matrix at zero the sublayers add constants, so only residuals can carry x through.
    hollow = copy.deepcopy(layer)
    for parameter in hollow.parameters():
        if parameter.dim() > 1:
            parameter.detach().zero_()
    if close(_run(hollow, x), _run(hollow, -x)):
        return Failed("residual-missing")
    # A post-norm layer keeps its output small, and a pre-norm layer what it adds to x.
    large = _run(layer, 1000 * x)
    if min(large.std(), (large - 1000 * x).std()) > 20:
        return Failed("norm-missing")
    if large.std() < 20 and _run(layer, x).square().mean(dim=-1).std() > 0.01:
        return Failed("norm-misplaced")
    return Passed("wrapping")
