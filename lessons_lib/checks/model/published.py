"""What the configuration of a `transformers` model declares, so that its caller need not."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Declared:
    causal: bool = True
    pad_id: int | None = None
    mask: str | None = None
    own_scale: bool = False  # the architecture divides its scores by something other than √d_k


def declared_by(model: object) -> Declared:
    if not any(kind.__module__.startswith("transformers.") for kind in type(model).__mro__):
        return Declared()
    from transformers.models.auto import modeling_auto as kinds

    config = model.config  # type: ignore[attr-defined]
    encoder = config.model_type in kinds.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    encoder |= type(model).__name__.endswith("EncoderModel")
    decodes = config.is_encoder_decoder or getattr(config, "is_decoder", False)
    pad_id = getattr(config, "pad_token_id", None)
    scales = ("query_pre_attn_scalar", "attention_multiplier", "scale_attn_by_inverse_layer_idx")
    own_scale = config.model_type == "gpt_neo" or any(getattr(config, s, None) for s in scales)
    in_range = pad_id is not None and 0 <= pad_id < getattr(config, "vocab_size", 0)
    return Declared(decodes or not encoder, pad_id if in_range else None, "keep", own_scale)
