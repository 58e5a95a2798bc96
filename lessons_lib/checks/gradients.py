"""The check for a probe that finds the weights which no gradient reaches."""

import copy

import torch
from torch import Tensor, nn

from lessons_lib.checks.cases import Function, Quirks, judge
from lessons_lib.checks.findings import Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check

MISTAKES = (
    *("none-missed", "zeros-missed", "backward-missing", "gradients-summed"),
    *("some-zeros-enough", "small-taken-for-zero"),
)


def check_dead_weights(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(model, x)` names each parameter with no gradient, or all zeros, from `model(x).sum()`."""
    return run_check("gradients", "dead-weights", _probe(fn), lang=lang)


class _Toy(nn.Module):
    """Each weight is named for what its gradient does."""

    def __init__(self) -> None:
        super().__init__()
        self.plain, self.unused, self.times_zero = map(nn.Parameter, torch.ones(3, 2))
        self.plus_and_minus, self.half_zero, self.tiny = map(nn.Parameter, torch.ones(3, 2))

    def forward(self, x: Tensor) -> Tensor:
        mixed = self.plus_and_minus * x.new_tensor([1, -1]) + self.half_zero * x.new_tensor([1, 0])
        return x * (self.plain + 0 * self.times_zero + 1e-10 * self.tiny + mixed)


def _probe(fn: Function) -> Findings:
    cases = [(_Toy(), torch.ones(2)), (nn.Linear(2, 1), torch.zeros(2))]
    yield from judge("dead-weights", fn, _dead, cases, MISTAKES, tidy=_in_order)


def _in_order(names: object) -> object:
    return sorted(names, key=str) if isinstance(names, list | set) else names


def _dead(quirks: Quirks, model: nn.Module, x: Tensor) -> list[str]:
    def is_dead(gradient: Tensor | None) -> bool:
        if gradient is None:
            return "none-missed" not in quirks
        if "gradients-summed" in quirks:
            return bool(gradient.sum() == 0)
        if "some-zeros-enough" in quirks:
            return not gradient.all()
        limit = 1e-8 if "small-taken-for-zero" in quirks else 0
        return "zeros-missed" not in quirks and bool(gradient.abs().max() <= limit)

    model = copy.deepcopy(model)
    if "backward-missing" not in quirks:
        model(x).sum().backward()
    return [name for name, weight in model.named_parameters() if is_dead(weight.grad)]
