"""Read from a module's signature what it takes: inputs, masks, and positions to rotate by."""

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from lessons_lib.checks.attention.building import (
    Obstacle,
    arranged,
    meaning_of,
    parameters_of,
    uses,
)
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Unchecked

INPUTS = ("query", "key", "value")  # a memory counts as the key
_ENDING = r"(_?(in|input|inputs|states?|seq|x))?"
_MEANINGS = {
    "cos": r"(freqs?_|rope_)?cos(_cached?|_table)?",
    "sin": r"(freqs?_|rope_)?sin(_cached?|_table)?",
    "angles": r"cos_sin|position_embeddings?|.*_(cis|complex)|freqs|angles"
    r"|(rope|rotary)(_pos)?(_embs?|_cache|_freqs)?",
    "nothing": r".*(cache|past).*|(layer_)?head_mask|.*_bias"
    r"|ve|value_(embed.*|residual)|prev.*|mems",
    "lengths": r".*(lens|lengths|valid_len|valid_length)",
    "mask": r".*mask.*|m|keep|allowed|visible|pad|padding",
    "query": r"(x_?|in(put)?_)?(q|query|queries)" + _ENDING,
    "key": r"(x_?|in(put)?_)?(k|keys?)" + _ENDING,
    "value": r"(x_?|in(put)?_)?(v|values?)" + _ENDING,
    "memory": r"(.*_)?(memory|context|ctx|kv|key_value|enc|encoder|encoded|source|src|cond)(_.*)?"
    r"|mem|y|xa|x_?2|xkv",
    "start": r"start(_pos)?|.*offset",
    "positions": r"(token_|input_)?(pos|positions?)(_ids)?",
    "causal": r"(is_|use_)?causal",
    "switch": r"(need|return|output|use)_.*",
}
_ROTARY = ("cos", "sin", "angles")


class Tables(NamedTuple):
    """One of the many forms in which a module may expect its rotary angles."""

    kind: str  # "complex", a "pair" of cos and sin, those "stacked", bare "angles" or "positions"
    width: int
    axes: tuple[int, ...]  # before the features, with -1 for the positions
    layout: str  # each angle "once", or twice: in "halves" or as "neighbours"

    def make(self, length: int) -> dict[str, object]:
        if self.kind == "positions":
            return {"positions": torch.arange(length).view(self.axes)}
        count = self.width if self.layout == "once" else self.width // 2
        angles = torch.arange(length)[:, None] * 1e4 ** -(torch.arange(count) / count)
        if self.layout != "once":
            angles = (
                angles.repeat(1, 2) if self.layout == "halves" else angles.repeat_interleave(2, 1)
            )
        angles = angles.view(*self.axes, self.width)
        cos, sin = angles.cos(), angles.sin()
        kinds = {"complex": torch.complex(cos, sin), "stacked": torch.stack([cos, sin], dim=-1)}
        table = (kinds | {"angles": angles}).get(self.kind, (cos, sin))
        return {"cos": cos, "sin": sin, "angles": table, "positions": torch.arange(length)[None]}


