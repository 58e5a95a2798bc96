"""Note the steps of one forward pass, and how autograd's graph joins them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from lessons_lib.checks.model.fitting import Texts
from lessons_lib.checks.model.locating import following
from lessons_lib.checks.model.subject import Subject

Node = Any  # of autograd's graph

_PRODUCTS = ("linear", "addmm", "matmul", "__matmul__", "bmm", "mm", "baddbmm", "einsum")
_ATTENTIONS = ("scaled_dot_product_attention", "multi_head_attention_forward")
_SUMS = ("add", "add_", "__add__", "__iadd__")


@dataclass(frozen=True)
class Product:
    """A matrix product, or one of torch's own attentions."""

    layer: str
    node: Node
    factors: tuple[tuple[Node, int], ...]  # each one's node and width
    width: int


class Trace(TorchFunctionMode):
    def __init__(self, subject: Subject, model: nn.Module, ids: Texts) -> None:
        self.ids, self.products = ids, list[Product]()
        self.joined = torch.cat(ids, dim=1)  # as a decoder-only model reads two texts
        self.lookups: dict[int, Node] = {}  # for each text, where its ids become vectors
        self.sums: list[tuple[str, Tensor, Tensor]] = []  # between a lookup and the next product
        self.outputs: dict[str, Node] = {}  # of the modules
        self.embedding = self.compares_ids = self.routes = False
        with following(model, self._passing) as self.running, self:
            self.end = subject.run(*ids).grad_fn
        self.inputs: dict[Node, list[Node]] = {}
        waiting = [self.end] if self.end else []
        while waiting:
            if (node := waiting.pop()) not in self.inputs:
                self.inputs[node] = [before for before, _ in node.next_functions if before]
                waiting += self.inputs[node]
        self.order = list(TopologicalSorter(self.inputs).static_order())

    def _passing(self, name: str, x: object) -> None:
        if isinstance(x, Tensor):
            self.outputs[name] = x.grad_fn

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        operation, given = getattr(function, "__name__", ""), (*args, *(kwargs or {}).values())
        flat = [x for item in given for x in (item if isinstance(item, list | tuple) else [item])]
        tensors = [x for x in flat if isinstance(x, Tensor) and x.dim()]
        if self.embedding and operation in _SUMS and len(tensors) == 2:
            self.sums.append((self.running[-1], tensors[0].clone(), tensors[1].clone()))
        self.routes |= operation in ("topk", "argmax", "max", "sort", "argsort")
        if operation.strip("_") in ("eq", "ne", "gt", "bool") and len(self.running) > 1:
            self.compares_ids |= any(_same_ids(x, self.ids[0]) for x in tensors)
        result = function(*args, **(kwargs or {}))
        made = result[0] if isinstance(result, tuple) and result else result
        if operation in _PRODUCTS + _ATTENTIONS and made.dim():
            factors = tuple((x.grad_fn, x.size(-1)) for x in tensors)
            self.products.append(Product(self.running[-1], made.grad_fn, factors, made.size(-1)))
            self.embedding &= not made.requires_grad
        elif operation in ("embedding", "__getitem__") and made.is_floating_point():
            for index, text in enumerate(self.ids):
                if any(_same_ids(x, one) for x in tensors for one in (text, self.joined)):
                    self.lookups.setdefault(index, made.grad_fn)
                    self.embedding = True
        return result

    def paths_from(self, start: Node) -> Counter[Node]:
        """How many ways lead from `start` to each node that it feeds."""
        paths = Counter({start: 1})
        for node in self.order:
            if ways := sum(paths[before] for before in self.inputs[node]):
                paths[node] = ways
        return paths

    def bottlenecks(self, start: Node) -> set[Node]:
        """The nodes that lie on every way from `start` to the output."""
        before, after = self.paths_from(start), Counter({self.end: 1})
        for node in reversed(self.order):
            for earlier in self.inputs[node]:
                after[earlier] += after[node]
        total = before[self.end]
        return {node for node in before if total and before[node] * after[node] == total}

    def leaves(self) -> list[Tensor]:
        """The tensors that the output's gradient would reach."""
        return [node.variable for node in self.order if hasattr(node, "variable")]


def _same_ids(x: Tensor, text: Tensor) -> bool:
    if x.is_floating_point() or x.numel() != text.numel():
        return False
    return x.flatten().tolist() in (text.flatten().tolist(), text.T.flatten().tolist())
