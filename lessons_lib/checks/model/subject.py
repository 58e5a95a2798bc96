"""Call any usual model with ids alone: its masks are made here, and its scores picked out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from lessons_lib.checks.cases import Function
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Finding, Unchecked
from lessons_lib.checks.model.arguments import Argument
from lessons_lib.model import causal_mask

RULED_OUT = -1e4  # a logit this low, such as −inf, only says that a token is forbidden


class Unusable(Exception):
    """An output that no probe can work with."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


@dataclass(frozen=True)
class Masks:
    """How the masks are written."""

    convention: str = "keep"
    dtype: torch.dtype = torch.bool
    padding_axes: int = 2
    causal_axes: int = 2
    hiding: bool = True  # if not, they allow everything

    def make(self, argument: Argument, real: Tensor) -> Tensor:
        """`real` is (batch, length), and False at padding."""
        real, (batch, length) = real | (not self.hiding), real.shape
        if argument.role == "causal":
            lead = (batch, 1)[: self.causal_axes - 2]
            allowed = (causal_mask(length) | (not self.hiding)).to(real.device).repeat(*lead, 1, 1)
        elif "key_padding" in argument.name:  # torch's own name, so torch's own meaning
            return ~real
        else:
            allowed = real.view(batch, *[1] * (self.padding_axes - 2), length)
        if self.convention == "additive":
            return allowed.float().log()
        return (allowed if self.convention == "keep" else ~allowed).to(self.dtype)


@dataclass(frozen=True)
class Subject:
    """`subject(ids)` or `subject(source, target)` gives scores, (batch, length, width)."""

    function: Function
    causal: bool
    pad_id: int
    batch_first: bool
    device: torch.device
    arguments: tuple[Argument, ...] = ()
    masks: Masks = Masks()
    last_only: bool = False  # it scores one position: the last, or the text as a whole
    expects_padding: bool = False  # something says that its texts may be padded

    @property
    def texts(self) -> int:
        return len(self.given("ids"))

    def given(self, *roles: str) -> list[Argument]:
        return [argument for argument in self.arguments if argument.role in roles]

    def sample(self, words: Tensor, lengths: tuple[int, int] = (7, 5)) -> tuple[Tensor, ...]:
        """Three examples. With sizes that all differ, an axis can be known by its size."""
        places = (torch.arange(3)[:, None] + torch.arange(n) for n in lengths[-self.texts :])
        return tuple(words[picks % len(words)] for picks in places)

    def without(self, *dropped: Argument) -> "Subject":
        return replace(self, arguments=tuple(a for a in self.arguments if a not in dropped))

    def run(self, *ids: Tensor, real: Tensor | None = None) -> Any:
        """One call, and its scores. `real` overrides where the first text is padded."""
        ids = tuple(text.to(self.device) for text in ids)
        reals = [text != self.pad_id for text in ids]
        reals[0] = reals[0] if real is None else real.to(self.device)
        values = [(a, self._value(a, ids[a.text], reals[a.text])) for a in self.arguments]
        named = {a.name: value for a, value in values if a.by_name}
        got = _scores(call(self.function, *(v for a, v in values if not a.by_name), **named))
        turned = not self.batch_first and isinstance(got, Tensor) and got.dim() == 3
        return got.transpose(0, 1) if turned else got

    def __call__(self, *ids: Tensor, real: Tensor | None = None) -> Tensor:
        *source, text = ids
        if not (self.last_only and self.causal):
            return self._usable(self.run(*ids, real=real), ids)
        steps = []
        for length in range(1, text.size(1) + 1):
            begun = (*source, text[:, :length].contiguous())
            got = self.run(*begun, real=real if real is None else real[:, :length])
            steps.append(self._usable(got, begun))
        return torch.cat(steps, dim=1)

    def _value(self, argument: Argument, ids: Tensor, real: Tensor) -> object:
        if argument.role in ("padding", "causal"):
            return self.masks.make(argument, real)
        if argument.role == "lengths":
            return real.sum(dim=1)
        places = torch.arange(ids.size(1), device=ids.device).expand_as(ids)
        like_ids = {"ids": ids, "labels": ids, "segments": 0 * ids, "positions": places}
        if (value := like_ids.get(argument.role)) is None:
            return 0 if argument.role == "start" else None
        return (value if self.batch_first else value.T).contiguous()

    def _usable(self, got: Any, ids: tuple[Tensor, ...]) -> Tensor:
        batch, length = ids[-1].shape
        expected = f"({batch}, {length}, vocab)"
        if not isinstance(got, Tensor):
            raise Unusable(Failed("shape.not-a-tensor", got=type(got).__name__, expected=expected))
        if self.last_only:
            got, length = got.reshape(batch, 1, -1), 1
        if got.dim() != 3 or got.shape[:2] != (batch, length):
            raise Unusable(Failed("shape", got=tuple(got.shape), expected=expected))
        if got.dtype not in (torch.float32, torch.float64):
            raise Unusable(Unchecked("precision", dtype=got.dtype))
        broken = (got.isnan() | got.isposinf()).any(dim=-1)
        if broken.any():
            row, position = broken.nonzero()[0].tolist()
            shown = ", ".join(str(text[row].tolist()) for text in ids)
            raise Unusable(Failed("not-finite", position=position, ids=shown))
        return got.detach().cpu().double().clamp(min=RULED_OUT)


def _scores(got: Any) -> Any:
    """A loss, a cache or attention maps may come with them."""
    for name in ("logits", "last_hidden_state"):
        found = got.get(name) if isinstance(got, Mapping) else getattr(got, name, None)
        if found is not None:
            return found
    if isinstance(got, tuple | list | Mapping):
        items = got.values() if isinstance(got, Mapping) else got
        return next((item for item in items if isinstance(item, Tensor) and item.dim() > 1), got)
    return got


def moved(a: Tensor, b: Tensor) -> Tensor:
    """The largest change at each position, (batch, length). A copying model's width varies."""
    width = min(a.size(-1), b.size(-1))
    return (a[..., :width] - b[..., :width]).abs().amax(dim=-1)
