"""The systems of a comparison: runs and prediction files, their names and their groups of seeds."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lessons_lib.errors import InputError
from lessons_lib.invocation import command
from lessons_lib.runs.folder import METRICS, PREDICTIONS, WEIGHTS
from lessons_lib.runs.headlines import read_headlines
from lessons_lib.training import History

if TYPE_CHECKING:
    from lessons_lib.runs.predictions import Predictions

Source = str | Path | Sequence[str]  # a run's folder, a file, or the headlines themselves


@dataclass(frozen=True)
class System:
    tests: dict[str, "Predictions"] = field(default_factory=dict)
    lines: list[str] | None = None  # in place of `tests`: headlines that come without articles
    settings: dict[str, Any] = field(default_factory=dict)
    history: History | None = None


def load_systems(sources: Mapping[str, Source] | Sequence[str | Path]) -> dict[str, System]:
    """By name. Paths that are given no names are named after their ends."""
    names = list(sources) if isinstance(sources, Mapping) else _names(sources)
    names = [printable(name) for name in names]
    if not names or not all(names) or len(set(names)) < len(names):
        raise InputError(f"Give one system or more, each with a name of its own, not {names}.")
    given = sources.values() if isinstance(sources, Mapping) else sources
    return {name: _load(source) for name, source in zip(names, given, strict=True)}


def printable(name: object) -> str:
    """A line break or a control character in a name would break a table."""
    return "".join(c if c.isprintable() else " " for c in str(name)).strip()


def _names(sources: Iterable[str | Path]) -> list[str]:
    """The shortest ends of the paths that tell them apart."""
    paths = [Path(source).resolve() for source in sources]
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise InputError(f"{twice[0]} is given twice. Name each system once.")

    def ends(path: Path) -> list[str]:
        tails = ["/".join(path.parts[-n:]) for n in range(1, len(path.parts) + 1)]
        return [path.stem if path.is_file() else path.name, *tails]

    return [
        next(
            (e for e in ends(path) if not any(e in ends(p) for p in paths if p != path)), str(path)
        )
        for path in paths
    ]


def _load(source: Source) -> System:
    from lessons_lib.runs.predictions import read_predictions  # openpyxl is slow to import

    if not isinstance(source, str | Path):
        return System(lines=list(source))
    path = Path(source)
    if not path.exists():
        raise InputError(f"There is no {path}. Name a run's folder, or a file of predictions.")
    if path.is_dir():
        return _with_record(read_predictions(_predictions_of(path)), path)
    if path.suffix.lower() == ".xlsx":
        return System(read_predictions(path))
    return System(lines=read_headlines(path))


def _predictions_of(folder: Path) -> Path:
    if not (folder / PREDICTIONS).exists():
        if not (folder / WEIGHTS).exists():
            raise InputError(f"{folder} holds no finished run. Name a folder that `train` wrote.")
        model, target = folder.as_posix(), (folder / PREDICTIONS).as_posix()
        raise InputError(
            f"{folder} has no {PREDICTIONS}; earlier releases wrote none. Write it with\n"
            f"  {command('evaluate', '--model', model, '--data', 'TEST', '--save', target)}\n"
            "TEST is the same for every system, and holds no article that the model trained on: "
            "a corpus folder with a test file, or data/written-news. A test set that was drawn "
            "from templates or from a single file was not kept; to use that, train again."
        )
    return folder / PREDICTIONS


def _with_record(tests: dict[str, "Predictions"], folder: Path) -> System:
    if not (folder / METRICS).exists():  # a model that was saved from Python
        return System(tests)
    try:
        metrics = json.loads((folder / METRICS).read_bytes())
        losses = metrics["history"]["train_loss"], metrics["history"]["validation_loss"]
        train, validation = np.array(losses, dtype=float)
        history = History(train.tolist(), validation.tolist(), int(np.nanargmin(validation)) + 1)
        settings = dict(metrics.get("settings", {}))  # earlier releases recorded none
        return System(tests, settings=settings | {"model": metrics["model"]}, history=history)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{folder / METRICS} is damaged ({error!r}). Copy it again, or name "
            f"{folder / PREDICTIONS} in place of the folder."
        ) from error


def seed_groups(systems: Mapping[str, System]) -> dict[str, list[str]]:
    """The names of each set of runs that differ only by seed, under a name for the set."""
    alike: dict[str, dict[str, str]] = {}
    for name, system in systems.items():
        if "seed" in system.settings:
            rest = json.dumps(system.settings | {"seed": None}, sort_keys=True)
            # A second run with the same seed would make the spread look smaller than it is.
            alike.setdefault(rest, {}).setdefault(str(system.settings["seed"]), name)
    sets = [list(by_seed.values()) for by_seed in alike.values() if len(by_seed) > 1]
    stems = [_stem(names) for names in sets]
    groups = {}
    for stem, names in zip(stems, sets, strict=True):
        name = f"{stem} ({len(names)} seeds)"
        if not stem or stems.count(stem) > 1 or name in systems:
            name = f"mean of {', '.join(names)}"
        groups[name] = names
    return groups


def _stem(names: list[str]) -> str:
    """What is left of news-seed1 and news-seed2 without their seeds."""
    start = os.path.commonprefix(names)  # noqa: RUF071 (these are names, not paths)
    return re.sub(r"([-_ ./]+s|[-_ ./]*(seed[-_ =]?)?)\d*$", "", start)
