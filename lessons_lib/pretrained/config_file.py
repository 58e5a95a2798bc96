"""Take the settings out of a published config.json, one by one.

Every setting is used, or known to change no score, or refused. A model that ignored one would still
write fluent text, and nobody would notice that it is not the published model's.
"""

import json
import math
from typing import Any, NoReturn

from lessons_lib.errors import InputError
from lessons_lib.language import translate

# Notes on training, storing and decoding. `*_token_id` and `*_version` are among them.
HARMLESS = {
    *("_name_or_path", "_attn_implementation_autoset", "dtype", "torch_dtype", "use_cache"),
    *("initializer_range", "max_position_embeddings", "pretraining_tp", "is_llama_config"),
    *("transformers.js_config", "output_attentions", "output_hidden_states", "return_dict"),
    "unsloth_fixed",
}


def take(left: dict[str, Any], name: str, choices: list[Any]) -> Any:
    if (value := left.pop(name, None)) not in choices:
        refuse(name, value, choices)
    return value


def number(left: dict[str, Any], name: str, *, default: float | None = None) -> Any:
    """A whole number, unless the default is a float."""
    if (value := left.pop(name, None)) is None and default is not None:
        return default
    kinds = (int, float) if isinstance(default, float) else (int,)
    if type(value) not in kinds or not 0 < value < math.inf:
        raise InputError(f"config.json must give {name} as a positive number, and not {value!r}.")
    return value


def refuse_the_rest(left: dict[str, Any], fixed: dict[str, list[Any]]) -> None:
    """`fixed` has the only values that we implement of some settings."""
    for name, value in left.items():
        choices = fixed.get(name.rpartition(".")[2], [])
        harmless = name in HARMLESS or name.endswith(("_token_id", "_version"))
        if not (harmless or value is None or value in choices):
            refuse(name, value, choices)


def refuse(name: str, value: Any, choices: list[Any] | None = None) -> NoReturn:
    known = translate(" or ").join(
        json.dumps(choice) for choice in choices or [] if choice is not None
    )
    only = translate(f": it has only {known}") if known else ""
    raise InputError(
        f"config.json sets {name} to {json.dumps(value)[:200]}, which our model does not "
        f"implement{only}. Choose another model."
    )
