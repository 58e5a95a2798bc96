"""Name the module in which two runs that should agree first part ways."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

Run = Callable[[], object]


@contextmanager
def following(model: nn.Module, passing: Callable[[str, Any], None]) -> Iterator[list[str]]:
    """Yields the names of the modules that are running, innermost last.

    `passing(name, x)` is told of whatever the module `name` hands to another, or returns.
    """
    running = [""]

    def enter(name: str, _: nn.Module, arguments: Any, keywords: Any) -> None:
        passing(running[-1], (*arguments, *keywords.values()))
        running.append(name)

    def leave(_: nn.Module, __: Any, output: Any) -> None:
        passing(running.pop(), output)

    with ExitStack() as hooks:
        for name, part in model.named_modules():
            entering = part.register_forward_pre_hook(partial(enter, name), with_kwargs=True)
            hooks.enter_context(entering)
            hooks.enter_context(part.register_forward_hook(leave, always_call=True))
        yield running


def first_to_differ(
    model: nn.Module, runs: tuple[Run, Run], *, batch: int, rows: slice, positions: slice
) -> str:
    """Only these rows and positions of each (batch, length, width) tensor are compared."""

    def record(run: Run) -> list[tuple[str, Tensor]]:
        seen = []

        def passing(name: str, x: Any) -> None:
            x = x[0] if isinstance(x, tuple | list) and x else x
            if isinstance(x, Tensor) and x.is_floating_point() and x.dim() == 3:
                x = x if len(x) == batch else x.transpose(0, 1)
                if len(x) == batch:
                    seen.append((name, x[rows, positions].detach().clone()))

        with following(model, passing):
            run()
        return seen

    for (name, a), (_, b) in zip(*map(record, runs), strict=False):
        if a.shape == b.shape and not torch.allclose(a, b, 0, 2e-5 * float(a.abs().max())):
            return name
    return ""
