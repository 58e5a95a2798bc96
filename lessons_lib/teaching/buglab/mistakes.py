"""Each suspect of Part I as a pipeline with one wrong part.

`trace_shapes` must print the same names in every mystery. So no line here has a shape comment,
and a wrong mask is made by way of the right one.
"""

import copy
import math
import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, nll_loss, scaled_dot_product_attention

from lessons_lib.data.examples import Example
from lessons_lib.data.splits import SEEN
from lessons_lib.decoding import CachedStepper
from lessons_lib.evaluation.rouge import rouge_l
from lessons_lib.model import Cache, DecoderLayer, causal_mask, padding_mask, sinusoidal_positions
from lessons_lib.teaching.buglab.pipeline import TINY, Pipeline, Recipe, positions_along_length
from lessons_lib.teaching.mistakes import transposed_mask, unshifted_loss
from lessons_lib.text import PAD, Batch, Pair, Vocabulary, make_pairs
from lessons_lib.training import shift


class PastedLayer(DecoderLayer):
    """The line for cross-attention was copied from the one above it, arguments and all."""

    def forward(
        self, x: Tensor, memory: Tensor, target_mask: Tensor, source_mask: Tensor, **cache: Cache
    ) -> Tensor:
        normed = self.self_norm(x)
        x = x + self.dropout(self.self_attention(normed, normed, normed, target_mask, **cache))
        normed = self.cross_norm(x)
        x = x + self.dropout(self.cross_attention(normed, normed, normed, target_mask, **cache))
        return x + self.dropout(self.feed_forward(self.feed_norm(x)))


def softmax_over_queries(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))
    return (scores if mask is None else scores.masked_fill(~mask, -1e9)).softmax(dim=-2) @ v


def scores_times_mask(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))
    return (scores if mask is None else scores * mask).softmax(dim=-1) @ v


def one_too_many(length: int) -> Tensor:
    return causal_mask(length + 1)[1:, :-1]


def nothing_hidden(ids: Tensor) -> Tensor:
    return padding_mask(torch.ones_like(ids))


def queries_hidden(ids: Tensor) -> Tensor:
    return padding_mask(ids).transpose(-2, -1)


def positions_along_batch(ids: Tensor) -> Tensor:
    return sinusoidal_positions(len(ids), TINY.d_model)[:, None]


def twice_shifted_loss(model: nn.Module, batch: Batch) -> Tensor:
    log_probs = model(batch.source, batch.target[:, :-2])
    return nll_loss(log_probs.flatten(0, 1), batch.target[:, 2:].flatten(), ignore_index=PAD)


def loss_with_padding(model: nn.Module, batch: Batch) -> Tensor:
    written, labels = shift(batch.target)
    return nll_loss(model(batch.source, written).flatten(0, 1), labels.flatten())


def loss_of_probabilities(model: nn.Module, batch: Batch) -> Tensor:
    written, labels = shift(batch.target)
    probabilities = model(batch.source, written).softmax(dim=-1)
    return cross_entropy(probabilities.flatten(0, 1), labels.flatten(), ignore_index=PAD)


def pairs_cut_short(examples: Sequence[Example], vocabulary: Vocabulary) -> list[Pair]:
    return [Pair(pair.source, pair.target[:-1]) for pair in make_pairs(examples, vocabulary)]


# Each stepper changes a copy, so that the model itself stays right when it is probed.
class TrainingModeStepper(CachedStepper):
    def start(self) -> Tensor:
        self.model = copy.deepcopy(self.model).train()
        return super().start()


class RestartingStepper(CachedStepper):
    def start(self) -> Tensor:
        changed: Any = copy.deepcopy(self.model)
        self.model, self.embedding = changed, changed.embedding
        return super().start()

    def next_log_probs(self, written: Tensor) -> Tensor:
        if self.cache:  # the article has been read, with its right positions
            self.embedding.positions = lambda ids: positions_along_length(ids[:, :1])
        return super().next_log_probs(written)


class FirstKeyStepper(CachedStepper):
    def start(self) -> Tensor:
        changed: Any = copy.deepcopy(self.model)
        for layer in changed.decoder.layers:
            layer.self_attention.kernel = lambda q, k, v, mask: scaled_dot_product_attention(
                q, k, v, is_causal=True
            )
        self.model = changed
        return super().start()


def english_rouge_l(candidate: str, reference: str) -> float:
    ours, theirs = (re.findall("[a-z0-9]+", text.lower()) for text in (candidate, reference))
    return rouge_l(ours, theirs)


DEMONSTRATION = "keys-from-query"
PIPELINES = {
    DEMONSTRATION: Pipeline(Recipe(decoder_layer=PastedLayer)),
    "softmax-axis": Pipeline(Recipe(kernel=softmax_over_queries)),
    "mask-multiplied": Pipeline(Recipe(kernel=scores_times_mask)),
    "mask-transposed": Pipeline(Recipe(target_mask=transposed_mask)),
    "off-by-one": Pipeline(Recipe(target_mask=one_too_many)),
    "padding-unmasked": Pipeline(Recipe(source_mask=nothing_hidden)),
    "queries-masked": Pipeline(Recipe(source_mask=queries_hidden)),
    "positions-on-batch": Pipeline(Recipe(positions=positions_along_batch)),
    "unshifted": Pipeline(Recipe(loss=unshifted_loss)),
    "shifted-twice": Pipeline(Recipe(loss=twice_shifted_loss)),
    "padding-counted": Pipeline(Recipe(loss=loss_with_padding)),
    "softmax-twice": Pipeline(Recipe(loss=loss_of_probabilities)),
    "eos-lost": Pipeline(Recipe(pairs=pairs_cut_short)),
    "templates-shared": Pipeline(test_set=SEEN),
    "dropout-in-eval": Pipeline(stepper=TrainingModeStepper),
    "positions-restart": Pipeline(stepper=RestartingStepper),
    "first-key-only": Pipeline(stepper=FirstKeyStepper),
    "drops-chinese": Pipeline(metric=english_rouge_l),
}
