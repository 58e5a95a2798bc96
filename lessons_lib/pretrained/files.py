"""Read a published model's settings and weights. Neither format can hold code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from lessons_lib.errors import InputError
from lessons_lib.pretrained.downloads import fetch

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"


def read_json(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path.parent} has no {path.name}. Name a published model's own folder.")
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Copy or download it again.") from error


def read_weights(name_or_folder: str | Path) -> dict[str, Tensor]:
    """Every tensor, under its published name and in its published precision."""
    folder, names = fetch(name_or_folder), [WEIGHTS]
    if not (folder / WEIGHTS).is_file():  # a large model is cut into shards, which an index lists
        if not (folder / INDEX).is_file():
            raise InputError(
                f"{folder} has no {WEIGHTS}. Only safetensors are read: other formats can run code."
            )
        shards = read_json(folder / INDEX).get("weight_map")
        if not isinstance(shards, dict):
            raise InputError(f"{folder / INDEX} is damaged. Copy or download it again.")
        names = sorted(set(map(str, shards.values())))
    weights: dict[str, Tensor] = {}
    for name in names:
        if Path(name).name != name or not (folder / name).is_file():
            raise InputError(f"{folder} lacks the shard {name}. Copy or download it again.")
        try:
            weights |= safetensors.torch.load_file(folder / name)
        except safetensors.SafetensorError as error:
            raise InputError(
                f"{folder / name} is damaged ({error}). Copy or download it again."
            ) from error
    return weights


def require_fit(
    found: Mapping[str, Tensor], wanted: Mapping[str, Tensor], spelled: Mapping[str, str]
) -> None:
    """`spelled` has the published name for each of ours."""
    for name in sorted(found.keys() | wanted.keys()):
        if name not in found:
            problem = f"there is none for our {name}"
        elif name not in wanted:
            problem = f"our model has no place for {spelled[name]}"
        elif not found[name].is_floating_point():
            problem = f"{spelled[name]} is quantized, as {found[name].dtype}"
        elif (shape := tuple(found[name].shape)) != wanted[name].shape:
            problem = (
                f"{spelled.get(name, name)} has the shape {shape}, not {tuple(wanted[name].shape)}"
            )
        else:
            continue
        raise InputError(f"The weights do not fit config.json: {problem}.")
