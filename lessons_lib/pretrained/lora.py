"""LoRA (Hu et al., 2021): leave a matrix as it is, and learn a change of low rank beside it."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn


class LoRA(nn.Module):
    """Acts as `base` would with the weight W + scale × up @ down. Only `up` and `down` learn."""

    def __init__(self, base: nn.Linear, rank: int, scale: float = 2.0) -> None:
        super().__init__()
        self.base, self.scale = base.requires_grad_(False), scale
        down = torch.randn(rank, base.in_features) / base.in_features**0.5
        self.down = nn.Parameter(down.to(base.weight))
        # With one matrix at zero, training starts from `base`. With both, it could not start.
        self.up = nn.Parameter(base.weight.new_zeros(base.out_features, rank))

    def forward(self, x: Tensor) -> Tensor:
        narrow = self.scale * (x @ self.down.T)  # (..., rank)
        return self.base(x) + narrow @ self.up.T  # (..., out_features)

    def merged(self) -> nn.Linear:
        """A plain layer that gives the same output. This one stays as it is."""
        layer = copy.deepcopy(self.base)
        with torch.no_grad():
            layer.weight += self.scale * self.up @ self.down
        return layer


def add_lora(
    model: nn.Module, rank: int, lora: Callable[[nn.Linear, int], nn.Module] = LoRA
) -> None:
    """Freeze `model`, and put `lora(layer, rank)` in the place of each of its linear layers."""
    model.requires_grad_(False)
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Linear):
            model.set_submodule(name, lora(module, rank))


def merge_lora(model: nn.Module) -> None:
    """Put its merged layer in the place of each `LoRA`. A second call finds none."""
    for name, module in list(model.named_modules()):
        if isinstance(module, LoRA):
            model.set_submodule(name, module.merged())
