"""A content selector (after Gehrmann, Deng and Rush, 2018): which words belong in a headline?"""

import torch
from torch import Tensor, nn

from lessons_lib.guided.features import N_FEATURES, N_VALUES
from lessons_lib.text import PAD

WIDTH = 48


class Selector(nn.Module):
    """A few convolutions over each word's features and its neighbours'."""

    def __init__(self, vocab_size: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocab_size, WIDTH)
        self.features = nn.Embedding(N_FEATURES * N_VALUES, WIDTH)
        for table in (self.words, self.features):
            nn.init.normal_(table.weight, std=0.1)
        self.layers = nn.ModuleList(
            nn.Conv1d(WIDTH, WIDTH, 3, padding=reach, dilation=reach) for reach in (1, 2, 4, 1)
        )
        self.to_logits = nn.Linear(WIDTH, 3)

    def forward(self, features: Tensor) -> Tensor:
        """Takes (batch, source, 1 + N_FEATURES). Returns three logits for each word.

        They say whether the headline has the word, and, if the headline copies the word from
        here, whether a copied run starts with it and whether one ends with it.
        """
        ids = features[..., 0]  # (batch, source)
        offsets = N_VALUES * torch.arange(N_FEATURES, device=ids.device)
        x = self.words(ids) + self.features(features[..., 1:] + offsets).sum(dim=2)
        real = (ids != PAD)[:, :, None]
        for layer in self.layers:
            x = x + layer((x * real).transpose(1, 2)).transpose(1, 2).relu()
        return self.to_logits(x)  # (batch, source, 3)