@dataclass(frozen=True)
class Signature:
    """The arguments of a module's `forward`, or of the caller's `call=`."""

    module: nn.Module
    adapter: Callable[..., object] | None
    parameters: tuple[inspect.Parameter, ...]
    meanings: dict[str, str | None]  # by name
    required: frozenset[str]
    guessed: tuple[str, ...]  # names that say nothing, so a crash may be the check's fault

    @classmethod
    def of(cls, module: nn.Module, adapter: Callable[..., object] | None) -> "Signature":
        parameters = parameters_of(adapter)[1:] if adapter else parameters_of(module.forward)
        by_place = inspect.Parameter.POSITIONAL_ONLY  # if it takes only *args
        parameters = parameters or [inspect.Parameter(x, by_place) for x in (*INPUTS, "mask")]
        meanings, guessed = _read(parameters)
        for name in meanings:
            if adapter and meanings[name] == "mask" and not uses(adapter, name):
                meanings[name] = "unused"  # as in `lambda module, x, mask: module(x, cos, sin)`
        required = frozenset(one.name for one in parameters if one.default is one.empty)
        if unknown := [name for name in meanings if name in required and not meanings[name]]:
            raise Obstacle(Unchecked("signature", names=", ".join(unknown)))
        return cls(module, adapter, tuple(parameters), meanings, required, guessed)

    def named(self, *meanings: str) -> list[str]:
        return [name for name, meaning in self.meanings.items() if meaning in meanings]

    def arities(self) -> list[int]:
        """How many different inputs it can be given, fewest first."""
        names = self.named(*INPUTS)
        return sorted({max(1, len(self.required.intersection(names))), len(names)})

    def masks(self, arity: int) -> list[str]:
        """The arguments that can hide keys. Beside a memory, the memory's mask is the one."""
        names = self.named("mask", "lengths")
        others = [name for name in names if re.search("context|memory|enc|kv|src|source", name)]
        own = [name for name in names if name not in others and not re.match("q(uery)?_", name)]
        own.sort(key=lambda name: "pad" in name)
        return (own or others) if arity == 1 else (others or own)

    def tables(self) -> Iterator[Tables]:
        """Every form of angles that is worth a try, if it takes any."""
        if not self.named(*_ROTARY):
            if self.named("positions"):
                yield from (Tables("positions", 0, axes, "once") for axes in ((1, -1), (-1,)))
            return
        kinds = ("complex", "pair", "stacked", "angles") if self.named("angles") else ("pair",)
        widths = (128, 64, 48, 32, 24, 16, 12, 8, 6, 4, 2)
        axes = ((-1,), (1, -1), (1, -1, 1), (1, 1, -1))
        yield from (Tables(*form, "once") for form in product(kinds, widths, axes))

    def __call__(
        self, inputs: list[Tensor], masks: dict[str, Tensor], extras: dict[str, Any]
    ) -> Any:
        """`masks` go by name, and `extras` by meaning. The last input fills any gap."""
        offered = dict(zip(INPUTS, inputs, strict=False)) | extras
        spare = dict.fromkeys(INPUTS, inputs[-1]) | {"start": 0, "switch": False, "causal": False}
        given = {
            name: masks.get(name, offered.get(str(meaning), spare.get(str(meaning))))
            for name, meaning in self.meanings.items()
            if name in self.required or name in masks or meaning in offered
        }
        positional, named = arranged(self.parameters, given)
        if self.adapter:
            return call(self.adapter, self.module, *positional, **named)
        return call(self.module, *positional, **named)

    def doubts(self) -> list[str]:
        """The arguments that the check may have filled wrongly."""
        masks = self.required.intersection(self.named("mask"))
        made_up = self.required.intersection(self.named(*_ROTARY, "positions", "nothing"))
        # The four arguments of a plain attention may have any names.
        guessed = () if self.named("value") else self.guessed
        return sorted({*guessed, *made_up, *(masks if len(masks) > 1 else ())})


def _read(parameters: list[inspect.Parameter]) -> tuple[dict[str, str | None], tuple[str, ...]]:
    """What each argument means, and which of them were told by their place alone."""
    meanings = {one.name: meaning_of(one.name, _MEANINGS) for one in parameters}
    for one in parameters:
        if meanings[one.name] == "mask" and isinstance(one.default, bool):
            meanings[one.name] = "causal"  # a switch, such as `use_mask=False`
    if "query" not in meanings.values():
        meanings[parameters[0].name] = "query"
    guessed = []
    for place, one in enumerate(parameters[1:4], start=1):
        taken = meanings.values()
        vague = meanings[one.name] is None and one.default is one.empty
        if meanings[one.name] == "memory" or (vague and place < 3):
            meanings[one.name] = next((role for role in INPUTS if role not in taken), None)
            guessed += [one.name] * vague
        elif place == 3 and not meanings[one.name] and "value" in taken and "mask" not in taken:
            meanings[one.name] = "mask" if one.default in (None, one.empty) else None
    if "key" not in meanings.values():  # (x, value), where the value is a memory
        meanings = {name: "key" if is_ == "value" else is_ for name, is_ in meanings.items()}
    return meanings, tuple(guessed)
