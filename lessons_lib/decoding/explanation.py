"""One summary, together with the attention weights with which it was written."""

import re
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from lessons_lib.model import Pointer, evaluating, record_attention, sample_ids

KINDS = {"encoder": ("source",) * 2, "decoder": ("target",) * 2, "cross": ("target", "source")}


@dataclass(frozen=True)
class Explanation:
    source: list[str]  # the article's tokens, then <eos>
    target: list[str]  # the token written at each step; the last is <eos>
    weights: dict[str, Tensor]  # for those KINDS that the model has: (layers, heads, queries, keys)
    pointer: Tensor | None = None  # (target, source), for a model with our pointer
    gate: Tensor | None = None  # (target): the chance of writing rather than copying

    @property
    def written(self) -> list[str]:
        """The token that the decoder reads at each step: the one before the one that it writes."""
        return ["<bos>", *self.target[:-1]]


def explain_pass(
    model: nn.Module, source: Tensor, written: Tensor, tokens: tuple[list[str], list[str]]
) -> Explanation:
    """Record one forward pass on a batch of one. `tokens` are its source and target as text."""
    pointers = {name: m for name, m in model.named_modules() if isinstance(m, Pointer)}
    pointed: list[Tensor] = []
    with ExitStack() as hooks:
        for pointer in pointers.values():
            hooks.enter_context(pointer.register_forward_hook(lambda *io: pointed.extend(io[2])))
        maps = _maps(model, source, written)
    # An axis runs over a text if it follows that text's length, so we try other lengths too.
    s, t = source.size(1), written.size(1)
    s2, t2 = next(
        (2 * n + 1, n) for n in (2, 3, 4, 5) if s != 2 * n + 1 and t != n != (s + t - 1) / 3
    )
    others = _maps(model, *sample_ids(model, s2, t2))

    def texts_along(size: int, other: int) -> dict[str, slice]:
        if size - other == s + t - s2 - t2 and size >= s + t:  # the model joins the two texts
            return {"source": slice(s), "target": slice(-t, None)}
        lengths = {"source": (s, s2), "target": (t, t2)}
        return {text: slice(None) for text in lengths if lengths[text] == (size, other)}

    layers: dict[str, list[Tensor]] = defaultdict(list)
    for name in (name for name in maps if name in others and name not in pointers):
        queries, keys = map(texts_along, maps[name].shape[1:], others[name].shape[1:])
        for kind, (looking, seen) in KINDS.items():
            if looking in queries and seen in keys:
                heads = maps[name][:, queries[looking], keys[seen]]
                odd = layers[kind] and len(layers[kind][0]) != len(heads)
                layers[f"{kind} ({len(heads)})" if odd else kind].append(heads)
    weights = {kind: torch.stack(found) for kind, found in layers.items()}
    if not pointed:
        return Explanation(*tokens, weights)
    return Explanation(*tokens, weights, pointed[0][0].cpu(), pointed[1][0, :, 0].cpu())


def _maps(model: nn.Module, source: Tensor, written: Tensor) -> dict[str, Tensor]:
    """Each layer's (heads, queries, keys), even if it computes them a head or a step at a time."""
    with evaluating(model), record_attention(model) as recorded:
        model(source, written)
    parts = defaultdict(list)
    for name, weights in recorded.items():
        shape = (1, source.size(1)) if weights.numel() == source.size(1) else weights.shape[-2:]
        heads = weights.float().cpu().reshape(-1, *shape)
        parts[re.sub(r"[.#]\d+$", "", name) if len(heads) == 1 else name].append(heads)
    return {
        name: torch.cat(found, dim=1 if found[0].size(1) == 1 else 0)
        for name, found in parts.items()
        if len({heads.shape for heads in found}) == 1
    }
