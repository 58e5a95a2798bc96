"""The checks of what is done to a model's scores before a token is drawn."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from lessons_lib.checks.cases import Case, Function, Quirks, changed_input, judge
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check, wrong_shape

TOP_K_MISTAKES = (
    *("temperature-on-probabilities", "temperature-on-probabilities/softmax"),
    *("temperature-multiplies", "not-renormalized", "dropped-at-zero", "k-miscounted"),
    *("k-miscounted/more", "k-miscounted/all", "least-likely-kept", "order-lost", "rows-mixed"),
    *("softmax-missing", "temperature-on-probabilities/last"),
)
TOP_P_MISTAKES = (
    *("crossing-token-dropped", "crossing-token-dropped/first-kept", "not-renormalized"),
    *("not-sorted", "least-likely-kept", "order-lost", "order-lost/gathered", "p-for-each-token"),
    "rows-mixed",
)
PENALTY_MISTAKES = (
    *("negative-divided", "positive-multiplied", "penalty-subtracted", "penalty-repeated"),
    *("padding-penalized", "zero-never-penalized", "rows-mixed", "last-token-only"),
    "padding-overwrites",
)
_SHARES = [[0.11, 0.4, 0.06, 0.28, 0.15], [0.02, 0.07, 0.17, 0.01, 0.73]]


def check_top_k(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(logits, temperature, k)` turns (rows, vocab) into the probabilities to draw from."""
    tiny, rows = torch.tensor([[1.0, 3.0, 2.0]]), torch.tensor(_SHARES).log() + 2
    cases = [(tiny, 1.0, 2), (tiny, 0.5, 3), (rows, 2.0, 3), (rows - 4, 0.7, 2), (rows, 1.5, 5)]
    probes = _probe("top-k", fn, _top_k, cases, TOP_K_MISTAKES)
    return run_check("sampling", "top-k", probes, lang=lang)


def check_top_p(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(probabilities, p)` keeps each row's fewest tokens that add up to `p`, and rescales."""
    tiny, rows = torch.tensor([[0.3, 0.2, 0.5]]), torch.tensor(_SHARES)
    cases = [(tiny, 0.7), (tiny, 0.1), (rows, 0.6), (rows, 0.85), (rows, 0.22)]
    probes = _probe("top-p", fn, _top_p, cases, TOP_P_MISTAKES)
    return run_check("sampling", "top-p", probes, lang=lang)


def check_repetition_penalty(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(logits, ids, real, penalty)` lowers the logit of each id that its row really holds.

    A positive logit is divided by the penalty, and a negative one multiplied, once.
    """
    tiny = torch.tensor([[4.0, -1.0, 6.0]]), torch.tensor([[1, 2]]), torch.tensor([[True, True]])
    logits = torch.tensor([[3.0, -2, 5, -4, 1], [-6, 2, -1, 7, 3], [2, 4, -3, 1, -5]])
    ids = torch.tensor([[0, 0, 2, 3], [3, 2, 3, 2], [0, 1, 0, 4]])
    real = torch.arange(4) >= torch.tensor([[2], [0], [1]])  # the last row has both kinds of 0
    cases = [(*tiny, 2.0), (logits, ids, real, 1.5), (-logits, ids, real, 3.0)]
    cases.append((logits, ids.flip(1), real.flip(1), 2.0))  # padded on the right
    probes = _probe("penalty", fn, _penalize, cases, PENALTY_MISTAKES)
    return run_check("sampling", "penalty", probes, lang=lang)


def _probe(
    name: str, fn: Function, imitate: Function, cases: Sequence[Case], mistakes: Sequence[str]
) -> Findings:
    if fault := wrong_shape(call(fn, *cases[0]), cases[0][0].shape):
        yield fault
    else:
        yield from judge(name, fn, imitate, cases, mistakes, tidy=_name_nan)
        yield from changed_input(fn, *cases[0])


def _name_nan(rows: list[list[float]]) -> list[list[float | str]]:
    """NaN equals nothing, not even the NaN of the mistake that gives it."""
    return [["NaN" if math.isnan(value) else value for value in row] for row in rows]


def _top_k(quirks: Quirks, logits: Tensor, temperature: float, k: int) -> Tensor:
    if "temperature-on-probabilities/last" in quirks:
        others = tuple(quirk for quirk in quirks if not quirk.startswith("temperature"))
        return _top_k(others, logits, 1, k) / temperature
    if "temperature-on-probabilities/softmax" in quirks:
        logits = logits.softmax(dim=-1)
    if "temperature-on-probabilities" not in quirks:  # rescaling undoes it
        logits = logits * temperature ** (1 if "temperature-multiplies" in quirks else -1)
    if "order-lost" in quirks:
        logits = logits.sort(descending=True).values
    rank = logits.argsort(descending="least-likely-kept" not in quirks).argsort()
    k += ("k-miscounted/more" in quirks) - ("k-miscounted" in quirks)
    kept = (rank < k) | ("k-miscounted/all" in quirks)
    if "not-renormalized" in quirks:
        return logits.softmax(dim=-1) * kept
    logits = logits.masked_fill(~kept, 0 if "dropped-at-zero" in quirks else -math.inf)
    if "rows-mixed" in quirks:
        return logits.exp() / logits.exp().sum()
    return logits if "softmax-missing" in quirks else logits.softmax(dim=-1)


def _top_p(quirks: Quirks, probabilities: Tensor, p: float) -> Tensor:
    shares, order = probabilities.sort(descending="least-likely-kept" not in quirks)
    if "not-sorted" in quirks:
        shares, order = probabilities, order.sort().values
    total = shares.cumsum(dim=-1)
    kept = total - shares < p
    if "crossing-token-dropped" in quirks or "crossing-token-dropped/first-kept" in quirks:
        kept = total <= p
        kept[:, 0] |= "crossing-token-dropped" not in quirks
    if "p-for-each-token" in quirks:
        kept = shares >= p
    shares = shares * kept
    if "not-renormalized" not in quirks:
        shares = shares / shares.sum(dim=None if "rows-mixed" in quirks else -1, keepdim=True)
    if "order-lost/gathered" in quirks:
        return shares.gather(-1, order)
    return shares if "order-lost" in quirks else shares.scatter(-1, order, shares)


def _penalize(quirks: Quirks, logits: Tensor, ids: Tensor, real: Tensor, penalty: float) -> Tensor:
    if "zero-never-penalized" in quirks:
        real = ids != 0
    real = real | ("padding-penalized" in quirks)
    if "last-token-only" in quirks:
        ids, real = ids[:, -1:], real[:, -1:]
    times = torch.zeros_like(logits).scatter_add(1, ids, real.float())  # (rows, vocab)
    if "padding-overwrites" in quirks:
        times = torch.zeros_like(logits).scatter(1, ids, real.float())
    if "rows-mixed" in quirks:
        times = times.sum(dim=0)
    times = times if "penalty-repeated" in quirks else times.clamp(max=1)
    if "penalty-subtracted" in quirks:
        return logits - penalty * times
    divided = torch.where(
        logits > 0, "positive-multiplied" not in quirks, "negative-divided" in quirks
    )
    return torch.where(divided, logits / penalty**times, logits * penalty**times)
