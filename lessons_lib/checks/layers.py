"""The check of a decoder layer, for lesson 05."""

import copy
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import permutations
from operator import methodcaller
from typing import Any

import torch
from torch import Tensor, nn

from lessons_lib.checks.cases import Function
from lessons_lib.checks.crashes import Crash, call
from lessons_lib.checks.findings import Failed, Findings, Passed, Picture
from lessons_lib.checks.influence import influence
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import close, run_check, wrong_shape
from lessons_lib.model import causal_mask, record_attention

_D_MODEL, _HEADS, _D_FF = 48, 4, 80
_NOISE = 1e-5


def check_decoder_layer(factory: Function, *, lang: str | None = None) -> Report:
    """`factory(d_model, n_heads, d_ff)` is called as `(x, memory, target_mask, source_mask)`.

    The masks are (target, target) and (batch, 1, 1, source), and True means may attend. Pre-norm
    and post-norm both pass.
    """
    return run_check("layers", "decoder-layer", _probe_layer(factory), lang=lang)


@dataclass(frozen=True)
class _Runner:
    layer: nn.Module
    hidden: int = 0  # how many source positions, at the end, are padding

    def __call__(self, x: Tensor, memory: Tensor) -> Any:
        batch, source, _ = memory.shape
        source_mask = (torch.arange(source) < source - self.hidden).repeat(batch, 1, 1, 1)
        got = call(self.layer, x, memory, causal_mask(x.size(1)), source_mask)
        got = got[0] if isinstance(got, tuple) else got
        return got.detach() if isinstance(got, Tensor) else got


def _probe_layer(factory: Function) -> Findings:
    layer = call(factory, _D_MODEL, _HEADS, _D_FF)
    call(methodcaller("eval"), layer)
    try:
        findings = list(_probe_wiring(layer, batch=3, target=5, source=6))
    except Crash:
        # With equal sizes, a swap that crashed runs silently, and can be seen.
        yield from _probe_wiring(layer, batch=5, target=5, source=5)
        raise
    yield from findings
    if not any(finding.key.startswith(("shape", "dropout", "batch")) for finding in findings):
        yield from _probe_parts(layer)


def _probe_wiring(layer: nn.Module, *, batch: int, target: int, source: int) -> Findings:
    x, memory = torch.randn(batch, target, _D_MODEL), torch.randn(batch, source, _D_MODEL)
    raw = _Runner(layer, hidden=2)
    if fault := wrong_shape(raw(x, memory), x.shape):
        yield fault
        return

    def run(x: Tensor, memory: Tensor) -> Tensor:
        return raw(x, memory).nan_to_num()

    output = run(x, memory)
    if not close(run(x, memory), output):
        yield Failed("dropout-in-eval")
    elif not close(run(*(torch.cat([t[:1], -t[1:]]) for t in (x, memory)))[0], output[0]):
        yield Failed("batch-leak")
    else:
        on_x = influence(lambda x: run(x, memory), x) > _NOISE
        on_memory = influence(lambda memory: run(x, memory), memory) > _NOISE
        yield from _read_grids(on_x, on_memory)
        if not raw(x, memory).isfinite().all():
            yield Failed("not-finite")


def _read_grids(on_x: Tensor, on_memory: Tensor) -> Findings:
    """`on_x` is (target, target), and `on_memory` is (target, source)."""
    target, source = on_memory.shape
    causal, real = causal_mask(target), (torch.arange(source) < source - 2).expand(target, -1)
    own, cross = Picture.of(on_x, causal), Picture.of(on_memory, real, "memory")
    if on_memory.equal(causal) and not on_x.equal(causal):
        yield Failed("masks-swapped", cross)
    elif on_memory.equal(torch.eye(target, dtype=torch.bool)):
        yield Failed("queries-from-memory", cross)
    if on_x.equal(causal):
        yield Passed("causal")
    elif (leaks := on_x & ~causal).any():
        output, later = leaks.nonzero()[0].tolist()
        yield Failed("future-leak", own, output=output, later=later)
    else:
        yield Failed("past-ignored", own)
    if on_memory.equal(real):
        yield Passed("memory")
    elif not on_memory.any():
        yield Failed("memory-ignored", cross)
    else:
        yield Failed("padding-leak" if on_memory.all() else "source-mask-wrong", cross)


