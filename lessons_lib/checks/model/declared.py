"""What a model declares of itself, as in a `transformers` configuration."""

import re
from dataclasses import dataclass
from typing import Any

from torch import nn


@dataclass(frozen=True)
class Declared:
    causal: bool = True
    pad_id: int | None = None
    mask: str | None = None
    divisors: tuple[float, ...] = ()  # what the architecture divides scores by, if not √d_k


def declared_by(model: object) -> Declared:
    if not any(kind.__module__.startswith("transformers.") for kind in type(model).__mro__):
        return Declared(pad_id=_pad_id(model) if isinstance(model, nn.Module) else None)
    from transformers.models.auto import modeling_auto as kinds

    config = model.config  # type: ignore[attr-defined]
    encoder = config.model_type in kinds.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    encoder |= type(model).__name__.endswith("EncoderModel")
    decodes = config.is_encoder_decoder or getattr(config, "is_decoder", False)
    pad_id = getattr(config, "pad_token_id", None)
    in_range = pad_id is not None and 0 <= pad_id < getattr(config, "vocab_size", 0)
    return Declared(decodes or not encoder, pad_id if in_range else None, "keep", _divisors(config))


def _pad_id(model: nn.Module) -> int | None:
    """The one id that it keeps as `pad_id`, `padding_idx` or the like."""
    parts = list(model.modules())
    tables = [part.num_embeddings for part in parts if isinstance(part, nn.Embedding)]
    found = {
        value
        for part in parts
        for name, value in vars(part).items()
        if re.search(r"pad(ding|_token)?_(id|idx|index)$", name) and type(value) is int
        if 0 <= value < max(tables, default=0)
    }
    return found.pop() if len(found) == 1 else None


def _divisors(config: Any) -> tuple[float, ...]:
    if scalar := getattr(config, "query_pre_attn_scalar", None):  # Gemma
        return (scalar**0.5,)
    if multiplier := getattr(config, "attention_multiplier", None):  # Granite
        return (1 / multiplier,)
    if getattr(config, "scale_attn_by_inverse_layer_idx", False):  # some GPT-2s
        root = (config.hidden_size / config.num_attention_heads) ** 0.5
        return tuple(root * (1 + layer) for layer in range(config.num_hidden_layers))
    return (1.0,) if config.model_type == "gpt_neo" else ()
