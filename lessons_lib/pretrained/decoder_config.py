"""From a Llama, Qwen2 or Qwen3 config.json to our GPTConfig."""

from pathlib import Path
from typing import Any

from lessons_lib.model import GPTConfig
from lessons_lib.pretrained.config_file import number, refuse, refuse_the_rest, take
from lessons_lib.pretrained.downloads import fetch
from lessons_lib.pretrained.files import read_json

FAMILIES = {"llama": "Llama", "qwen2": "Qwen2", "qwen3": "Qwen3"}
# The only values that we implement.
FIXED: dict[str, list[Any]] = {
    "hidden_act": ["silu", "swish"],
    "attention_dropout": [0],
    "mlp_bias": [False],
    "partial_rotary_factor": [1],
    "rope_interleaved": [False],
    "use_mrope": [False],
}


def read_config(name_or_folder: str | Path) -> tuple[int, GPTConfig]:
    """The size of the vocabulary, and the config: the two arguments of `GPT`."""
    left = read_json(fetch(name_or_folder, only="config.json") / "config.json")  # not yet used
    family = take(left, "model_type", list(FAMILIES))
    left = {"architectures": None, "attention_bias": None} | left
    take(left, "architectures", [[f"{FAMILIES[family]}ForCausalLM"], None])
    take(left, "attention_bias", [family == "qwen2", None])
    vocab_size, n_layers = number(left, "vocab_size"), number(left, "num_hidden_layers")
    config = GPTConfig(
        d_model=number(left, "hidden_size"),
        n_heads=number(left, "num_attention_heads"),
        n_layers=n_layers,
        d_ff=number(left, "intermediate_size"),
        dropout=0.0,
        n_kv_heads=number(left, "num_key_value_heads", default=0),
        d_head=number(left, "head_dim", default=128 if family == "qwen3" else 0),
        window=0 if family == "llama" else _window(left, n_layers),
        tied=bool(take(left, "tie_word_embeddings", [False, True, None])),
        qkv_bias=family == "qwen2",
        qk_norm=family == "qwen3",
        rotary_base=_rotary_base(left),
        norm_eps=number(left, "rms_norm_eps", default=1e-6),
    )
    refuse_the_rest(left, FIXED)
    return vocab_size, config


def _rotary_base(left: dict[str, Any]) -> float:
    """Before transformers 5 it was rope_theta, with rope_scaling. Since, it is rope_parameters."""
    base, bases = number(left, "rope_theta", default=10_000.0), []
    for name in ("rope_scaling", "rope_parameters"):
        if rope := left.pop(name, None):
            if not isinstance(rope, dict):
                refuse(name, rope)
            inner = {f"{name}.{key}": value for key, value in rope.items()}
            for key in ("rope_type", "type"):
                take(inner, f"{name}.{key}", ["default", None])
            bases.append(number(inner, f"{name}.rope_theta", default=float(base)))
            refuse_the_rest(inner, FIXED)
    return bases[0] if bases else base


def _window(left: dict[str, Any], n_layers: int) -> int:
    """Qwen may give a window to some layers only. Ours has it in all or in none."""
    used = take(left, "use_sliding_window", [False, True, None])
    size, first = left.pop("sliding_window", 4096), left.pop("max_window_layers", 28)
    window = number({"sliding_window": size}, "sliding_window", default=0) if used else 0
    if (kinds := left.pop("layer_types", None)) is None:
        if window and (type(first) is not int or 0 < first < n_layers):
            refuse("max_window_layers", first)
        return window if window and first <= 0 else 0
    if isinstance(kinds, list) and kinds.count("full_attention") == len(kinds):
        return 0
    if isinstance(kinds, list) and kinds.count("sliding_attention") == len(kinds) and window:
        return window
    refuse("layer_types", kinds)
