"""The one speed-up of a loaded model. It changes no weight and no name.

Writing a token is nearly all products of a few vectors with large matrices. On some processors
torch gives such a product to one core. A batch of smaller products is shared among all of them.
"""

import torch
from torch import Tensor, nn

BLOCK, FEW = 64, 16  # rows of the weight in one product; the most vectors for which this is done


class BlockedLinear(nn.Linear):
    """nn.Linear, with each block of its outputs as a product of its own."""

    def forward(self, x: Tensor) -> Tensor:
        few = x.numel() <= FEW * self.in_features and self.out_features % BLOCK == 0
        if not (few and x.is_cpu and x.dtype == torch.float32 and torch.get_num_threads() > 1):
            return super().forward(x)
        blocks = self.weight.view(-1, BLOCK, self.in_features)  # (blocks, BLOCK, in)
        vectors = x.reshape(1, -1, self.in_features).expand(len(blocks), -1, -1)
        parts = torch.bmm(vectors, blocks.mT)  # (blocks, vectors, BLOCK)
        output = parts.transpose(0, 1).reshape(*x.shape[:-1], self.out_features)
        return output if self.bias is None else output + self.bias


def use_blocks(model: nn.Module) -> None:
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = BlockedLinear
