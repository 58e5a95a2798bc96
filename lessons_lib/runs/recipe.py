"""All that decides a run's weights, so that a run is only ever resumed as it was started."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import safetensors.torch

from lessons_lib.data.examples import Splits
from lessons_lib.errors import InputError
from lessons_lib.language import translate
from lessons_lib.pretrained import BERT, PUBLISHED, AdapterConfig
from lessons_lib.runs.plan import Plan
from lessons_lib.runs.saved import separate
from lessons_lib.runs.settings import SIZES

Recipe = dict[str, Any]  # by the name that a message gives to each part
# Only in a run begun in checkpoint format 1, whose seed also drew its splits.
SPLITS_SEED = "the seed of the splits"


def describe(splits: Splits, plan: Plan) -> Recipe:
    training = asdict(plan.preset.training_for(len(splits.train)))
    seed, epochs, minutes = (training.pop(name) for name in ("seed", "epochs", "minutes"))
    names = [*SIZES, "copy", "tokenizer", "vocab_size", "patience"]
    settings = {name: value for name, value in plan.settings.items() if name in names} | training
    recipe = {"the seed": seed, "the length": f"{epochs} epoch{'s' * (epochs > 1)}"}
    recipe["the model"] = "your own" if plan.build else "the course's"
    recipe["the first weights"] = "random"
    if isinstance(plan.preset.model, AdapterConfig):
        recipe["the first weights"] = f"{BERT}@{PUBLISHED[BERT].revision}"
    if plan.start:
        weights = safetensors.torch.save(separate(plan.start.model.state_dict()))
        recipe["the first weights"] = (
            f"saved ones (hash {hashlib.sha256(weights).hexdigest()[:12]})"
        )
    if minutes is not None:
        recipe["the length"] = f"{minutes} minutes"
    for name, examples in (("training", splits.train), ("validation", splits.validation)):
        texts = (text for example in examples for text in (example.article, example.summary))
        recipe[f"the {name} data"] = f"{len(examples):,} pairs ({fingerprint(texts)})"
    return recipe | {f"the preset's {name}": value for name, value in settings.items()}


def fingerprint(texts: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(text.encode("utf-16-le", "surrogatepass") + b"\0\0")
    return f"hash {digest.hexdigest()[:12]}"


def require_same(started: Recipe, now: Recipe, *, problem: str, fix: str) -> None:
    """Refuse if any part of `now` differs from that part of `started`, and name each."""
    changes = [
        f"  {name} was {started.get(name)}, and here is {value}"
        for name, value in now.items()
        if started.get(name) != value
    ]
    if started.get("the model") != now.get("the model"):  # the sizes would only follow from it
        changes = [f"  the model was {started['the model']}: --build makes the difference"]
    if changes:
        raise InputError("\n".join([f"{translate(problem)}:", *map(translate, [*changes, fix])]))
