"""A student's attention module behind one interface: batch first, and True means may attend."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from lessons_lib.checks.attention.calling import INPUTS, Signature, Tables
from lessons_lib.checks.attention.observed import Attention, Edit, Step, observe
from lessons_lib.checks.findings import Failed
from lessons_lib.checks.running import wrong_shape

MASK_CONVENTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "keep": lambda visible: visible,
    "hide": lambda visible: ~visible,
    "additive": lambda visible: torch.zeros(visible.shape).masked_fill(~visible, -torch.inf),
}

Layout = tuple[str, ...]
LAYOUTS: tuple[Layout, ...] = (  # a module need not take them all
    ("batch", "1", "queries", "keys"),
    ("batch", "heads", "queries", "keys"),
    ("batch", "1", "1", "keys"),
    ("1", "1", "queries", "keys"),
    ("queries", "keys"),
    ("batch", "queries", "keys"),
    ("batch", "1", "keys"),
    ("batch", "keys"),
)
BATCH_LAST: tuple[Layout, ...] = (("queries", "keys", "batch"), ("1", "keys", "batch"))


class Sizes(NamedTuple):
    batch: int
    queries: int
    keys: int


# Few modules have 3 or 5 heads, so one axis cannot stand in for another.
USUAL = Sizes(batch=3, queries=5, keys=5)


class Inputs(NamedTuple):
    """A module with one input gets the query alone, and one with a memory gets the key too."""

    query: Tensor  # (batch, queries, d_model)
    key: Tensor  # (batch, keys, d_model)
    value: Tensor  # (batch, keys, d_model)


class Mask(NamedTuple):
    name: str  # of the argument that takes it
    layout: Layout
    visible: Tensor  # broadcasts to (batch, queries, keys)


class WrongShape(Exception):
    def __init__(self, fault: Failed) -> None:
        self.fault = fault

    def finding(self) -> Failed:
        return self.fault


def moved(before: Tensor, after: Tensor) -> Tensor:
    """Which rows differ by more than rounding. A row of NaN counts as one of zeros."""
    before, after = before.nan_to_num(0, 0, 0), after.nan_to_num(0, 0, 0)
    return (after - before).norm(dim=-1) > 5e-5 * before.norm(dim=-1).mean()


def same(before: Tensor, after: Tensor) -> bool:
    return not moved(before, after).any()


def is_matrix(parameter: Tensor) -> bool:
    """Tell a projection from a bias or a gain, however it is packed or turned."""
    return not nn.parameter.is_lazy(parameter) and sum(size > 1 for size in parameter.shape) >= 2


@dataclass(frozen=True)
class Subject:
    """One module, what its author declared about it, and one way in which it can be called."""

    signature: Signature
    batch_first: bool
    convention: str | None
    causal: bool
    heads: int = 1
    arity: int = 1  # how many different inputs it gets
    widths: tuple[int, int] = (1, 1)  # of the query, and of the other inputs
    sizes: Sizes = USUAL
    tables: Tables | None = None
    blank: Mask | None = None  # what stands for no mask, if None will not do
    numbers: bool = False  # whether it needs 1 and 0 for True and False
    unmasked: Tensor | None = None  # (queries, keys) of what is seen with no mask, if not all

    @property
    def module(self) -> nn.Module:
        return self.signature.module

    @property
    def roles(self) -> tuple[str, ...]:
        return INPUTS[: self.arity]

    def inputs(self, seed: int = 0) -> Inputs:
        """Small enough that even unscaled scores leave every key some weight."""
        generator, (batch, queries, keys) = torch.Generator().manual_seed(seed), self.sizes
        shapes = [(queries, self.widths[0]), *[(keys, self.widths[1])] * 2]
        return Inputs(*(torch.randn(batch, *shape, generator=generator) / 2 for shape in shapes))

    def nudged(self, roles: tuple[str, ...], where: object = ...) -> Inputs:
        """The usual inputs, with other numbers at one index of some of them."""
        inputs, other = self.inputs(), self.inputs(seed=1)
        for role in roles:
            getattr(inputs, role)[where] = getattr(other, role)[where]
        return inputs

    def run(self, inputs: Inputs | None = None, mask: Mask | None = None) -> Tensor:
        """The output, (batch, queries, width). It raises `Crash` or `WrongShape`."""
        given = list(inputs or self.inputs())[: self.arity]
        sizes = Sizes(len(given[0]), given[0].size(1), given[-1].size(1))
        turned = {id(x): x if self.batch_first else x.transpose(0, 1).contiguous() for x in given}
        masks = {one.name: self._spell(one, sizes) for one in (self.blank, mask) if one}
        tables = self.tables.make(max(sizes[1:])) if self.tables else {}
        flag = {"causal": True} if self.causal else {}
        result = self.signature([turned[id(x)] for x in given], masks, tables | flag)
        output = _output(result, turned[id(given[0])].shape)
        return (output if self.batch_first else output.transpose(0, 1)).float().clone()

    @torch.no_grad()
    def __call__(self, inputs: Inputs | None = None, mask: Mask | None = None) -> Tensor:
        return self.run(inputs, mask)

    def _spell(self, mask: Mask, sizes: Sizes) -> Tensor:
        """The mask as the module wants it."""
        visible = mask.visible.expand(sizes)
        if self.signature.meanings[mask.name] == "lengths":
            return visible[:, 0].sum(dim=-1)
        visible = visible[: None if "batch" in mask.layout else 1, None]
        visible = visible[:, :, : None if "queries" in mask.layout else 1]
        visible = visible.repeat(1, self.heads if "heads" in mask.layout else 1, 1, 1)
        lengths = sizes._asdict() | {"heads": self.heads, "1": 1}
        spelled = MASK_CONVENTIONS[self.convention or "keep"](visible)
        spelled = spelled.movedim(0, -1) if mask.layout in BATCH_LAST else spelled
        spelled = spelled.reshape([lengths[axis] for axis in mask.layout])
        return spelled.float() if self.numbers else spelled

    def layouts(self, name: str) -> tuple[Layout, ...]:
        if self.signature.meanings[name] == "lengths":
            return (("batch",),)
        return LAYOUTS if self.batch_first else LAYOUTS + BATCH_LAST

    def watch(self, inputs: Inputs | None = None, mask: Mask | None = None) -> list[Attention]:
        return observe(partial(self, inputs, mask))

    def edited(self, edits: Mapping[Step, Edit]) -> Tensor:
        """The output, when some results on the way are replaced."""
        outputs = []
        observe(lambda: outputs.append(self()), edits=edits)
        return outputs[0]

    def weights(self, inputs: Inputs | None = None, mask: Mask | None = None) -> Tensor | None:
        """(heads of all examples, queries, keys), if every attention that ran has that shape."""
        return stacked(self.watch(inputs, mask), self.sizes)

    def reach(self, roles: tuple[str, ...] = (), mask: Mask | None = None) -> Tensor:
        """Nudge each position in turn, by default of the keys: (batch, queries, positions)."""
        roles, before = roles or self.roles[1:] or self.roles, self(mask=mask)
        places = range(self.sizes.queries if roles == ("query",) else self.sizes.keys)
        nudged = (self.nudged(roles, (slice(None), place)) for place in places)
        return torch.stack([moved(before, self(inputs, mask)) for inputs in nudged], dim=-1)

    def randomize(self) -> None:
        """Give the weights an ordinary size, since zero or tiny ones would hide every effect."""
        generator = torch.Generator().manual_seed(2)
        for matrix in filter(is_matrix, self.module.parameters()):
            matrix.data.normal_(std=self.widths[0] ** -0.5, generator=generator)
        for parameter in self.module.parameters():  # a gate may start almost shut
            if parameter.min() == parameter.max() and 0 <= parameter.max() < 0.1:
                parameter.data.fill_(0.2)


def stacked(found: list[Attention], sizes: Sizes) -> Tensor | None:
    if not found or any(one.weights.shape[-2:] != sizes[1:] for one in found):
        return None
    return torch.cat([one.weights.reshape(-1, *sizes[1:]) for one in found]).float()


def _output(result: object, shape: torch.Size) -> Tensor:
    """The output among what a module returns. Its width is the module's own choice."""
    parts = list(result.values()) if isinstance(result, Mapping) else result
    parts = parts if isinstance(parts, tuple | list) and parts else [result]
    fitting = [x for x in parts if isinstance(x, Tensor) and x.shape[:-1] == shape[:-1]]
    if not fitting:
        raise WrongShape(wrong_shape(parts[0], shape) or Failed("shape"))
    return next((x for x in fitting if x.shape == shape), fitting[0])
