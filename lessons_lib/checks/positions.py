"""Checks for lesson 05: the table of positions, and an embedding that adds it."""

from typing import Any

import torch
from torch import Tensor, nn

from lessons_lib.checks.cases import Function, Quirks, judge
from lessons_lib.checks.crashes import Crash, call
from lessons_lib.checks.findings import Failed, Findings, Passed
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import close, run_check, wrong_shape

_VOCAB, _D_MODEL = 40, 128


def check_positions(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(length, d_model)` returns the sinusoidal table, interleaved or with the sines first."""
    return run_check("positions", "positions", _probe_table(fn), lang=lang)


def _probe_table(fn: Function) -> Findings:
    def table(length: int, d_model: int) -> Any:
        got = call(fn, length, d_model)
        # An axis of size 1, left there to broadcast over the batch, is harmless.
        return None if got is None else torch.as_tensor(got).squeeze()

    if fault := wrong_shape(table(3, 4), (3, 4)):
        yield fault
        return
    if table(3, 4)[1:].equal(table(3, 4)[:-1]):
        yield Failed("rows-alike", got=table(3, 4))
        return
    speeds = ("halved", "doubled", "own-column", "rising", "base", "equal")
    mistakes = (*(f"speeds/{form}" for form in speeds), "counted-from-one")
    more = ("sine-cosine-swapped", "one-wave/sine", "one-wave/cosine")
    cases, styles = [(2, 4), (3, 6), (24, 16)], ("halves", "slowest-is-10000")
    yield from judge(
        "positions", table, _table, cases, mistakes + more, styles=styles, tolerance=5e-4
    )


def _table(quirks: Quirks, length: int, d_model: int) -> Tensor:
    def angles(odd: int) -> Tensor:
        columns = torch.arange(0, d_model, 2) + odd * ("speeds/own-column" in quirks)
        powers = columns / (d_model - 2 * ("slowest-is-10000" in quirks))
        for form, factor in {"halved": 0.5, "doubled": 2, "rising": -1, "base": 0.75}.items():
            powers = powers * (factor if f"speeds/{form}" in quirks else 1)
        if "speeds/equal" in quirks:
            powers = powers * 0
        return (torch.arange(length)[:, None] + ("counted-from-one" in quirks)) / 10000**powers

    even, odd = torch.sin, torch.cos
    if "sine-cosine-swapped" in quirks:
        even, odd = odd, even
    even = torch.cos if "one-wave/cosine" in quirks else even
    odd = torch.sin if "one-wave/sine" in quirks else odd
    waves = [even(angles(0)), odd(angles(1))]
    return torch.cat(waves, -1) if "halves" in quirks else torch.stack(waves, -1).flatten(1)


def check_embedding(factory: Function, *, lang: str | None = None) -> Report:
    """`factory(vocab_size, d_model)` maps ids (batch, length) to vectors of token and position."""
    return run_check("positions", "embedding", _probe_embedding(factory), lang=lang)


def _probe_embedding(factory: Function) -> Findings:
    module = call(factory, _VOCAB, _D_MODEL)
    if isinstance(module, nn.Module):
        module.eval()
    try:
        fault = _embedding_fault(module, batch=3, length=12)
    except Crash:
        # With equal sizes, a table on the wrong axis broadcasts silently, and can be seen.
        if (fault := _embedding_fault(module, batch=4, length=4)) is None:
            raise
    yield fault or Passed("embedding")


def _embedding_fault(module: Any, *, batch: int, length: int) -> Failed | None:
    repeated = torch.full((batch, length), 5)
    vectors = call(module, repeated)
    if fault := wrong_shape(vectors, (batch, length, _D_MODEL)):
        return fault
    if not vectors.isfinite().all():
        return Failed("not-finite")
    if not close(call(module, repeated), vectors):
        return Failed("dropout-in-eval")
    if not close(vectors, vectors[:1].expand_as(vectors)):
        return Failed("positions-on-batch", batch=batch, length=length)

    words = call(module, torch.arange(4, 4 + batch * length).view(batch, length))
    by_token, by_position = _spread(words[:, 0]), _spread(vectors[0])
    if by_token < 1e-6:
        return Failed("tokens-ignored")
    if by_position < 1e-6 and not _learns_positions(module, repeated):
        return Failed("positions-absent", length=length)
    # torch's default vectors have a spread of 1, which √d_model makes 11. Right ones stay near 1.
    if by_token > 4 and by_token > 6 * by_position:
        return Failed("positions-drowned", token=by_token, position=by_position, d_model=_D_MODEL)
    if key := speed_fault(vectors[0]):
        return Failed(key)
    if not close(call(module, repeated[:, :-1]), call(module, repeated)[:, :-1]):
        return Failed("positions-move", length=length)
    return None


def speed_fault(table: Tensor) -> str:
    """The key of a fault, if `table` (length, d_model) holds waves whose speeds do not slow down.

    In a wave of speed w, each number's neighbours add up to 2 cos(w) times that number. So do
    the steps from row to row, which leave out whatever is added to every row.
    """
    steps = table.detach().double().diff(dim=0)
    if len(steps) < 6 or steps.size(1) < 8 or not steps.any():
        return ""
    steps = steps[:, steps.norm(dim=0) > 0.01 * steps.norm(dim=0).max()]
    middle, neighbours = steps[1:-1], (steps[2:] + steps[:-2]) / 2
    cosines = (middle * neighbours).sum(dim=0) / middle.square().sum(dim=0)
    if not (neighbours - cosines * middle).norm() < 0.02 * middle.norm():
        return ""  # no waves: a learned table
    speeds = cosines.clamp(-1, 1).acos()
    if speeds.max() - speeds.min() < 0.01:
        return "speeds.equal"
    return "speeds.rising" if (speeds > 1.1).double().mean() > 0.25 else ""


def _spread(vectors: Tensor) -> float:
    """How much a typical feature varies from one of these vectors to the next."""
    return float(vectors.detach().double().var(dim=0).mean().sqrt())


def _learns_positions(module: Any, repeated: Tensor) -> bool:
    """A learned table may start at zero, and shows only once the weights have moved."""
    if not isinstance(module, nn.Module):
        return False
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.add_(torch.randn_like(parameter))
    return _spread(call(module, repeated)[0]) > 1e-4
