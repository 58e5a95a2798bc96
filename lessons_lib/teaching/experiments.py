"""Train a small model in a few seconds, with one thing changed, and see what happens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lessons_lib.data.examples import Example, Splits
from lessons_lib.decoding import DecodingConfig, Summarizer
from lessons_lib.evaluation.rouge import rouge
from lessons_lib.model import (
    CopyingTransformer,
    ModelConfig,
    MultiHeadAttention,
    Transformer,
    causal_mask,
)
from lessons_lib.model.transformer import AttentionFactory
from lessons_lib.text import Unit, Vocabulary, make_pairs
from lessons_lib.training import History, Loss, Trainer, TrainingConfig

SMALL = ModelConfig(d_model=64, n_heads=4, n_layers=2, d_ff=128, dropout=0.0)
QUICK = TrainingConfig(epochs=8, batch_size=16, learning_rate=6e-3, word_dropout=0.1)


@dataclass(frozen=True)
class Trained:
    summarizer: Summarizer
    history: History

    def summarize(self, examples: Sequence[Example]) -> list[str]:
        return self.summarizer.summarize([example.article for example in examples])

    def rouge_l(self, examples: Sequence[Example]) -> float:
        return mean_rouge_l(examples, self.summarize(examples))


def mean_rouge_l(examples: Sequence[Example], summaries: Sequence[str]) -> float:
    """By character, from 0 to 100. Lesson 08 builds it."""
    pairs = zip(examples, summaries, strict=True)
    return float(np.mean([rouge(summary, e.summary)["rouge-l"] for e, summary in pairs]))


def build_vocabulary(train: Sequence[Example], unit: Unit = "words") -> Vocabulary:
    return Vocabulary.build((text for e in train for text in (e.article, e.summary)), unit=unit)


def train_small(
    splits: Splits,
    *,
    epochs: int = QUICK.epochs,
    minutes: float | None = None,
    unit: Unit = "words",
    copy: bool = False,
    attention: AttentionFactory = MultiHeadAttention,
    target_mask: Callable[[int], Tensor] = causal_mask,
    loss: Loss | None = None,
    seed: int = 0,
    watch: Callable[[int, Summarizer], object] | None = None,
) -> Trained:
    """Lessons 02 to 07 in one call: vocabulary, model, training and greedy decoding.

    `watch` is called after each step, with the step's number and the model as it then is.
    """
    vocabulary = build_vocabulary(splits.train, unit)
    torch.manual_seed(seed)
    kind = CopyingTransformer if copy else Transformer
    model = kind(len(vocabulary), SMALL, attention=attention, target_mask=target_mask)
    summarizer = Summarizer(model, vocabulary, DecodingConfig(max_length=26))
    training = replace(QUICK, epochs=epochs, minutes=minutes, seed=seed)
    history = Trainer(model, training, loss=loss).fit(
        make_pairs(splits.train, vocabulary, copy=copy),
        make_pairs(splits.validation, vocabulary, copy=copy),
        after_step=lambda state: watch and watch(state.budget.steps, summarizer),
    )
    return Trained(summarizer, history)
