"""A tiny pipeline made of parts that can be exchanged. Every default is right."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from lessons_lib.data.examples import Example, Splits
from lessons_lib.data.splits import UNSEEN_TEMPLATES, template_splits
from lessons_lib.decoding import CachedStepper, Stepper, keep_top_p
from lessons_lib.evaluation.rouge import rouge
from lessons_lib.model import (
    GPT,
    Cache,
    DecoderLayer,
    Embedding,
    GPTConfig,
    ModelConfig,
    MultiHeadAttention,
    Transformer,
    causal_mask,
    merge_heads,
    padding_mask,
    remember,
    rotate,
    sinusoidal_positions,
    split_heads,
)
from lessons_lib.model.gpt import Rotate
from lessons_lib.teaching.buglab.sealed import Sealed
from lessons_lib.teaching.experiments import build_vocabulary
from lessons_lib.text import Pair, Vocabulary, make_pairs
from lessons_lib.training import History, Loss, Trainer, TrainingConfig, batch_loss

TINY = ModelConfig(d_model=32, n_heads=4, n_layers=1, d_ff=64, dropout=0.05)
TINY_GPT = GPTConfig(d_model=32, n_heads=4, n_layers=1, d_ff=64, dropout=0.0, n_kv_heads=2)
N_SUBWORDS = 800
# With fewer heads or a shorter warm-up, a healthy run fails to read its article on some seeds.
BRIEF = TrainingConfig(
    epochs=18, batch_size=16, learning_rate=2e-2, warmup=0.3, mixed_precision=False
)
ATTENTION_USAGE = "attention(q, k, v, mask), with (batch, heads, length, d_k) and a mask or None"
ROTATE_USAGE = "rotate(x, angles), with (batch, heads, length, d_k) and (length, d_k / 2)"

Kernel = Callable[[Tensor, Tensor, Tensor, Tensor | None], Tensor]  # (q, k, v, mask) -> output
Positions = Callable[[Tensor], Tensor]  # ids -> what is added to the token vectors


def positions_along_length(ids: Tensor) -> Tensor:
    return sinusoidal_positions(ids.size(1), TINY.d_model)[None]


def character_rouge_l(candidate: str, reference: str) -> float:
    return rouge(candidate, reference)["rouge-l"]


def split_as_in_training(text: str, vocabulary: Vocabulary) -> list[str]:
    return vocabulary.tokenizer.split(text)


@dataclass(frozen=True)
class Recipe:
    """The parts that decide the trained weights."""

    part: int = 1  # of the course: 1 is the Transformer on words, and 2 the GPT on subwords
    kernel: Kernel = scaled_dot_product_attention
    target_mask: Callable[[int], Tensor] = causal_mask
    source_mask: Callable[[Tensor], Tensor] = padding_mask
    positions: Positions = positions_along_length
    decoder_layer: type[DecoderLayer] = DecoderLayer
    pairs: Callable[[Sequence[Example], Vocabulary], list[Pair]] = make_pairs
    loss: Loss = batch_loss
    rotate: Rotate = rotate


@dataclass(frozen=True)
class Pipeline:
    """A recipe, and the parts that are used after training."""

    recipe: Recipe = field(default_factory=Recipe)
    stepper: type[Stepper] = CachedStepper
    metric: Callable[[str, str], float] = character_rouge_l
    test_set: str = UNSEEN_TEMPLATES
    split: Callable[[str, Vocabulary], list[str]] = split_as_in_training
    top_p: Callable[[Tensor, float], Tensor] = keep_top_p


class LabEmbedding(Embedding):
    def __init__(self, vocab_size: int, positions: Positions) -> None:
        super().__init__(vocab_size, TINY.d_model, TINY.dropout)
        self.positions = Sealed(positions, "positions(ids), with ids (batch, length)")

    def forward(self, ids: Tensor) -> Tensor:
        vectors = self.tokens(ids) * math.sqrt(TINY.d_model)  # (batch, length, d_model)
        positions = self.positions(ids)  # (1, length, d_model)
        return self.dropout(vectors + positions.to(vectors))


class LabAttention(MultiHeadAttention):
    def __init__(self, d_model: int, n_heads: int, kernel: Kernel) -> None:
        super().__init__(d_model, n_heads)
        self.kernel = Sealed(kernel, ATTENTION_USAGE)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        mask: Tensor | None = None,
        cache: Cache | None = None,
    ) -> Tensor:
        q = split_heads(self.to_query(query), self.n_heads)
        k = split_heads(self.to_key(key), self.n_heads)  # (batch, heads, keys, d_k)
        v = split_heads(self.to_value(value), self.n_heads)  # (batch, heads, keys, d_k)
        if cache is not None:
            k, v = remember(cache, (self, "k"), k), remember(cache, (self, "v"), v)
        return self.to_output(merge_heads(self.kernel(q, k, v, mask)))


class LabTransformer(Transformer):
    """The course's model. Its classes and its printed form are the same in every mystery."""

    def __init__(self, vocab_size: int, recipe: Recipe) -> None:
        super().__init__(
            vocab_size,
            TINY,
            attention=partial(LabAttention, kernel=recipe.kernel),
            decoder_layer=recipe.decoder_layer,
            target_mask=Sealed(recipe.target_mask, "target_mask(length)"),
        )
        self.embedding = LabEmbedding(vocab_size, recipe.positions)
        self.source_mask = Sealed(recipe.source_mask, "source_mask(ids), with ids (batch, source)")

    def encode(self, source: Tensor) -> Tensor:
        source_mask = self.source_mask(source)  # (batch, 1, 1, source)
        return self.encoder(self.embedding(source), source_mask)


class LabGPT(GPT):
    """Part II's model. It gives log-probabilities, so that Part I's probes fit it too."""

    def __init__(self, vocab_size: int, recipe: Recipe) -> None:
        super().__init__(vocab_size, TINY_GPT, rotate=Sealed(recipe.rotate, ROTATE_USAGE))

    def predict(self, states: Tensor) -> Tensor:
        return super().predict(states).log_softmax(dim=-1)


LabModel = LabTransformer | LabGPT


@cache
def lab_data(part: int) -> tuple[Splits, Vocabulary]:
    splits = template_splits(n_templates=2, n_train=256, n_validation=32, n_test=32)
    if part == 2:
        return splits, build_vocabulary(splits.train, "bpe", N_SUBWORDS)
    return splits, build_vocabulary(splits.train)


def untrained(recipe: Recipe) -> LabModel:
    """The same first weights, whatever the mistake."""
    kind = LabGPT if recipe.part == 2 else LabTransformer
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return kind(len(lab_data(recipe.part)[1]), recipe).eval()


@cache  # so a mistake that comes after training shares the healthy run
def train(recipe: Recipe) -> tuple[LabModel, History]:
    splits, vocabulary = lab_data(recipe.part)
    model = untrained(recipe)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        history = Trainer(model, BRIEF, loss=recipe.loss).fit(
            recipe.pairs(splits.train, vocabulary), recipe.pairs(splits.validation, vocabulary)
        )
    return model.eval(), history
