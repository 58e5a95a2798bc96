"""The check for the memory that training a model needs."""

import torch
from torch import nn

from lessons_lib.checks.cases import Function, Quirks, judge
from lessons_lib.checks.findings import Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check

MISTAKES = (
    *("numbers-not-bytes", "four-bytes-assumed", "frozen-trained", "frozen-left-out"),
    *("copies/1", "copies/2", "copies/3", "shared-twice", "rows-not-numbers"),
)


def check_training_bytes(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(model)` returns the bytes of the weights, and three times more for each trained one."""
    return run_check("memory", "training-bytes", _probe(fn), lang=lang)


def _probe(fn: Function) -> Findings:
    tied = nn.Sequential(nn.Embedding(7, 3), nn.Linear(3, 7, bias=False))
    tied[1].weight = tied[0].weight
    frozen = nn.Sequential(nn.Linear(5, 4).requires_grad_(False), nn.Linear(4, 2))
    models = [nn.Linear(3, 2), nn.Linear(3, 2, dtype=torch.bfloat16), frozen, tied]
    yield from judge("training-bytes", fn, _bytes, [(model,) for model in models], MISTAKES)


def _bytes(quirks: Quirks, model: nn.Module) -> int:
    copies = next((int(quirk[-1]) for quirk in quirks if quirk.startswith("copies")), 4)
    frozen = copies if "frozen-trained" in quirks else 0 if "frozen-left-out" in quirks else 1
    total = 0
    for _, weight in model.named_parameters(remove_duplicate="shared-twice" not in quirks):
        count = len(weight) if "rows-not-numbers" in quirks else weight.numel()
        size = 4 if "four-bytes-assumed" in quirks else weight.element_size()
        size = 1 if "numbers-not-bytes" in quirks else size
        total += count * size * (copies if weight.requires_grad else frozen)
    return total
