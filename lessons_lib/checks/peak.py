"""How much memory a function needs, counted in a way that gives one answer on every machine."""

import weakref
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode


def peak_bytes(function: Callable[..., object], *arguments: object, **keywords: object) -> int:
    """The most bytes that the tensors made by `function` take up at one time.

    Its inputs do not count, nor views of them, nor what torch uses inside a single operation.
    """
    with _Ledger() as ledger:
        function(*arguments, **keywords)
    return ledger.peak


class _Ledger(TorchFunctionMode):
    """Notes the storage behind each new tensor, and forgets it when it is freed."""

    def __init__(self) -> None:
        super().__init__()
        self.sizes: weakref.WeakKeyDictionary[object, int] = weakref.WeakKeyDictionary()
        self.peak = 0

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        given = _storages([*args, *kwargs.values()])
        for storage in _storages(result) - given:
            self.sizes[storage] = storage.nbytes()
        self.peak = max(self.peak, sum(self.sizes.values()))
        return result


def _storages(value: object) -> set[Any]:
    if isinstance(value, list | tuple):
        return {storage for item in value for storage in _storages(item)}
    return {value.untyped_storage()} if isinstance(value, Tensor) else set()
