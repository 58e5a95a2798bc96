"""Read the attention weights of any model, by watching the operations that it runs."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode


@contextmanager
def record_attention(model: nn.Module) -> Iterator[dict[str, Tensor]]:
    """Inside this block, every softmax and every attention that `model` runs leaves its weights.

    Yields a dict from a module's name, such as "decoder.layers.1.cross_attention", to its weights,
    (batch, heads, queries, keys). If a module has several in one pass, #1, #2, ... follow the name.
    """
    with ExitStack() as hooks, _Watcher() as watcher:
        for name, module in model.named_modules():
            hooks.enter_context(module.register_forward_pre_hook(partial(watcher.enter, name)))
            hooks.enter_context(module.register_forward_hook(watcher.leave, always_call=True))
        yield watcher.recorded


class _Watcher(TorchFunctionMode):
    """While it is active, torch hands it every function that is called."""

    def __init__(self) -> None:
        self.recorded: dict[str, Tensor] = {}
        self.running: list[str] = []  # the modules that have been called and have not returned
        self.counts = Counter[str]()

    def enter(self, name: str, *_: object) -> None:
        if not self.running:
            self.counts.clear()
        self.running.append(name)

    def leave(self, *_: object) -> None:
        self.running.pop()

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        is_softmax = function in (torch.softmax, Tensor.softmax, functional.softmax)
        weights = result if is_softmax else fused_weights(function, args, kwargs)
        if weights is not None and self.running:
            name, count = self.running[-1], self.counts[self.running[-1]]
            self.recorded[f"{name}#{count}" if count else name] = weights.detach()
            self.counts[name] += 1
        return result


def fused_weights(function: Callable[..., Any], args: Any, kwargs: Any) -> Tensor | None:
    """The weights inside one of torch's own attention functions, or None for any other function."""
    if function is functional.scaled_dot_product_attention:
        return _mix_identity(*args, **kwargs)
    if function is functional.multi_head_attention_forward:  # nn.MultiheadAttention's
        return function(*args, **kwargs | {"need_weights": True, "average_attn_weights": False})[1]
    return None


def _mix_identity(query: Tensor, key: Tensor, value: Tensor, *rest: Any, **named: Any) -> Tensor:
    """torch's function returns only weights @ value. With the identity as value, that is all."""
    identity = torch.eye(key.size(-2)).to(value).expand(*value.shape[:-1], -1)
    return functional.scaled_dot_product_attention(query, key, identity, *rest, **named)
