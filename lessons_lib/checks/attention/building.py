"""Build a student's module, giving each of the factory's arguments what its name asks for."""

import dis
import inspect
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from torch import nn

from lessons_lib.checks.crashes import Crash, call
from lessons_lib.checks.findings import Failed, Finding, Unchecked


class Design(NamedTuple):
    d_model: int
    heads: int


# Eight heads can be grouped, and no usual wrong divisor equals √16. The rest suit other factories.
DESIGNS = (Design(128, 8), Design(96, 6), Design(40, 5), Design(512, 8))

_COUNT = r"(n|num|number_of|nb)?_?"
# The first pattern that matches a name, in lower case, says what it means.
_MEANINGS = {
    "groups": _COUNT
    + r"(kv|key_value)_?(heads?|groups?)(_num)?|(n|num)_(query_)?groups|.*heads?_kv",
    "heads": _COUNT + r"(q_|query_|attn_|attention_)?heads?(_?num|_count)?|h|nh",
    "d_k": r"(attention_|attn_)?head_?(dim|size|width)|(d|dim|size)_?(per_)?head|d_?(k|v|q|kv)"
    r"|query_pre_attn_scalar",
    "d_model": r"(d|dim|n)_?(model|embe?d|emb|in|out|state|hidden)|d|dim|c|nx|size|width"
    r"|(model|embed|embedding|embd?|hidden|hid|input|in|out|output|feature)_?(dim|size|d)"
    r"|(in_|out_|n_|num_)?(hiddens?|units|features?|feat|channels)",
    "dropout": r".*drop.*|p",
    "config": r".*(config|cfg|conf)|args|params|hparams|hp|opts?|options",
    "source": r"(query|key|value|q|k|v|kv|context|memory|enc|encoder)_?(size|dim)"
    r"|(d|dim)_(context|memory)",
    "batch": r".*batch.*",
    "length": r"max.*(len|length|positions?|embeddings|seq)"
    r"|(context|ctx|seq|sequence)_?(len|length|size)|block_size|n_(ctx|positions)",
    "causal": r"(is_|use_)?causal",
    "switch": r".*bias|flash.*|(use|is|has)_.*|qk_norm",
    "index": r"layer_(idx|id|index|num|number)",
    "layers": _COUNT + r"(hidden_)?layers?|depth",
    "epsilon": r".*eps(ilon)?",
    "base": r".*(theta|base)",
    "reach": r".*window.*|max_.*(dist|distance|position)",
    "cap": r".*cap(ping)?",
    "inner": r".*(_rank|_dim|_size|_buckets)|d_.*",
    "nothing": r"device|dtype",
}
_SIZES = ("d_model", "heads", "groups", "dropout")  # set even where there is a default
_SURE = (*_SIZES, "d_k", "source", "length", "switch", "causal", "index")  # no crash is their fault


class Obstacle(Exception):
    """The check cannot go on, for a reason that is not an error in the student's code."""

    def __init__(self, reason: Finding) -> None:
        self.reason = reason

    def finding(self) -> Finding:
        return self.reason


class Built(NamedTuple):
    module: nn.Module
    d_model: int | None  # None if the factory fixes it
    heads: int | None


def parameters_of(function: Callable[..., object]) -> list[inspect.Parameter]:
    """Those that have a name of their own, so without *args and **kwargs."""
    everything = inspect.signature(function).parameters.values()
    return [one for one in everything if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]


def meaning_of(name: str, patterns: dict[str, str] = _MEANINGS) -> str | None:
    return next((key for key in patterns if re.fullmatch(patterns[key], name.lower())), None)


