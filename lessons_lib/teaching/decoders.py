"""Change a decoder-only model for the length of an experiment, and read all of its attention."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor

from lessons_lib.errors import InputError
from lessons_lib.model import GPT, evaluating, grouped_attention, record_attention
from lessons_lib.teaching.interventions import _without_head


@contextmanager
def swapped(model: GPT, **functions: Callable[..., Tensor]) -> Iterator[None]:
    """Inside this block, every layer's attention has another `rotate`, or another `attend`."""
    with ExitStack() as undo:
        for layer in model.layers:
            for name, function in functions.items():
                attention = layer.self_attention
                undo.callback(setattr, attention, name, getattr(attention, name))
                setattr(attention, name, function)
        yield


@contextmanager
def switched_off(model: GPT, heads: Iterable[tuple[int, int]]) -> Iterator[None]:
    """Inside this block, each head, given as (layer, head), hands on zeros."""
    with ExitStack() as hooks:
        for layer, head in heads:
            if not 0 <= head < model.config.n_heads:
                raise InputError(f"There is no head {head}: a layer has {model.config.n_heads}.")
            last = model.get_submodule(f"layers.{layer}.self_attention.to_output")
            hook = partial(_without_head, head, model.config.d_k)
            hooks.enter_context(last.register_forward_pre_hook(hook))
        yield


def attention_maps(model: GPT, ids: Tensor) -> Tensor:
    """Every head's weights, as (layers, heads, queries, keys), averaged over the rows of `ids`.

    A student's attention may hold its weights in any shape, so the library's runs in its place.
    """
    with (
        evaluating(model),
        swapped(model, attend=grouped_attention),
        record_attention(model) as recorded,
    ):
        model(ids)
    return torch.stack(list(recorded.values())).mean(dim=1)
