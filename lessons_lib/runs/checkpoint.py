"""An unfinished run in one safetensors file, with JSON in its header: loading runs no code."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from lessons_lib.errors import InputError
from lessons_lib.runs.building import load_weights
from lessons_lib.runs.folder import CHECKPOINT, write_files
from lessons_lib.runs.plausibility import check_sense
from lessons_lib.runs.proof import Proof, disproof, make_proof
from lessons_lib.runs.recipe import SPLITS_SEED, Recipe
from lessons_lib.runs.saved import DAMAGE, is_later, separate
from lessons_lib.training import History, Trainer
from lessons_lib.training.state import Epoch, State

FORMAT_VERSION = 2
# Version 1 had no checksum, no proof, and no choice in these parts of the recipe.
_ALWAYS_IN_1 = {
    "the model": "the course's",
    "the first weights": "random",
    "the preset's tokenizer": "words",
}
START_AGAIN = "pass --overwrite in place of --resume to start again."


@dataclass(frozen=True)
class Checkpoint:
    recipe: Recipe
    progress: dict[str, Any]
    tensors: dict[str, dict[str, Tensor]]  # "model", "best", and each parameter's number in AdamW
    proof: Proof | None


def save_checkpoint(
    folder: Path,
    recipe: Recipe,
    trainer: Trainer,
    state: State,
    sizes: tuple[int, int, int],
) -> None:
    """`sizes` are those of the vocabulary, the longest source and the longest `written`."""
    groups = {
        "model": trainer.model.state_dict(),
        "best": state.best_weights,
        **trainer.optimizer.state_dict()["state"],
    }
    tensors = {
        f"{group}/{name}": tensor
        for group, members in groups.items()
        for name, tensor in separate(members).items()
    }
    progress = {
        "steps": state.budget.steps,
        "seconds": state.budget.seconds,
        "epoch": asdict(state.epoch),
        "history": asdict(state.history),
    }
    header = {"format_version": FORMAT_VERSION, "recipe": recipe, "progress": progress}
    header["proof"] = make_proof(trainer.model, *sizes)
    header["sha256"] = _checksum(header, tensors)
    content = safetensors.torch.save(tensors, metadata={"run": json.dumps(header)})
    write_files(folder, {CHECKPOINT: content})


def load_checkpoint(folder: Path) -> Checkpoint:
    path = folder / CHECKPOINT
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            header = json.loads(file.metadata()["run"])
            # A clone lets go of the file.
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
        if not is_later(version := header["format_version"], FORMAT_VERSION):
            return _unpack(header, tensors)
    except DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(
            f"{path} is damaged ({cause}). Put back a copy, or {START_AGAIN}"
        ) from error
    raise InputError(
        f"{path} has format version {version}, and this release reads versions up to "
        f"{FORMAT_VERSION}. Resume it with the release that wrote it, or {START_AGAIN}"
    )


def _unpack(header: dict[str, Any], tensors: Mapping[str, Tensor]) -> Checkpoint:
    first_format = header["format_version"] == 1 and "sha256" not in header
    if not first_format and header.pop("sha256") != _checksum(header, tensors):
        raise ValueError("its content is not what was written")
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        group, name = key.split("/", 1)
        groups[group][name] = tensor
    recipe = {"the preset's patience": 0} | header["recipe"]
    if first_format:
        check_sense(recipe, header["progress"], groups)
        recipe, header["proof"] = _ALWAYS_IN_1 | recipe | {SPLITS_SEED: recipe["the seed"]}, None
    return Checkpoint(recipe, header["progress"], dict(groups), header["proof"])


def _checksum(header: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(json.dumps([header, sorted(tensors)]).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def restore(checkpoint: Checkpoint, trainer: Trainer, state: State) -> None:
    """Make a new `trainer` and a new `state` what they were when the checkpoint was saved."""
    try:
        _restore_tensors(checkpoint.tensors, trainer, state)
        progress = checkpoint.progress
        state.budget.steps, state.budget.seconds = progress["steps"], progress["seconds"]
        state.epoch, state.history = Epoch(**progress["epoch"]), History(**progress["history"])
        cause = checkpoint.proof and disproof(trainer.model, checkpoint.proof)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        doubt = "" if checkpoint.proof else "it is damaged, or "  # format 1 has no checksum
        raise InputError(
            f"{CHECKPOINT} does not fit the model: {doubt}the code has changed since it was "
            f"written. Undo the change, or {START_AGAIN}"
        ) from error
    if cause:
        raise InputError(
            f"The model's code has changed since {CHECKPOINT} was written: {cause}. "
            f"Undo the change, or {START_AGAIN}"
        )


def _restore_tensors(
    tensors: Mapping[str, dict[str, Tensor]], trainer: Trainer, state: State
) -> None:
    load_weights(trainer.model, tensors["model"])
    state.best_weights = tensors.get("best", {})  # there are none during the first epoch
    moments = {int(group): members for group, members in tensors.items() if group.isdigit()}
    # Both load_state_dict calls move the tensors to the model's device.
    trainer.optimizer.load_state_dict({**trainer.optimizer.state_dict(), "state": moments})
