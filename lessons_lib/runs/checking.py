"""Run a check on code in the user's files, for `lessons check`."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

from torch import nn

from lessons_lib import checks
from lessons_lib.checks.isolation import isolated
from lessons_lib.errors import InputError
from lessons_lib.runs.building import BuildInFile, find_build

CHECKS: dict[str, Callable[..., checks.Report]] = {
    name.removeprefix("check_").replace("_", "-"): getattr(checks, name)
    for name in dir(checks)
    if name.startswith("check_")
}
_TAKES_IDS = r"ids|idx|tokens|source|src"
_MAKES_A_MODEL = r"(build|make|create|get|new)?(-?(model|gpt|transformer))?"


def check_places(
    places: Sequence[str], name: str | None, *, vocab_size: int, **options: Any
) -> tuple[str, checks.Report]:
    """The name of the check, chosen here unless it is given, and its report."""
    found = [find_build(place, asked_by="check") for place in places]
    name = name.replace("_", "-") if name else _choose(found[0].function, places[0])
    if name not in CHECKS:
        raise InputError(f"There is no check {name}. The checks are: {', '.join(CHECKS)}.")
    if len(wanted := _required(CHECKS[name])) != len(places):
        raise InputError(
            f"The check {name} takes one FILE.py:NAME for each of: {', '.join(wanted)}."
        )
    for option in options.keys() - inspect.signature(CHECKS[name]).parameters.keys():
        raise InputError(f"The check {name} takes no --{option.replace('_', '-')}.")
    if options.get("pad_id", 0) is None and name != "loss":
        raise InputError("Only the check loss takes --pad-id none.")
    with found[0].neighbours():
        code = [_model(found[0], vocab_size)] if name == "model" else [x.function for x in found]
        return name, CHECKS[name](*code, **options)


def _required(function: Callable[..., Any]) -> list[str]:
    return [
        name
        for name, one in inspect.signature(function).parameters.items()
        if one.default is one.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    ]


def _choose(code: Callable[..., Any], place: str) -> str:
    """By its name, as `my_beam_search` or `MultiHeadAttention`, and otherwise by what it takes."""
    if isinstance(code, nn.Module):
        return "model"
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", "-", place.rpartition(":")[2]).lower()
    takes = " ".join(inspect.signature(code).parameters)
    named = [name for name in CHECKS if re.search(rf"(^|-){name}($|-)", words)]
    if "vocab" in takes and not {"embedding", "vocabulary"} & set(named):
        return "model"
    if named == ["attention"] and not inspect.isclass(code) and len(_required(code)) > 2:
        return "scaled-dot-product"
    if named:
        return max(named, key=len)
    if inspect.isclass(code) and issubclass(code, nn.Module):
        if re.search(_TAKES_IDS, "".join(list(inspect.signature(code.forward).parameters)[1:2])):
            return "model"
    elif re.fullmatch(_MAKES_A_MODEL, words):
        return "model"
    if "head" in takes and len(_required(code)) <= 2:
        return "attention"
    raise InputError(f"Say which check {place} needs, with --as and one of: {', '.join(CHECKS)}.")


def _model(found: BuildInFile, vocab_size: int) -> Callable[..., Any]:
    """A model that is built, a function of ids, or what a class or a function builds."""
    code = found.function
    needs = [] if isinstance(code, nn.Module) else _required(code)
    sizes = [name for name in needs if re.search(r"vocab|^n_?tokens?$|^(n|v|size)$", name.lower())]
    if isinstance(code, nn.Module) or (needs and not sizes and not inspect.isclass(code)):
        return code
    if needs != sizes:
        raise InputError(
            f"{found} needs {', '.join(needs)}. Write a function that takes nothing, or only "
            "vocab_size, and returns your model. Then name that function."
        )
    with isolated():
        model = found.build(*[vocab_size] * len(sizes))
    if not callable(model):
        raise InputError(f"{found} returns a {type(model).__name__}, not an nn.Module.")
    return model
