"""Named recipes for `lessons train`."""

import math
from dataclasses import dataclass, field, replace

from lessons_lib.data.examples import Splits
from lessons_lib.data.splits import template_splits
from lessons_lib.decoding import DecodingConfig
from lessons_lib.errors import InputError
from lessons_lib.model import GPTConfig, ModelConfig
from lessons_lib.pretrained import AdapterConfig
from lessons_lib.text import TokenizerName
from lessons_lib.training import TrainingConfig


@dataclass(frozen=True)
class Preset:
    model: ModelConfig | AdapterConfig
    training: TrainingConfig
    decoding: DecodingConfig = field(default_factory=DecodingConfig)
    copy: bool = True  # whether the model has a pointer, with which to copy source words
    tokenizer: TokenizerName = "words"
    guided: bool = False  # whether to train a selector too, and write only the article's phrases
    vocab_size: int = 4000
    min_steps: int = 0  # a small corpus gets as many more epochs as this takes
    patience: int = 0  # stop after this many epochs without a lower validation loss; 0 never does
    n_templates: int | None = None  # these two describe the data when no corpus is given
    n_examples: int = 3000

    def template_data(self, seed: int) -> Splits:
        return template_splits(n_templates=self.n_templates, n_train=self.n_examples, seed=seed)

    def training_for(self, n_examples: int) -> TrainingConfig:
        steps_per_epoch = math.ceil(n_examples / self.training.batch_size)
        epochs = max(self.training.epochs, math.ceil(self.min_steps / steps_per_epoch))
        return replace(self.training, epochs=epochs)


PRESETS = {
    "default": Preset(
        model=ModelConfig(),
        training=TrainingConfig(epochs=4, word_dropout=0.2),
        decoding=DecodingConfig(beam_size=4, no_repeat=2),
        min_steps=350,
    ),
    # The usual first student project, for comparison.
    "classic": Preset(
        model=ModelConfig(d_ff=512, dropout=0.1),
        copy=False,
        training=TrainingConfig(epochs=15),
        vocab_size=3000,
        n_templates=25,
        n_examples=600,
    ),
    # The shipped model's, for articles unlike the training data.
    "news": Preset(
        model=ModelConfig(),
        training=TrainingConfig(epochs=8, word_dropout=0.2),
        decoding=DecodingConfig(beam_size=8, length_penalty=0.0, min_length=6, max_length=32),
        guided=True,
        min_steps=350,
    ),
    # Decoder only, with about as many weights as the default. On a corpus it is guided.
    "gpt": Preset(
        model=GPTConfig(n_layers=4, d_ff=304, n_kv_heads=2),
        copy=False,
        training=TrainingConfig(epochs=6),
        decoding=DecodingConfig(beam_size=4, no_repeat=2),
        min_steps=500,
    ),
    # BERT under a prefix mask, with LoRA. Its lengths are in characters.
    "pretrained": Preset(
        model=AdapterConfig(),
        training=TrainingConfig(epochs=3, batch_size=8, learning_rate=2e-3),
        decoding=DecodingConfig(beam_size=4, length_penalty=0.0, min_length=16, max_length=48),
        tokenizer="characters",
        guided=True,
        min_steps=350,
        patience=2,
    ),
    # For large corpora. A wider model needs a lower learning rate.
    "small": Preset(
        model=ModelConfig(d_model=256, n_heads=4, n_layers=3, d_ff=1024),
        training=TrainingConfig(epochs=10, batch_size=64, learning_rate=1e-3, word_dropout=0.2),
        decoding=DecodingConfig(beam_size=4, no_repeat=2),
        vocab_size=8000,
        min_steps=1000,
    ),
    "medium": Preset(
        model=ModelConfig(d_model=384, n_heads=6, n_layers=4, d_ff=1536),
        training=TrainingConfig(epochs=10, batch_size=128, learning_rate=7e-4, word_dropout=0.1),
        decoding=DecodingConfig(beam_size=4, no_repeat=2),
        vocab_size=16000,
        min_steps=1000,
    ),
    # The sizes of the base model in "Attention Is All You Need".
    "base": Preset(
        model=ModelConfig(d_model=512, n_heads=8, n_layers=6, d_ff=2048),
        training=TrainingConfig(epochs=10, batch_size=128, learning_rate=5e-4, word_dropout=0.1),
        decoding=DecodingConfig(beam_size=4, no_repeat=2),
        vocab_size=32000,
        min_steps=1000,
    ),
}


def find_preset(name: str) -> Preset:
    if name.lower() not in PRESETS:
        raise InputError(f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    return PRESETS[name.lower()]
