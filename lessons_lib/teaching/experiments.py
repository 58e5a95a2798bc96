"""Train a small model in a few seconds, with one thing changed, and see what happens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from lessons_lib.data.examples import Example, Splits
from lessons_lib.decoding import DecodingConfig, Summarizer
from lessons_lib.errors import InputError
from lessons_lib.evaluation.rouge import rouge
from lessons_lib.model import (
    CopyingTransformer,
    GPTConfig,
    ModelConfig,
    MultiHeadAttention,
    Transformer,
    causal_mask,
)
from lessons_lib.model.transformer import AttentionFactory
from lessons_lib.text import Tokenizer, TokenizerName, Vocabulary, make_pairs
from lessons_lib.training import History, Loss, Trainer, TrainingConfig

SMALL = ModelConfig(d_model=64, n_heads=4, n_layers=2, d_ff=128, dropout=0.0)
# About as many weights as SMALL.
SMALL_GPT = GPTConfig(d_model=64, n_heads=4, n_layers=4, d_ff=152, dropout=0.0, n_kv_heads=2)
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


def build_vocabulary(
    train: Sequence[Example], unit: TokenizerName | Tokenizer = "words", max_size: int = 4000
) -> Vocabulary:
    texts = (text for e in train for text in (e.article, e.summary))
    return Vocabulary.build(texts, unit=unit, max_size=max_size)


def train_small(
    splits: Splits,
    *,
    epochs: int | None = None,
    minutes: float | None = None,
    unit: TokenizerName | Tokenizer = "words",
    vocab_size: int = 4000,
    build: Callable[[int], nn.Module] | None = None,
    training: TrainingConfig = QUICK,
    max_length: int = 26,
    copy: bool = False,
    attention: AttentionFactory = MultiHeadAttention,
    target_mask: Callable[[int], Tensor] = causal_mask,
    loss: Loss | None = None,
    seed: int = 0,
    watch: Callable[[int, Summarizer], object] | None = None,
) -> Trained:
    """Lessons 02 to 07 in one call: vocabulary, model, training and greedy decoding.

    `build(vocab_size)` makes another model than the Transformer, such as a GPT. `max_length` is
    the most tokens that a headline may have. `epochs`, `minutes` and `seed` overrule `training`.
    `watch` is called after each step, with the step's number and the model as it then is.
    """
    if build and (copy or attention is not MultiHeadAttention or target_mask is not causal_mask):
        raise InputError("copy, attention and target_mask do nothing here: build makes the model.")
    vocabulary = build_vocabulary(splits.train, unit, vocab_size)
    torch.manual_seed(seed)
    kind = CopyingTransformer if copy else Transformer
    usual = partial(kind, config=SMALL, attention=attention, target_mask=target_mask)
    model = (build or usual)(len(vocabulary))
    summarizer = Summarizer(model, vocabulary, DecodingConfig(max_length=max_length))
    epochs = training.epochs if epochs is None else epochs
    training = replace(training, epochs=epochs, minutes=minutes or training.minutes, seed=seed)
    trainer = Trainer(model, training, loss=loss)
    history = trainer.fit(
        make_pairs(splits.train, vocabulary, copy=trainer.copies),
        make_pairs(splits.validation, vocabulary, copy=trainer.copies),
        after_step=lambda state: watch and watch(state.budget.steps, summarizer),
    )
    return Trained(summarizer, history)
