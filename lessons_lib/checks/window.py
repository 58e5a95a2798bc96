"""The check for the mask of a sliding window."""

import torch
from torch import Tensor

from lessons_lib.checks.cases import Function, Quirks, judge
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check, wrong_shape

MISTAKES = (
    *("window-too-wide", "window-too-narrow", "window-ignored", "self-hidden"),
    *("future-leak/near", "future-leak/all", "looks-ahead", "queries-from-zero"),
    *("fixed-blocks", "mask-inverted"),
)
_CASES = ((3, 3, 2), (1, 4, 2), (4, 4, 1), (2, 5, 3), (3, 3, 5), (7, 7, 3), (4, 9, 4))


def check_window_mask(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(n_queries, n_keys, window)` returns a boolean (queries, keys) mask.

    The queries are the last positions. Each sees `window` positions: itself and those just before.
    """
    return run_check("window", "window-mask", _probe(fn), lang=lang)


def _probe(fn: Function) -> Findings:
    for case in _CASES:
        got = call(fn, *case)
        if fault := wrong_shape(got, case[:2]):
            yield fault
            return
        if got.dtype != torch.bool:
            yield Failed("not-boolean", dtype=got.dtype)
            return
    yield from judge("window-mask", lambda *case: fn(*case).int(), _mask, _CASES, MISTAKES)


def _mask(quirks: Quirks, n_queries: int, n_keys: int, window: int) -> Tensor:
    keys = torch.arange(n_keys)
    queries = (keys[:n_queries] if "queries-from-zero" in quirks else keys[-n_queries:])[:, None]
    back = keys - queries if "looks-ahead" in quirks else queries - keys
    window += ("window-too-wide" in quirks) - ("window-too-narrow" in quirks)
    if "future-leak/near" in quirks:
        back = back.abs()
    near = (back < window) | ("window-ignored" in quirks)
    if "fixed-blocks" in quirks:
        near = queries // max(window, 1) == keys // max(window, 1)
    mask = near & ((back >= int("self-hidden" in quirks)) | ("future-leak/all" in quirks))
    return (~mask if "mask-inverted" in quirks else mask).int()
