"""The two ways to open the viewer: from a model, or from any weights."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from lessons_lib.decoding import Summarizer
from lessons_lib.errors import InputError
from lessons_lib.language import translate
from lessons_lib.plots.viewer.page import Viewer
from lessons_lib.plots.viewer.view import make_view
from lessons_lib.plots.viewer.weights import (
    MAX_WEIGHTS,
    as_array,
    checked_mask,
    has_batch_axis,
    read_weights,
)


def show_attention(summarizer: Summarizer, article: str, summary: str | None = None) -> Viewer:
    """Every layer and head of the model, as it writes its own summary or the one given."""
    if not article.strip():
        raise InputError("The article is empty. Pass the text that the model should read.")
    seen = summarizer.explain(article, summary)
    weights = {kind: as_array(tensor) for kind, tensor in seen.weights.items()}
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
            make_view(translate("Pointer"), as_array(seen.pointer)[None, None], *across, gate=gate)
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
            views.append(make_view(tab, found, (words, words), sides, mask=_used(found)))
    written = summarizer.vocabulary.tokenizer.join(seen.target[:-1])
    title = translate(f"Attention while writing “{written}”")
    if summarizer.is_too_long(article):
        read = len(seen.source) - 1
        note = translate(f"The model reads only the article's first {read} tokens.")
        return Viewer(title, views, note)
    return Viewer(title, views)


def show_weights(
    weights: Tensor | ArrayLike | Sequence[Tensor] | Mapping[str, Any],
    *,
    queries: Sequence[str],
    keys: Sequence[str] | None = None,
    mask: Tensor | ArrayLike | None = None,
    example: int | None = None,
    title: str = "Attention weights",
) -> Viewer:
    """Any model's weights: (queries, keys), (heads, queries, keys) or (layers, heads, ...).

    A `transformers` output may be passed whole, or any of its `attentions`; `example` picks one of
    a batch. With cross-attention, `queries` are the decoder's tokens and `keys` the encoder's.
    Without `keys`, they are the queries. `mask` is boolean, True means may attend, and it
    broadcasts to the weights.
    """
    keys = queries if keys is None else keys
    tabs = _tabs(weights, queries, keys)
    if mask is not None and len(tabs) > 1:
        raise InputError(
            "One mask cannot fit several kinds of attention. Pass one kind, or no mask."
        )
    views, room = [], MAX_WEIGHTS
    for name, (given, *words) in tabs.items():
        values = read_weights(given, len(words[0]), len(words[1]), example, room)
        room -= values.size
        allowed = None if mask is None else checked_mask(as_array(mask), values)
        if mask is None and has_batch_axis(given) and list(words[0]) == list(words[1]):
            allowed = _used(values)
        sides = "Queries", "Keys"
        views.append(make_view(translate(name), values, (words[0], words[1]), sides, mask=allowed))
    return Viewer(translate(title), views)


def _tabs(
    weights: Any, queries: Sequence[str], keys: Sequence[str]
) -> dict[str, tuple[Any, Sequence[str], Sequence[str]]]:
    """Each kind of attention that was given, with its queries and keys."""
    if not isinstance(weights, Mapping):  # which a `transformers` output is
        return {"Weights": (weights, queries, keys)}
    if not weights.get("cross_attentions"):
        return {"Weights": (weights.get("attentions"), queries, keys)}
    tabs = {
        "Cross-attention": (weights["cross_attentions"], queries, keys),
        "Encoder": (weights.get("encoder_attentions"), keys, keys),
        "Decoder": (weights.get("decoder_attentions", weights.get("attentions")), queries, queries),
    }
    return {name: tab for name, tab in tabs.items() if tab[0]}


def _used(weights: np.ndarray) -> np.ndarray:
    """A model's self-attention comes with no mask. A cell is masked if no head gives it weight."""
    return weights.max(axis=(0, 1)) > 0