def _probe_parts(layer: nn.Module) -> Findings:
    run = _Runner(layer)
    x, memory = torch.randn(3, 5, _D_MODEL), torch.randn(3, 6, _D_MODEL)

    # With every matrix at zero the sublayers add constants, so only residuals can carry x through.
    hollow = _Runner(copy.deepcopy(layer))
    for parameter in hollow.layer.parameters():
        if parameter.dim() > 1:
            parameter.detach().zero_()
    if close(hollow(x, memory), hollow(-x, memory)):
        yield Failed("residual-missing")
        return
    yield Passed("residuals")

    # A post-norm layer keeps its output small, and a pre-norm layer what it adds to x.
    large = run(1000 * x, memory)
    size = min(_size(large).mean(), _size(large - 1000 * x).mean())
    if size > 20:
        yield Failed("norm-missing", size=size)
    elif _size(large).mean() < 20 and _size(run(x, memory)).std() > 5e-3:
        yield Failed("norm-misplaced")
    else:
        post_norm = bool(_size(large).mean() < 20)
        yield _inner_norm_fault(layer, x, memory, post_norm=post_norm) or Passed("norms")
    if fault := reuse_fault(layer, lambda: run(x, memory)):
        yield fault
    yield Passed("nonlinear") if _bends(run) else Failed("nonlinearity-missing")


def _inner_norm_fault(
    layer: nn.Module, x: Tensor, memory: Tensor, *, post_norm: bool
) -> Failed | None:
    """A later norm, or a softmax, hides a missing norm from the output. So look inside."""
    with record_attention(layer) as recorded:
        _Runner(layer)(1000 * x, memory)
    # Large queries put all the weight on one key. Only post-norm's first attention may get them.
    for weights in list(recorded.values())[post_norm:]:
        if weights.amax(dim=-1).mean() > 0.98:
            crosses = weights.size(-1) == memory.size(1)
            return Failed("norm-missing.cross" if crosses else "norm-missing.self")
    outputs: list[Any] = []
    with ExitStack() as hooks:
        for part in layer.modules():
            hooks.enter_context(part.register_forward_hook(lambda *seen: outputs.append(seen[2])))
        _Runner(layer)(1000 * x, 1000 * memory)
    wide = [out for out in outputs if isinstance(out, Tensor) and out.size(-1) == _D_FF]
    return Failed("norm-missing.feed") if any(_size(out).mean() > 20 for out in wide) else None


def reuse_fault(model: nn.Module, run: Callable[[], object]) -> Failed | None:
    """One part runs twice, while its twin beside it never does."""
    calls = Counter[nn.Module]()
    with ExitStack() as hooks:
        for part in model.modules():
            hooks.enter_context(part.register_forward_pre_hook(lambda ran, _: calls.update([ran])))
        run()
    weighted = {part: name for name, part in model.named_modules() if list(part.parameters())}
    for parent in model.modules():
        usual = max(calls[parent], 1)
        for busy, idle in permutations([part for part in parent.children() if part in weighted], 2):
            if calls[busy] <= usual or any(calls[one] for one in idle.modules()):
                continue
            if type(busy) is type(idle) and _shapes(busy) == _shapes(idle):
                return Failed("part-reused", busy=weighted[busy], idle=weighted[idle])
    return None


def _shapes(part: nn.Module) -> list[torch.Size]:
    return [parameter.shape for parameter in part.parameters()]


def _size(vectors: Tensor) -> Tensor:
    return vectors.square().mean(dim=-1).sqrt()


def _bends(run: _Runner) -> bool:
    """Whether anything but attention and norms is nonlinear.

    Attention over one position is linear, and a norm only rescales. Without an activation, inputs
    from a space of 3 dimensions therefore give outputs in a space of at most 16.
    """
    x = torch.randn(96, 1, 3) @ torch.randn(3, _D_MODEL)
    outputs = run(x, torch.randn(1, 1, _D_MODEL).repeat(96, 1, 1))[:, 0]
    strengths = torch.linalg.svdvals(outputs.nan_to_num().double())
    return bool(strengths[20] > 2e-6 * strengths[0])
