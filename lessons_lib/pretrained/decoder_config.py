"""From a Llama, Qwen2 or Qwen3 config.json to our GPTConfig.

Every setting is used, or known to change no score, or refused. A model that ignored one would still
write fluent text, and nobody would notice that it is not the published model's.
"""

import json
import math
from pathlib import Path
from typing import Any, NoReturn

from lessons_lib.errors import InputError
from lessons_lib.language import translate
from lessons_lib.model import GPTConfig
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
# Notes on training, storing and decoding. `*_token_id` and `*_version` are among them.
HARMLESS = {
    *("_name_or_path", "_attn_implementation_autoset", "dtype", "torch_dtype", "use_cache"),
    *("initializer_range", "max_position_embeddings", "pretraining_tp", "is_llama_config"),
    *("transformers.js_config", "output_attentions", "output_hidden_states", "return_dict"),
    "unsloth_fixed",
}


def read_config(name_or_folder: str | Path) -> tuple[int, GPTConfig]:
    """The size of the vocabulary, and the config: the two arguments of `GPT`."""
    left = read_json(fetch(name_or_folder, only="config.json") / "config.json")  # not yet used
    family = _take(left, "model_type", list(FAMILIES))
    left = {"architectures": None, "attention_bias": None} | left
    _take(left, "architectures", [[f"{FAMILIES[family]}ForCausalLM"], None])
    _take(left, "attention_bias", [family == "qwen2", None])
    vocab_size, n_layers = _number(left, "vocab_size"), _number(left, "num_hidden_layers")
    config = GPTConfig(
        d_model=_number(left, "hidden_size"),
        n_heads=_number(left, "num_attention_heads"),
        n_layers=n_layers,
        d_ff=_number(left, "intermediate_size"),
        dropout=0.0,
        n_kv_heads=_number(left, "num_key_value_heads", default=0),
        d_head=_number(left, "head_dim", default=128 if family == "qwen3" else 0),
        window=0 if family == "llama" else _window(left, n_layers),
        tied=bool(_take(left, "tie_word_embeddings", [False, True, None])),
        qkv_bias=family == "qwen2",
        qk_norm=family == "qwen3",
        rotary_base=_rotary_base(left),
        norm_eps=_number(left, "rms_norm_eps", default=1e-6),
    )
    _refuse_the_rest(left)
    return vocab_size, config


def _rotary_base(left: dict[str, Any]) -> float:
    """Before transformers 5 it was rope_theta, with rope_scaling. Since, it is rope_parameters."""
    base, bases = _number(left, "rope_theta", default=10_000.0), []
    for name in ("rope_scaling", "rope_parameters"):
        if rope := left.pop(name, None):
            if not isinstance(rope, dict):
                _refuse(name, rope)
            inner = {f"{name}.{key}": value for key, value in rope.items()}
            for key in ("rope_type", "type"):
                _take(inner, f"{name}.{key}", ["default", None])
            bases.append(_number(inner, f"{name}.rope_theta", default=float(base)))
            _refuse_the_rest(inner)
    return bases[0] if bases else base


def _window(left: dict[str, Any], n_layers: int) -> int:
    """Qwen may give a window to some layers only. Ours has it in all or in none."""
    used = _take(left, "use_sliding_window", [False, True, None])
    size, first = left.pop("sliding_window", 4096), left.pop("max_window_layers", 28)
    window = _number({"sliding_window": size}, "sliding_window", default=0) if used else 0
    if (kinds := left.pop("layer_types", None)) is None:
        if window and (type(first) is not int or 0 < first < n_layers):
            _refuse("max_window_layers", first)
        return window if window and first <= 0 else 0
    if isinstance(kinds, list) and kinds.count("full_attention") == len(kinds):
        return 0
    if isinstance(kinds, list) and kinds.count("sliding_attention") == len(kinds) and window:
        return window
    _refuse("layer_types", kinds)


def _take(left: dict[str, Any], name: str, choices: list[Any]) -> Any:
    if (value := left.pop(name, None)) not in choices:
        _refuse(name, value, choices)
    return value


def _number(left: dict[str, Any], name: str, *, default: float | None = None) -> Any:
    """A whole number, unless the default is a float."""
    if (value := left.pop(name, None)) is None and default is not None:
        return default
    kinds = (int, float) if isinstance(default, float) else (int,)
    if type(value) not in kinds or not 0 < value < math.inf:
        raise InputError(f"config.json must give {name} as a positive number, and not {value!r}.")
    return value


def _refuse_the_rest(left: dict[str, Any]) -> None:
    for name, value in left.items():
        choices = FIXED.get(name.rpartition(".")[2], [])
        harmless = name in HARMLESS or name.endswith(("_token_id", "_version"))
        if not (harmless or value is None or value in choices):
            _refuse(name, value, choices)


def _refuse(name: str, value: Any, choices: list[Any] | None = None) -> NoReturn:
    known = translate(" or ").join(
        json.dumps(choice) for choice in choices or [] if choice is not None
    )
    only = translate(f": it has only {known}") if known else ""
    raise InputError(
        f"config.json sets {name} to {json.dumps(value)[:200]}, which our decoder does not "
        f"implement{only}. Choose another model."
    )
