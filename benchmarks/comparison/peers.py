"""torch's Transformer and a BART, at the sizes of our model without its pointer."""

import math
import warnings
from typing import Any

from torch import Tensor, nn

from lessons_lib.model import ModelConfig, sinusoidal_positions
from lessons_lib.text import BOS, EOS, MAX_SOURCE_LENGTH, PAD


class TorchTransformer(nn.Module):
    """`nn.Transformer` between tied embeddings."""

    positions: Tensor

    def __init__(self, vocab_size: int, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.tokens = nn.Embedding(vocab_size, config.d_model)
        nn.init.normal_(self.tokens.weight, std=config.d_model**-0.5)
        self.register_buffer("positions", sinusoidal_positions(MAX_SOURCE_LENGTH, config.d_model))
        self.dropout = nn.Dropout(config.dropout)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "enable_nested_tensor")  # not for pre-norm layers
            self.stacks = nn.Transformer(
                d_model=config.d_model,
                nhead=config.n_heads,
                num_encoder_layers=config.n_layers,
                num_decoder_layers=config.n_layers,
                dim_feedforward=config.d_ff,
                dropout=config.dropout,
                batch_first=True,
                norm_first=True,
            )

    def with_our_dropout(self) -> "TorchTransformer":
        """Switch off the dropout inside attention and feed-forward, where our model has none."""
        for module in list(self.stacks.modules()):
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = 0.0
            if isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
                module.dropout.p = 0.0
        return self

    def embed(self, ids: Tensor) -> Tensor:
        vectors = self.tokens(ids) * math.sqrt(self.config.d_model)
        return self.dropout(vectors + self.positions[: ids.size(1)])

    def encode(self, source: Tensor) -> Tensor:
        return self.stacks.encoder(self.embed(source), src_key_padding_mask=source == PAD)

    def decode(self, written: Tensor, memory: Tensor, source: Tensor) -> Tensor:
        future = nn.Transformer.generate_square_subsequent_mask(written.size(1), written.device)
        return self.stacks.decoder(
            self.embed(written),
            memory,
            tgt_mask=future,
            tgt_is_causal=True,
            memory_key_padding_mask=source == PAD,
        )

    def forward(self, source: Tensor, written: Tensor) -> Tensor:
        """Logits, (batch, target, vocab)."""
        return self.decode(written, self.encode(source), source) @ self.tokens.weight.T


def make_bart(vocab_size: int, config: ModelConfig, *, kernel: str) -> Any:
    """With our activation, and dropout only where we have it. `kernel` is "sdpa" or "eager"."""
    from transformers import BartConfig, BartForConditionalGeneration

    settings: dict[str, Any] = {
        "vocab_size": vocab_size,
        "d_model": config.d_model,
        "max_position_embeddings": MAX_SOURCE_LENGTH,
        "activation_function": "relu",
        "dropout": config.dropout,
        "attention_dropout": 0.0,
        "activation_dropout": 0.0,
        "pad_token_id": PAD,
        "bos_token_id": BOS,
        "decoder_start_token_id": BOS,
        "eos_token_id": EOS,
        "forced_eos_token_id": EOS,
        "attn_implementation": kernel,
    }
    for side in ("encoder", "decoder"):
        settings[f"{side}_layers"] = config.n_layers
        settings[f"{side}_attention_heads"] = config.n_heads
        settings[f"{side}_ffn_dim"] = config.d_ff
    return BartForConditionalGeneration(BartConfig(**settings))


class Bart(nn.Module):
    """BART behind the course's interface."""

    def __init__(self, vocab_size: int, config: ModelConfig, *, kernel: str) -> None:
        super().__init__()
        self.bart = make_bart(vocab_size, config, kernel=kernel)

    def forward(self, source: Tensor, written: Tensor) -> Tensor:
        return self.bart(
            input_ids=source,
            attention_mask=source != PAD,
            decoder_input_ids=written,
            use_cache=False,
        ).logits


def bart_generate(model: Any, source: Tensor, *, beam_size: int, length: int) -> list[list[int]]:
    """Exactly `length` tokens for each article and then <eos>, which is left off."""
    written = model.generate(
        input_ids=source,
        attention_mask=source != PAD,
        num_beams=beam_size,
        do_sample=False,
        use_cache=True,
        min_new_tokens=length,
        max_new_tokens=length + 1,
    )
    return written[:, 1:-1].tolist()
