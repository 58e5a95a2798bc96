"""Watch the operations that code really runs, and pick out each attention among them.

An attention is two products. One multiplies two projections into scores, and the other multiplies
whatever became of those scores by values. So a softmax may be written in any way, and one over a
vocabulary or a gate is not mistaken for attention. `scale.judge_scale` and `rotary.judge_rotary`
build on this. Each runs the code again, with projections of its own choice.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from lessons_lib.checks.attention.products import factors
from lessons_lib.model.recording import fused_weights

Run = Callable[[], object]  # runs the code once, in the same way each time
Step = tuple[str, str, int]  # the module, the kind of operation, and how many came before it there
Edit = Callable[[Tensor], Tensor]  # gives the tensor that takes the place of a result

_PROJECTIONS = {"linear": -1, "addmm": -1, "conv1d": 1, "conv2d": 1}  # and their axis of features
_EXPONENTIALS = ("softmax", "special_softmax", "exp", "exp_")
_SUMS = ("add", "add_", "__iadd__")


@dataclass(frozen=True)
class Attention:
    """One attention that ran. The leading axes hold examples and heads, as the code has them."""

    name: str  # of the module that it ran in
    weights: Tensor  # (..., queries, keys), just as they meet the values
    d_k: int
    # As they enter their products, so after any rotation. nn.MultiheadAttention shows none.
    query: Tensor | None = None  # (..., queries, d_k)
    key: Tensor | None = None  # (..., keys, d_k)
    value: Tensor | None = None  # (..., keys, d_v)
    scale: float | None = None  # what torch's own function was told to multiply the scores by
    softmaxes: int = 1  # between the scores and the weights
    projections: frozenset[Step] = frozenset()  # that made the query, the key and the value
    products: tuple[Step, ...] = ()  # that made the scores, outside torch's own functions
    mixing: Step | None = None  # whose result is the weighted values


@torch.no_grad()
def observe(
    run: Run, model: nn.Module | None = None, edits: Mapping[Step, Edit] | None = None
) -> list[Attention]:
    """Call `run()`, and list each attention that ran. `model` only supplies the modules' names.

    `edits` replaces the results of some steps. A projection is handed over with its features last.
    """
    tracer = _Tracer(edits or {})
    with ExitStack() as hooks:
        for name, module in model.named_modules() if model is not None else ():
            hooks.enter_context(module.register_forward_pre_hook(tracer.entering(name)))
            hooks.enter_context(module.register_forward_hook(tracer.leave, always_call=True))
        with tracer:
            run()
    return tracer.found


def projecting(attentions: Sequence[Attention], edit: Edit) -> dict[Step, Edit]:
    """The edits that put `edit` in the place of every query, key and value projection."""
    return {step: edit for attention in attentions for step in attention.projections}


@dataclass(frozen=True)
class _Origin:
    """Where a tensor comes from."""

    weight: bool = False  # from parameters alone
    projections: frozenset[Step] = frozenset()  # the latest on its way
    products: frozenset[Step] = frozenset()  # scores that have not met their values yet
    softmaxes: int = 0


@dataclass(eq=False)
class _Tracer(TorchFunctionMode):
    edits: Mapping[Step, Edit]
    found: list[Attention] = field(default_factory=list)
    running: list[str] = field(default_factory=lambda: [""])
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    # By id. Each tensor is kept alive, so that no other can take its id.
    origins: dict[int, tuple[Tensor, _Origin]] = field(default_factory=dict)
    scored: dict[Step, tuple[Tensor, Tensor, frozenset[Step]]] = field(default_factory=dict)

    def entering(self, name: str) -> Callable[..., None]:
        return lambda *_: self.running.append(name)

    def leave(self, *_: object) -> None:
        self.running.pop()

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, operation = kwargs or {}, getattr(function, "__name__", "")
        result = function(*args, **kwargs)
        changed = args[0] if operation == "__setitem__" else result
        if not any(True for _ in _tensors(changed)):
            return result
        given = [self.origin(x) for x in _tensors((args, tuple(kwargs.values())))]
        if (weights := fused_weights(function, args, kwargs)) is not None:
            self.note_fused(operation, weights, args, kwargs)
            if self.found[-1].query is not None:
                self.mix(result)
            origin = _Origin()
        elif operation == "baddbmm":  # a product, then a scale and a bias
            named = dict(zip(("input", "batch1", "batch2"), args, strict=False)) | kwargs
            dots = self.__torch_function__(torch.bmm, types, (named["batch1"], named["batch2"]))
            bias = kwargs.get("beta", 1) * named["input"] if kwargs.get("beta", 1) else 0
            changed = result = kwargs.get("alpha", 1) * dots + bias
            origin = self.origin(dots)
        elif outcome := self.multiply(operation, args, given, result):
            result, origin = outcome
            changed = result
        else:
            origin = _inherit(operation, given)
        for x in _tensors(changed):
            self.origins[id(x)] = x, origin
            if args and x is args[0] and x._base is not None and origin.projections:
                self.origins[id(x._base)] = x._base, origin  # written through a view
        return result

    def origin(self, x: Tensor) -> _Origin:
        if isinstance(x, nn.Parameter):
            return _Origin(weight=True)
        return self.origins.get(id(x), (x, _Origin()))[1]

    def step(self, kind: str) -> Step:
        place = self.running[-1], kind
        self.counts[place] += 1
        return (*place, self.counts[place] - 1)

    def multiply(
        self, operation: str, args: Any, given: list[_Origin], result: Any
    ) -> tuple[Tensor, _Origin] | None:
        """The result and its origin, if this is a projection or one of attention's products."""
        pair = factors(operation, args) if len(given) == 2 else None
        if operation in _PROJECTIONS or (pair and given[0].weight != given[1].weight):
            step, axis = self.step("projection"), _PROJECTIONS.get(operation, -1)
            if step in self.edits:
                turned = result.movedim(axis, -1)
                turned.copy_(self.edits[step](turned))
            return result, _Origin(projections=frozenset([step]))
        if not pair:
            return None
        if bool(given[0].products) != bool(given[1].products):
            first = 0 if given[0].products else 1
            count = len(self.found)
            self.note_mixing(pair[first], pair[1 - first].mT, given[first], given[1 - first])
            if len(self.found) > count:
                self.mix(result)
            return result, _Origin()
        if given[0].projections and given[1].projections and not given[0].products:
            step = self.step("product")
            self.scored[step] = (*pair, given[0].projections | given[1].projections)
            if step in self.edits and operation == "mul":  # its sum is still to come
                result.copy_(self.edits[step](result[..., 0])[..., None] / result.size(-1))
            elif step in self.edits:
                result.copy_(self.edits[step](result))
            return result, _Origin(products=frozenset([step]))
        return None

    def mix(self, result: Tensor) -> None:
        """Note that `result` is what the latest attention gave."""
        step = self.step("mixing")
        self.found[-1] = replace(self.found[-1], mixing=step)
        if step in self.edits:
            result.copy_(self.edits[step](result))

    def note_mixing(self, weights: Tensor, value: Tensor, scores: _Origin, values: _Origin) -> None:
        products = tuple(step for step in self.scored if step in scores.products)
        if not products or any(earlier.products == products for earlier in self.found):
            return  # the same weights may go on to mix relative positions
        query, key, _ = self.scored[products[0]]
        projections = values.projections.union(*(self.scored[step][2] for step in products))
        seen = Attention(products[0][0], weights.clone(), query.size(-1), query, key, value)
        self.found.append(
            replace(seen, softmaxes=scores.softmaxes, projections=projections, products=products)
        )

    def note_fused(self, operation: str, weights: Tensor, args: Any, kwargs: Any) -> None:
        named = dict(zip(("query", "key", "value"), args, strict=False)) | kwargs
        query, key, value = named["query"], named["key"], named["value"]
        if operation == "multi_head_attention_forward":
            d_k = query.size(-1) // weights.size(-3)
            self.found.append(Attention(self.running[-1], weights, d_k, scale=d_k**-0.5))
            return
        projections = frozenset[Step]().union(
            *(self.origin(x).projections for x in (query, key, value))
        )
        if named.get("enable_gqa"):
            key, value = (
                x.repeat_interleave(query.size(-3) // x.size(-3), -3) for x in (key, value)
            )
        d_k, scale = query.size(-1), named.get("scale")
        seen = Attention(self.running[-1], weights, d_k, query, key, value, projections=projections)
        self.found.append(replace(seen, scale=d_k**-0.5 if scale is None else float(scale)))


def _inherit(operation: str, given: list[_Origin]) -> _Origin:
    """The origin of an ordinary operation's result."""
    if not given or operation.startswith("new_") or operation.endswith("_like"):
        return _Origin()
    if operation == "to" or operation.endswith("_as"):  # the second only lends its type or shape
        return given[0]
    sources = [one.projections for one in given if one.projections]
    products = frozenset[Step]().union(*(one.products for one in given))
    return _Origin(
        all(one.weight for one in given),
        # What is added to a projection, such as an adapter's result, counts as its bias.
        frozenset[Step]().union(*sources[: 1 if operation in _SUMS else None]),
        products,
        max(one.softmaxes for one in given) + (bool(products) and operation in _EXPONENTIALS),
    )


def _tensors(item: object) -> Iterator[Tensor]:
    if isinstance(item, Tensor):
        yield item
    elif isinstance(item, list | tuple):
        for part in item:
            yield from _tensors(part)
