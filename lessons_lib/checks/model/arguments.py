"""What a model's `forward` asks for, going by the names of its arguments."""

import inspect
import re
from dataclasses import dataclass
from inspect import Parameter

from torch import nn

from lessons_lib.checks.cases import Function

_ROLES = {
    "mask": r"mask",
    "lengths": r"(^|_)(lens|lengths)$|(valid|src|source)_len",
    "segments": r"seg|type",
    "start": r"start|offset",
    "positions": r"(^|_)pos",
    "cache": r"cache|past",
}
_SOURCE, _TARGET = r"src|source|enc|mem|cross", r"tgt|trg|target|dec|causal|ahead|subsequent"
_TEXT = _TARGET + r"|ids|tokens|written|summary|out|^y$"
_ONE_TEXT = ("idx", "ids", "input_ids", "in_idx", "tokens", "token_ids")


@dataclass(frozen=True)
class Argument:
    name: str
    role: str  # "ids", "labels", "padding", "causal", "nothing", "unknown", or a key of _ROLES
    text: int  # which of the texts it describes: 0 is the source, and -1 the last or only one
    required: bool
    by_name: bool = True


def readings(function: Function, *, causal: bool) -> list[list[Argument]]:
    """The lists of arguments that `function` may want, likeliest first."""
    signature = inspect.signature(function.forward if isinstance(function, nn.Module) else function)
    kinds = [parameter.kind for parameter in signature.parameters.values()]
    named = [
        parameter
        for parameter in signature.parameters.values()
        if parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    ]
    if not named:
        both = [Argument("", "ids", text, True, by_name=False) for text in (0, -1)]
        return [both, both[1:]]
    first, *rest = named
    second = next((p for p in rest if p.name == "decoder_input_ids"), None)
    second = second or next((p for p in rest if not _role(p, first)), None)
    if second and first.name in _ONE_TEXT and not re.search(_TEXT, second.name):
        second = None
    one, two = (_reading(first, other, rest, causal) for other in (None, second))
    if second is None:
        found = [one]
    elif second.default is Parameter.empty or second.name == "decoder_input_ids":
        found = [two]
    else:
        found = [two, one] if re.search(r"tgt|trg|dec|written", second.name) else [one, two]
    if Parameter.VAR_POSITIONAL in kinds:  # as in `forward(source, target, *args)`
        found.append([*found[0], Argument("", "lengths", 0, True, by_name=False)])
    return found


def _role(parameter: Parameter, first: Parameter) -> str:
    name, optional = parameter.name.lower(), parameter.default is not Parameter.empty
    one_text = first.name in _ONE_TEXT or (optional and not re.search(_SOURCE, first.name))
    if name in ("targets", "target", "labels", "y") and one_text:
        return "labels"
    return next((role for role, pattern in _ROLES.items() if re.search(pattern, name)), "")


def _reading(
    first: Parameter, second: Parameter | None, rest: list[Parameter], causal: bool
) -> list[Argument]:
    def text(name: str) -> int:
        return (
            -1 if not second or (re.search(_TARGET, name) and not re.search(_SOURCE, name)) else 0
        )

    arguments = [Argument(first.name, "ids", 0 if second else -1, True, by_name=False)]
    has_padding = {text(p.name) for p in rest if re.search(r"pad.*mask|attention_mask", p.name)}
    for parameter in rest:
        name, required = parameter.name, parameter.default is Parameter.empty
        role = _role(parameter, first)
        if parameter is second:
            arguments.append(Argument(name, "ids", -1, True, by_name=parameter is not rest[0]))
            continue
        if role == "mask":
            if re.search(r"pad|attention_mask", name):
                role = "padding"
            elif causal and text(name) == -1:
                role = "causal"
            else:
                role = "nothing" if text(name) in has_padding else "padding"
            if re.search(r"head|loss|label|mlm|global|token", name):
                role = "nothing"
        usual = role in ("padding", "causal", "lengths", "labels") and parameter.default is None
        if required or usual:
            arguments.append(Argument(name, role or "unknown", text(name), required))
    return arguments
