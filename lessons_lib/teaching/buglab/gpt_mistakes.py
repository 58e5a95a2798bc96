"""Each suspect of Part II as a pipeline with one wrong part, under the rules of mistakes.py."""

import copy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from lessons_lib.decoding import CachedStepper
from lessons_lib.model import rotary_angles, rotate
from lessons_lib.teaching.buglab.pipeline import TINY_GPT, Pipeline, Recipe
from lessons_lib.text import EOS, PAD, Batch, Vocabulary, bpe
from lessons_lib.training import shift


def merged_left_to_right(text: str, vocabulary: Vocabulary) -> list[str]:
    """Always merge the leftmost pair that has a rank, whatever that rank is."""
    tokenizer: Any = vocabulary.tokenizer
    found: list[bytes] = []
    for piece in bpe.split_pieces(text):
        tokens: list[bytes] = []
        for value in piece:
            tokens.append(bpe.BYTES[value])
            while tuple(tokens[-2:]) in tokenizer.ranks:
                tokens[-2:] = [tokens[-2] + tokens[-1]]
        found += tokens
    return [bpe.show_token(token) for token in found]


def loss_without_eos(model: nn.Module, batch: Batch) -> Tensor:
    """As when rows are padded with <eos>, and the loss ignores the id of the padding."""
    written, labels = shift(batch.target)
    labels = labels.masked_fill(labels == PAD, EOS)
    scores = model(batch.source, written)
    return cross_entropy(scores.flatten(0, 1), labels.flatten(), ignore_index=EOS)


def top_p_one_short(logits: Tensor, p: float) -> Tensor:
    """If the likeliest token crosses the line alone, all get −1e9, and are equally likely."""
    falling, order = logits.sort(dim=-1, descending=True)
    dropped = falling.softmax(dim=-1).cumsum(dim=-1) > p
    return logits.masked_fill(dropped.scatter(-1, order, dropped), -1e9)


def rotate_queries_only(x: Tensor, angles: Tensor) -> Tensor:
    return x if x.size(1) == TINY_GPT.kv_heads else rotate(x, angles)  # keys have fewer heads


class ColumnStepper(CachedStepper):
    """A token's position is its column, which is the same in every row."""

    def start(self) -> Tensor:
        changed: Any = copy.deepcopy(self.model)
        for layer in changed.layers:
            layer.register_forward_pre_hook(self.with_other_angles)
        self.model = changed
        return super().start()

    @staticmethod
    def with_other_angles(layer: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        x, _, mask, cache = arguments
        columns = torch.arange(mask.size(-1))[-x.size(1) :]
        return x, rotary_angles(columns, TINY_GPT.d_k), mask, cache


class RotatingAgainStepper(CachedStepper):
    """At each step, every key in the cache turns by the angles of its position once more."""

    def next_log_probs(self, written: Tensor) -> Tensor:
        real = torch.cat([self.source[self.articles], written[:, :-1]], dim=1) != PAD
        angles = rotary_angles(real.cumsum(dim=1)[:, None] - 1, TINY_GPT.d_k)
        self.cache |= {name: rotate(k, angles) for name, k in self.cache.items() if name[1] == "k"}
        return super().next_log_probs(written)


GPT_RECIPE = Recipe(part=2)
GPT_PIPELINES = {
    "merges-left-to-right": Pipeline(GPT_RECIPE, split=merged_left_to_right),
    "eos-masked": Pipeline(replace(GPT_RECIPE, loss=loss_without_eos)),
    "positions-count-padding": Pipeline(GPT_RECIPE, stepper=ColumnStepper),
    "top-p-one-short": Pipeline(GPT_RECIPE, top_p=top_p_one_short),
    "rope-query-only": Pipeline(replace(GPT_RECIPE, rotate=rotate_queries_only)),
    "rope-keys-again": Pipeline(GPT_RECIPE, stepper=RotatingAgainStepper),
}
