"""The check for a rule that lets a search write only what is on a list."""

import math
from typing import Any

import torch
from torch import Tensor

from lessons_lib.checks.cases import Function, Quirks, changed_input, judge
from lessons_lib.checks.findings import Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check
from lessons_lib.text import BOS, EOS

MISTAKES = (
    *("nothing-forbidden", "bos-compared", "prefix-ignored", "prefix-ignored/anywhere"),
    *("last-token-only", "first-match-only", "first-match-only/last", "end-forbidden"),
    *("end-always-allowed", "longer-choice-lost", "forbidden-at-zero", "scores-lost"),
)
# One choice begins another, and two have the same token in the middle.
_CHOICES = [[4, 5], [4, 5, 6], [7, 5, 4], [4, 6]]


def check_listed_only(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(log_probs, prefix, choices)` returns (vocab), with −inf for what leaves the list.

    `prefix` starts with <bos>, and `choices` are lists of ids without <bos> and <eos>. <eos> is
    allowed where a choice is complete. What is allowed keeps its score, or is normalized again.
    """
    return run_check("listed", "listed", _probe(fn), lang=lang)


def _probe(fn: Function) -> Findings:
    log_probs = (torch.arange(1.0, 9) / 36).log()
    starts: list[list[int]] = [[], [4], [7], [4, 5], [7, 5], [4, 6], [7, 5, 4]]
    cases = [(log_probs, [BOS, *start], _CHOICES) for start in starts]
    yield from judge("listed", fn, _restrict, cases, MISTAKES, styles=["normalized"], tidy=_floor)
    yield from changed_input(fn, *cases[0])


def _floor(scores: Any) -> Any:
    """A score such as −1e9 forbids as well as −inf does."""
    if isinstance(scores, list):
        return [-math.inf if isinstance(s, float) and s < -1000 else s for s in scores]
    return scores


def _restrict(
    quirks: Quirks, log_probs: Tensor, prefix: list[int], choices: list[list[int]]
) -> Tensor:
    allowed = torch.zeros_like(log_probs, dtype=torch.bool)
    allowed[_next_tokens(quirks, prefix, choices)] = True
    if "nothing-forbidden" in quirks:
        allowed[:] = True
    kept = torch.zeros_like(log_probs) if "scores-lost" in quirks else log_probs
    scores = kept.where(allowed, 0.0 if "forbidden-at-zero" in quirks else -math.inf)
    return scores.log_softmax(dim=0) if "normalized" in quirks else scores


def _next_tokens(quirks: Quirks, prefix: list[int], choices: list[list[int]]) -> list[int]:
    written = prefix if "bos-compared" in quirks else prefix[1:]
    n = len(written)
    start = n if "prefix-ignored" in quirks else max(n - 1, 0) if "last-token-only" in quirks else 0
    tokens = [[*c, EOS][n] for c in choices if len(c) >= n and c[start:n] == written[start:]]
    if "prefix-ignored/anywhere" in quirks:
        tokens = [token for choice in choices for token in [*choice, EOS]]
    if "first-match-only" in quirks:
        tokens = tokens[:1]
    if "first-match-only/last" in quirks:
        tokens = tokens[-1:]
    if "longer-choice-lost" in quirks and EOS in tokens:
        tokens = [EOS]
    if "end-forbidden" in quirks:
        tokens = [token for token in tokens if token != EOS]
    return [*tokens, EOS] if "end-always-allowed" in quirks else tokens
