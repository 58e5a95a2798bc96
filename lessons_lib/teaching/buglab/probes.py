"""The influence probe, for functions that take ids."""

from collections.abc import Callable

import torch
from torch import Tensor

from lessons_lib.text import UNK


@torch.no_grad()
def token_influence(function: Callable[[Tensor], Tensor], ids: Tensor) -> Tensor:
    """Put another word at each position of `ids` in turn, and measure how far each output moves.

    `ids` is (batch, length), and `function(ids)` is (batch, outputs, any width). The result is
    (outputs, length).
    """
    before, columns = function(ids), []
    for position in range(ids.size(1)):
        changed = ids.clone()
        changed[:, position] = torch.where(ids[:, position] == UNK + 1, UNK + 2, UNK + 1)
        columns.append((function(changed) - before).norm(dim=-1).mean(dim=0))
    return torch.stack(columns, dim=1)
