"""Published Llama, Qwen2 and Qwen3 weights in our own GPT. Only the names differ."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from lessons_lib.errors import InputError
from lessons_lib.model import GPT
from lessons_lib.pretrained.blocked import use_blocks
from lessons_lib.pretrained.catalogue import PUBLISHED
from lessons_lib.pretrained.decoder_config import read_config
from lessons_lib.pretrained.downloads import fetch
from lessons_lib.pretrained.files import read_weights, require_fit

# Each part of a published name, and our word for it.
NAMES = {
    "embed_tokens": "embedding.tokens",
    "input_layernorm": "self_norm",
    "self_attn": "self_attention",
    "q_proj": "to_query",
    "k_proj": "to_key",
    "v_proj": "to_value",
    "o_proj": "to_output",
    "q_norm": "query_norm",
    "k_norm": "key_norm",
    "post_attention_layernorm": "feed_norm",
    "mlp": "feed_forward",
    "gate_proj": "gate",
    "up_proj": "up",
    "down_proj": "down",
    "lm_head": "to_logits",
}


def our_name(published: str) -> str:
    """model.layers.0.mlp.up_proj.weight becomes layers.0.feed_forward.up.weight."""
    return ".".join(NAMES.get(part, part) for part in published.removeprefix("model.").split("."))


def rename_weights(published: Mapping[str, Tensor], *, tied: bool) -> dict[str, Tensor]:
    """A state dict for our GPT. Some files also store what our model works out or shares."""
    weights = {our_name(n): x for n, x in published.items() if not n.endswith("emb.inv_freq")}
    if tied and (output := weights.pop("to_logits.weight", None)) is not None:
        table = weights.setdefault("embedding.tokens.weight", output)
        if not table.equal(output):
            raise InputError("config.json sets tie_word_embeddings, but lm_head has other weights.")
    return weights


def load_decoder(
    name_or_folder: str | Path,
    *,
    revision: str | None = None,
    dtype: torch.dtype = torch.float32,
    device: torch.device | str = "cpu",
) -> GPT:
    """Our GPT with published weights: `model(ids)` gives the logits of each next token."""
    if name_or_folder not in PUBLISHED:  # if we cannot run it, say so before a long download
        read_config(fetch(name_or_folder, revision=revision, only="config.json"))
    folder = fetch(name_or_folder, revision=revision)
    (vocab_size, config), published = read_config(folder), read_weights(folder)
    weights = rename_weights(published, tied=config.tied)
    if config.n_layers > len(weights):
        raise InputError(f"There are too few weights for num_hidden_layers={config.n_layers}.")
    with torch.device("meta"):  # shapes only, since random weights would be thrown away
        model = GPT(vocab_size, config)
    require_fit(weights, model.state_dict(), {our_name(name): name for name in published})
    weights = {name: x.to(device, dtype, copy=True) for name, x in weights.items()}
    model.load_state_dict(weights, assign=True)
    use_blocks(model)
    return model.eval()