def arranged(
    parameters: Sequence[inspect.Parameter], given: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """The arguments by position up to the first gap, and the rest by name."""
    positional, named = [], dict(given)
    for one in parameters:
        if one.name not in named or one.kind == one.KEYWORD_ONLY:
            break
        positional.append(named.pop(one.name))
    return positional, named


def build(factory: Any, design: Design, *, causal: bool) -> Built:
    """It raises `Crash` or `Obstacle`."""
    if isinstance(factory, nn.Module):
        return Built(factory, None, None)
    values = _values(design, causal)
    values["config"] = _Config(factory, values)
    meanings = _read(factory)
    if unknown := [name for name, meaning in meanings.items() if meaning is None]:
        raise Obstacle(Unchecked("factory", names=", ".join(unknown)))
    try:
        if meanings or not inspect.signature(factory).parameters:
            given = {name: values[str(meaning)] for name, meaning in meanings.items()}
            positional, named = arranged(parameters_of(factory), given)
            module = call(factory, *positional, **named)
        else:
            module = _build_blindly(factory, design, values["config"])
    except Crash as crash:
        if guessed := [name for name, meaning in meanings.items() if meaning not in _SURE]:
            raise Obstacle(Unchecked("factory", names=", ".join(guessed))) from crash
        raise
    if not isinstance(module, nn.Module):
        raise Obstacle(Failed("untrainable.not-a-module", got=type(module).__name__))
    used = {meaning for name, meaning in meanings.items() if uses(factory, name)}
    d_model, heads = (size if key in used else None for key, size in design._asdict().items())
    return Built(module, d_model, heads)


def _build_blindly(factory: Callable[..., object], design: Design, config: object) -> object:
    """For a factory that takes *args, as one behind a decorator may."""
    try:
        return call(factory, *design)
    except Crash:
        for arguments in ((config,), (config, 0)):
            with suppress(Crash):
                return call(factory, *arguments)
        raise


def _read(factory: Callable[..., object]) -> dict[str, str | None]:
    """The arguments to give, and what each means."""
    chosen = getattr(factory, "keywords", {})  # by functools.partial
    parameters = [one for one in parameters_of(factory) if one.name not in chosen]
    meanings = {one.name: meaning_of(one.name) for one in parameters}
    for one, usual in zip(parameters, Design._fields, strict=False):  # (d_model, n_heads)
        vague = meanings[one.name] in (None, "inner", "source")
        if vague and usual not in meanings.values() and one.default is one.empty:
            meanings[one.name] = usual
    given: dict[str, str | None] = {}
    for one in parameters:
        meaning = meanings[one.name]
        # A second width that has a default, such as `out_dim=None`, is the module's own affair.
        again = meaning != "dropout" and meaning in given.values()
        switch = isinstance(one.default, bool)
        wanted = one.default is False if meaning == "causal" else meaning in _SIZES and not switch
        if (wanted and not again) or one.default is one.empty:
            given[one.name] = meaning
    return given


def _values(design: Design, causal: bool) -> dict[str, object]:
    d_model, heads = design
    return design._asdict() | {
        "groups": 1 if heads % 2 else 2,
        "d_k": d_model // heads,
        "dropout": 0.1,  # a rate of 0 would hide dropout that stays on
        "source": d_model,
        "batch": 16,
        "length": 64,
        "causal": causal,
        "switch": False,
        "index": 0,
        "layers": 2,
        "epsilon": 1e-6,
        "base": 10_000.0,
        "reach": 4,
        "cap": 30.0,
        "inner": 32,
        "nothing": None,
    }


def uses(factory: Callable[..., object], name: str) -> bool:
    """False for an argument that a function takes and never reads, as in `lambda d, h: Mine()`."""
    if not inspect.isfunction(factory):
        return True
    read = [step.argval for step in dis.get_instructions(factory)]
    return any(name == one or (isinstance(one, tuple) and name in one) for one in read)


class _Config:
    """Stands in for a configuration, be it an object or a dictionary."""

    _attn_implementation = "sdpa"  # for transformers

    def __init__(self, factory: Any, values: dict[str, object]) -> None:
        self._values = values
        home = inspect.getmodule(factory)
        self._nearby = getattr(factory.__init__, "__globals__", {}) | (vars(home) if home else {})

    def __getattr__(self, name: str) -> object:
        meaning = meaning_of(name)
        if meaning not in (*_SIZES, "d_k", "length", "batch"):
            # The author's own class, beside the module's, knows the other defaults.
            for title, kind in self._nearby.items():
                if isinstance(kind, type) and title.endswith(("Config", "Args")):
                    with suppress(Crash, AttributeError):
                        return getattr(call(kind), name)
        if meaning is None or meaning == "config":
            raise AttributeError(name)
        return self._values[meaning]

    def __getitem__(self, name: str) -> object:
        return getattr(self, name)

    def get(self, name: str, default: object = None) -> object:
        return getattr(self, name, default)
