"""The check for the mask of several documents that are packed into one row."""

import torch
from torch import Tensor

from lessons_lib.checks.cases import Function, Quirks, judge
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check, wrong_shape
from lessons_lib.text import EOS

MISTAKES = (
    *("documents-mix", "future-leak", "eos-in-next-document", "first-border-only"),
    *("mask-transposed", "mask-inverted", "self-hidden", "either-rule", "tokens-compared"),
)
_ROWS = ([5, 2, 6, 2], [7, 8, 2, 7, 2, 9, 8, 2], [2, 4, 4, 2, 2, 6, 5], [4, 5, 2])


def check_packed_mask(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(ids)` takes one row, (length), in which each document ends with <eos>.

    Returns (queries, keys): True where the key is in the query's document, and not after it.
    """
    return run_check("packing", "packed-mask", _probe(fn), lang=lang)


def _probe(fn: Function) -> Findings:
    cases = [(torch.tensor(row),) for row in _ROWS]
    got = call(fn, *cases[0])
    if fault := wrong_shape(got, (4, 4)):
        yield fault
    elif got.dtype != torch.bool:
        yield Failed("not-boolean", dtype=got.dtype)
    else:
        yield from judge("packed-mask", lambda ids: fn(ids).int(), _mask, cases, MISTAKES)


def _mask(quirks: Quirks, ids: Tensor) -> Tensor:
    ends = (ids == EOS).long()
    document = ends.cumsum(dim=0) - ends * ("eos-in-next-document" not in quirks)
    if "first-border-only" in quirks:
        document = document.clamp(max=1)
    if "tokens-compared" in quirks:
        document = ids
    together = (document[:, None] == document) | ("documents-mix" in quirks)
    past = torch.ones_like(together).tril(-("self-hidden" in quirks)) | ("future-leak" in quirks)
    mask = together | past if "either-rule" in quirks else together & past
    mask = mask.T if "mask-transposed" in quirks else mask
    return (~mask if "mask-inverted" in quirks else mask).int()
