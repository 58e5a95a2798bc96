"""The two ways to open the viewer: from a model, or from any weights."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from lessons_lib.decoding import Summarizer
from lessons_lib.errors import InputError
from lessons_lib.language import translate
from lessons_lib.plots.viewer.page import Viewer
from lessons_lib.plots.viewer.view import make_view

MAX_TOKENS = 512
MAX_HEADS = 256  # in all layers together
MAX_WEIGHTS = 4_000_000
_ROUNDING = 1e-4


def show_attention(summarizer: Summarizer, article: str, summary: str | None = None) -> Viewer:
    """Every layer and head of the model, as it writes its own summary or the one given."""
    if not article.strip():
        raise InputError("The article is empty. Pass the text that the model should read.")
    seen = summarizer.explain(article, summary)
    weights = {kind: _array(tensor) for kind, tensor in seen.weights.items()}
    if not weights:
        raise InputError(
            "No attention was seen: the model runs no softmax over the article or the summary. "
            "If it computes weights in another way, pass them to show_weights."
        )
    if not all(np.isfinite(each).all() for each in weights.values()):
        raise InputError("The model's attention holds NaN. Train again at a lower learning rate.")
    gate = None if seen.gate is None else seen.gate.tolist()
    across = (seen.target, seen.source), ("Summary: the word being written", "Article")
    views = []
    if seen.pointer is not None:  # it comes first, since it chooses the words that are copied
        views.append(
            make_view(translate("Pointer"), _array(seen.pointer)[None, None], *across, gate=gate)
        )
    for name in ("Cross-attention", "Encoder", "Decoder"):
        # Layers with another number of heads than the first have a kind such as "cross (8)".
        for kind in (kind for kind in weights if kind[:5] == name[:5].lower()):
            tab, found = " ".join([translate(name), *kind.split()[1:]]), weights[kind]
            if name == "Cross-attention":
                views.append(make_view(tab, found, *across, gate=gate))
                continue
            words, side = (
                (seen.source, "Article") if name == "Encoder" else (seen.written, "Decoder's input")
            )
            sides = f"{side}, as queries", f"{side}, as keys"
            used = found.max(axis=(0, 1)) > 0  # masked, if no head gives it any weight
            views.append(make_view(tab, found, (words, words), sides, mask=used))
    written = summarizer.vocabulary.tokenizer.join(seen.target[:-1])
    title = translate(f"Attention while writing “{written}”")
    if summarizer.is_too_long(article):
        read = len(seen.source) - 1
        note = translate(f"The model reads only the article's first {read} tokens.")
        return Viewer(title, views, note)
    return Viewer(title, views)


def show_weights(
    weights: Tensor | ArrayLike,
    *,
    queries: Sequence[str],
    keys: Sequence[str],
    mask: Tensor | ArrayLike | None = None,
    title: str = "Attention weights",
) -> Viewer:
    """Any model's weights: (queries, keys), (heads, queries, keys) or (layers, heads, ...).

    `mask` is boolean, True means may attend, and it broadcasts to the weights.
    """
    values = _array(weights)
    _check_shape(values.shape, len(queries), len(keys))
    _check_values(values)
    values = np.array(values.clip(0, 1), ndmin=4)
    allowed = None if mask is None else _checked_mask(_array(mask), values)
    view = make_view(
        translate("Weights"), values, (queries, keys), ("Queries", "Keys"), mask=allowed
    )
    return Viewer(translate(title), [view])


def _array(values: Tensor | ArrayLike) -> np.ndarray:
    if isinstance(values, Tensor):
        values = values.detach().cpu()
        return (values.double() if values.is_floating_point() else values).numpy()
    try:
        return np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"Pass one tensor or array; torch.stack joins several. {error}") from None


def _check_shape(shape: tuple[int, ...], n_queries: int, n_keys: int) -> None:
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
    if (
        max(shape[-2:]) > MAX_TOKENS
        or np.prod(shape[:-2]) > MAX_HEADS
        or np.prod(shape) > MAX_WEIGHTS
    ):
        raise InputError(
            f"The weights have shape {shape}. The viewer takes up to {MAX_TOKENS} tokens, "
            f"{MAX_HEADS} heads and {MAX_WEIGHTS:,} weights. Pass one layer, or a shorter text."
        )


def _check_values(values: np.ndarray) -> None:
    if values.dtype.kind not in "biuf":
        raise InputError(f"The weights hold {values.dtype} values. Pass real numbers.")
    if not np.isfinite(values).all():
        raise InputError("The weights hold NaN or inf. Look for a row with every key hidden.")
    if values.min() < -_ROUNDING or values.max() > 1 + _ROUNDING:
        raise InputError(
            f"The weights run from {values.min():.3g} to {values.max():.3g}, not from 0 to 1. "
            "If they are scores, take their softmax. If dropout is on, call eval()."
        )


def _checked_mask(mask: np.ndarray, values: np.ndarray) -> np.ndarray:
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
