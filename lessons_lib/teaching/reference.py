"""torch's own Transformer, holding our weights, to compare the two number for number."""

import warnings

import torch
from torch import Tensor, nn

from lessons_lib.model import Transformer

_ENCODER_NAMES = {"self_attention": "self_attn", "self_norm": "norm1", "feed_norm": "norm2"}
_DECODER_NAMES = _ENCODER_NAMES | {
    "cross_attention": "multihead_attn",
    "cross_norm": "norm2",
    "feed_norm": "norm3",
}
_SHARED_NAMES = {
    "feed_forward.0": "linear1",
    "feed_forward.2": "linear2",
    "to_output": "out_proj",
}


def torch_names(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Our weights, or their gradients, named and packed as torch has them."""
    renamed = {}
    for name, tensor in tensors.items():
        if name.startswith(("embedding", "pointer")) or "to_key" in name or "to_value" in name:
            continue
        if "to_query" in name:  # torch keeps the three projections in one matrix
            parts = [name.replace("to_query", part) for part in ("to_query", "to_key", "to_value")]
            tensor = torch.cat([tensors[part] for part in parts])
            name = name.replace("to_query.", "in_proj_")
        names = _DECODER_NAMES if name.startswith("decoder") else _ENCODER_NAMES
        for ours, theirs in (names | _SHARED_NAMES).items():
            name = name.replace(ours, theirs)
        renamed[name] = tensor
    return renamed


def to_torch_transformer(ours: Transformer) -> nn.Transformer:
    """The encoder and decoder, without dropout. torch's has no embedding and no output layer."""
    config = ours.config
    with warnings.catch_warnings():
        # torch remarks that one of its shortcuts does not apply to pre-norm layers.
        warnings.filterwarnings("ignore", "enable_nested_tensor")
        theirs = nn.Transformer(
            d_model=config.d_model,
            nhead=config.n_heads,
            num_encoder_layers=config.n_layers,
            num_decoder_layers=config.n_layers,
            dim_feedforward=config.d_ff,
            dropout=0.0,
            batch_first=True,
            norm_first=True,
        )
    theirs.to(ours.embedding.tokens.weight).load_state_dict(torch_names(ours.state_dict()))
    return theirs
