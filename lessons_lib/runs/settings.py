"""Every setting of a run by its name, and the values that it may take."""

import difflib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, fields, replace
from typing import Any

from lessons_lib.errors import InputError
from lessons_lib.language import translate
from lessons_lib.model import GPTConfig, ModelConfig
from lessons_lib.pretrained import AdapterConfig
from lessons_lib.runs.presets import PRESETS, Preset
from lessons_lib.text.tokenizers import TOKENIZERS

GROUPS = ("model", "training", "decoding")
SIZES = (*(field.name for field in fields(GPTConfig)), "rank")  # the Transformer's are among them
MAX_WEIGHTS = 2_000_000_000  # with AdamW's averages, these take 32 GB
_SWITCH = (False, True)
# The choices, or else a range. A range of floats takes whole numbers too.
ALLOWED: dict[str, tuple[Any, ...]] = {
    "d_model": (1, 16_384),
    "n_heads": (1, 16_384),
    "n_layers": (1, 256),
    "d_ff": (1, 65_536),
    "dropout": (0.0, 0.99),
    "n_kv_heads": (0, 16_384),
    "d_head": (0, 16_384),
    "window": (0, 1_000_000),
    "prefix": _SWITCH,
    "tied": _SWITCH,
    "qkv_bias": _SWITCH,
    "qk_norm": _SWITCH,
    "rotary_base": (1.0, 1e12),
    "norm_eps": (1e-12, 1.0),
    "rank": (1, 768),
    "copy": _SWITCH,
    "tokenizer": tuple(TOKENIZERS),
    "vocab_size": (5, 1_000_000),
    "epochs": (1, 1_000_000),
    "minutes": (0.01, 1e6),
    "min_steps": (0, 1_000_000_000),
    "patience": (0, 1_000_000),
    "batch_size": (1, 65_536),
    "learning_rate": (1e-9, 1.0),
    "warmup": (0.0, 0.99),
    "weight_decay": (0.0, 1.0),
    "max_gradient_norm": (1e-9, float("inf")),
    "word_dropout": (0.0, 1.0),
    "mixed_precision": _SWITCH,
    "seed": (0, 2**32 - 1),
    "guided": _SWITCH,
    "beam_size": (1, 1000),
    "length_penalty": (-10.0, 10.0),
    "min_length": (0, 1000),
    "max_length": (1, 1000),
    "no_repeat": (0, 1000),
    "n_templates": (1, 10_000),
    "n_examples": (1, 1_000_000),
}


def checked(name: str, value: Any) -> Any:
    """The value of one setting, as the right type. It may be given as text, as it was typed."""
    if name not in ALLOWED:
        close = difflib.get_close_matches(name, ALLOWED, n=1)
        guess = f" Did you mean {close[0]}?" if close else ""
        raise InputError(
            f"There is no setting {name!r}.{guess} The settings: {', '.join(ALLOWED)}."
        )
    allowed, text = ALLOWED[name], str(value).strip().lower()
    kind = type(allowed[0])
    if kind in (bool, str):
        choices = {str(choice).lower(): choice for choice in allowed}
        if text in choices:
            return choices[text]
        raise InputError(f"{name} cannot be {value!r}. Give {translate(' or ').join(choices)}.")
    low, high = allowed
    with suppress(ValueError):
        if low <= kind(text) <= high:
            return kind(text)
    number = "a whole number" if kind is int else "a number"
    raise InputError(f"{name} cannot be {value!r}. Give {number} from {low:,} to {high:,}.")


def all_settings(preset: Preset) -> dict[str, Any]:
    values = asdict(preset)
    for group in GROUPS:
        values |= values.pop(group)
    return values


def with_settings(preset: Preset, **changes: Any) -> Preset:
    """The preset with some settings changed, whichever of its parts they belong to."""
    changes = {name: checked(name, value) for name, value in changes.items()}
    refuse_unused(changes, _foreign(preset.model))
    if "epochs" in changes and "minutes" in changes:
        raise InputError("Give epochs or minutes, not both.")
    if "epochs" in changes:
        changes.setdefault("min_steps", 0)
    if changes.get("guided", preset.guided) != preset.guided:  # each search has its own settings
        usual = PRESETS["news" if changes["guided"] else "default"]
        preset = replace(preset, decoding=usual.decoding)
    for group in GROUPS:
        part = getattr(preset, group)
        changes[group] = replace(part, **{n: changes.pop(n) for n in vars(part) if n in changes})
    preset = replace(preset, **changes)
    _check_sizes(preset)
    if preset.guided and preset.tokenizer == "bpe":
        raise InputError("Guided decoding picks words. Set tokenizer=words, or guided=false.")
    return preset


def _foreign(config: ModelConfig | AdapterConfig) -> dict[str, str]:
    """The settings that this kind of model lacks, and why."""
    lacking = [name for name in SIZES if not hasattr(config, name)]
    if isinstance(config, AdapterConfig):
        return dict.fromkeys([*lacking, "copy", "tokenizer", "vocab_size"], "BERT has settled it")
    reasons = dict.fromkeys(lacking, "only the model of --preset gpt has it")
    return reasons | {"rank": "only the model of --preset pretrained has it"}


def _check_sizes(preset: Preset) -> None:
    if isinstance(preset.model, AdapterConfig):  # BERT's own config.json decides
        return
    d_model, n_heads = preset.model.d_model, preset.model.n_heads
    if isinstance(preset.model, GPTConfig):  # it checks its own sizes
        if preset.copy:
            raise InputError("The decoder-only model has no pointer. Leave out copy=true.")
    elif d_model % n_heads:
        raise InputError(f"d_model={d_model} must be a multiple of n_heads={n_heads}.")
    if (weights := fewest_weights(preset.model, preset.vocab_size)) > MAX_WEIGHTS:
        raise InputError(
            f"These sizes make over {weights:,} weights. The limit is {MAX_WEIGHTS:,}."
        )


def fewest_weights(config: ModelConfig, vocab_size: int) -> int:
    """The weights in the course's model's matrices, counted without building it."""
    layer = 12 * config.d_model + 4 * config.d_ff  # of the encoder and the decoder together
    if isinstance(config, GPTConfig):
        layer = 2 * (config.n_heads + config.kv_heads) * config.d_k + 3 * config.d_ff
        vocab_size *= 1 if config.tied else 2
    return config.d_model * (vocab_size + config.n_layers * layer)


def refuse_unused(changes: Mapping[str, Any], reasons: Mapping[str, str]) -> None:
    """A setting that would do nothing is a mistake, which the run's record would then repeat."""
    for name in changes:
        if name in reasons:
            raise InputError(f"{name} cannot be set here, because {reasons[name]}.")
