"""Weights in the forms that models give them, as one checked (layers, heads, queries, keys)."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from lessons_lib.errors import InputError

MAX_TOKENS = 512
MAX_HEADS = 1024  # in all layers together
MAX_WEIGHTS = 4_500_000  # 30 layers of 9 heads over 129 tokens
_ROUNDING = 1e-4
_NO_WEIGHTS = (
    "There are no attention weights. In transformers, load the model with "
    'attn_implementation="eager", and call it with output_attentions=True.'
)


def as_array(values: Tensor | ArrayLike) -> np.ndarray:
    if isinstance(values, Tensor):
        values = values.detach().cpu()
        return (values.double() if values.is_floating_point() else values).numpy()
    try:
        return np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            "Pass one tensor or array, or a tuple with one for each layer. From generate(), call "
            f"the model once more on the finished text, and pass that output. {error}"
        ) from None


def _is_layers(weights: Any) -> bool:
    """Whether this is a tensor for each layer, as a `transformers` model gives them."""
    return isinstance(weights, tuple | list) and all(
        each is None or isinstance(each, Tensor | np.ndarray) for each in weights
    )


def has_batch_axis(weights: Any) -> bool:
    return _is_layers(weights) and weights[0].ndim == 4


def read_weights(
    weights: Any, n_queries: int, n_keys: int, example: int | None, room: int
) -> np.ndarray:
    """More than `room` weights are refused at once, before anything is copied."""
    if weights is None or (_is_layers(weights) and not any(each is not None for each in weights)):
        raise InputError(_NO_WEIGHTS)
    if not _is_layers(weights):
        weights = weights if isinstance(weights, Tensor) else as_array(weights)
        if weights.ndim == 4 and example is not None:  # so it is one layer of a batch
            weights = [weights]
        elif weights.ndim < 5:
            _check_shape(tuple(weights.shape), n_queries, n_keys, room)
            return _checked_values(as_array(weights))
    shapes = {None if layer is None else tuple(layer.shape) for layer in weights}
    if len(shapes) != 1:
        raise InputError(f"The layers have shapes {shapes}. Pass layers that have one shape.")
    layers = [_one_example(layer, example) if layer.ndim == 4 else layer for layer in weights]
    _check_shape((len(layers), *layers[0].shape), n_queries, n_keys, room)
    return _checked_values(np.stack([as_array(layer) for layer in layers]))


def _one_example(layer: Any, example: int | None) -> Any:
    if example is None and len(layer) == 1:
        return layer[0]
    if example not in range(len(layer)):
        raise InputError(
            f"The weights hold a batch of {len(layer)}, and the viewer shows one example. "
            f"Choose it with example=, from 0 to {len(layer) - 1}."
        )
    return layer[example]


def _check_shape(shape: tuple[int, ...], n_queries: int, n_keys: int, room: int) -> None:
    if not 2 <= len(shape) <= 4 or 0 in shape:
        raise InputError(
            f"The weights have shape {shape}. Pass (queries, keys), (heads, queries, keys) or "
            "(layers, heads, queries, keys), for one example and with no empty axis."
        )
    if shape[-2:] != (n_queries, n_keys):
        raise InputError(
            f"The weights have shape {shape}, but there are {n_queries} queries and {n_keys} keys. "
            "Give one query for each row and one key for each column, special tokens included."
        )
    if max(shape[-2:]) > MAX_TOKENS or math.prod(shape[:-2]) > MAX_HEADS or math.prod(shape) > room:
        raise InputError(
            f"The weights have shape {shape}. The viewer takes up to {MAX_TOKENS} tokens, "
            f"{MAX_HEADS} heads and {MAX_WEIGHTS:,} weights in all. "
            "Pass fewer layers, as in attentions[:8], or a shorter text."
        )


def _checked_values(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "biuf":
        raise InputError(f"The weights hold {values.dtype} values. Pass real numbers.")
    if not np.isfinite(values).all():
        raise InputError("The weights hold NaN or inf. Look for a row with every key hidden.")
    if values.min() < -_ROUNDING or values.max() > 1 + _ROUNDING:
        raise InputError(
            f"The weights run from {values.min():.3g} to {values.max():.3g}, not from 0 to 1. "
            "If they are scores, take their softmax. If dropout is on, call eval()."
        )
    return np.array(values.clip(0, 1), ndmin=4)


def checked_mask(mask: np.ndarray, values: np.ndarray) -> np.ndarray:
    if mask.dtype != bool:
        raise InputError(f"The mask holds {mask.dtype}. Pass booleans: True means may attend.")
    try:
        mask = np.broadcast_to(mask, values.shape)
    except ValueError:
        raise InputError(
            f"The mask has shape {mask.shape}, which does not broadcast to the weights' "
            f"(layers, heads, queries, keys) = {values.shape}."
        ) from None
    # Hatching such a cell would hide the very bug that a student is looking for.
    if (leak := values[~mask].max(initial=0)) > _ROUNDING:
        raise InputError(
            f"A masked cell has weight {leak:.3g}. True must mean may attend: pass ~mask if yours "
            "is the other way round, or no mask to see the weights as they are."
        )
    return mask
