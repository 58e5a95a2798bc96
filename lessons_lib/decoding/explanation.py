"""One summary, together with the attention weights with which it was written."""

import re
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from lessons_lib.model import Pointer, evaluating, record_attention, sample_ids

KINDS = {"encoder": ("source",) * 2, "decoder": ("target",) * 2, "cross": ("target", "source")}
OTHER_LENGTHS = (3, 2), (5, 3), (7, 4), (9, 5)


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
    maps = {name: heads for name, heads in maps.items() if name.split("#")[0] not in pointers}
    layers: dict[str, list[Tensor]] = defaultdict(list)
    for (kind, _), found in _sort(maps, model, source.size(1), written.size(1)).items():
        heads = torch.cat(found)
        odd = layers[kind] and len(layers[kind][0]) != len(heads)  # it cannot join the first layer
        layers[f"{kind} ({len(heads)})" if odd else kind].append(heads)
    weights = {kind: torch.stack(found) for kind, found in layers.items()}
    if not pointed:
        return Explanation(*tokens, weights)
    return Explanation(*tokens, weights, pointed[0][0].cpu(), pointed[1][0, :, 0].cpu())


def _maps(model: nn.Module, source: Tensor, written: Tensor) -> dict[str, Tensor]:
    """Each map as (heads, queries, keys). Rows that are computed a step at a time make one map."""
    with evaluating(model), record_attention(model) as recorded:
        model(source, written)
    rows = defaultdict(list)
    for name, weights in recorded.items():
        if weights.numel() == source.size(1):
            rows[name.split("#")[0] + "#rows"].append(weights.reshape(1, 1, -1))
        elif weights.dim() > 1:
            rows[name].append(weights.reshape(-1, *weights.shape[-2:]))
    return {name: torch.cat(found, dim=1).float().cpu() for name, found in rows.items()}


def _sort(
    maps: dict[str, Tensor], model: nn.Module, s: int, t: int
) -> dict[tuple[str, str], list[Tensor]]:
    """By kind and layer. An axis runs over a text if it follows its length, so we try others."""
    s2, t2 = next((a, b) for a, b in OTHER_LENGTHS if a != s and b != t and a + b != s + t)
    others = _maps(model, *sample_ids(model, s2, t2))

    def texts_along(size: int, other: int) -> dict[str, slice]:
        if size - other == s + t - s2 - t2 and size >= s + t:  # the model joins the two texts
            return {"source": slice(s), "target": slice(-t, None)}
        lengths = {"source": (s, s2), "target": (t, t2)}
        return {text: slice(None) for text in lengths if lengths[text] == (size, other)}

    found = defaultdict(list)
    for name, heads in ((name, maps[name]) for name in maps if name in others):
        queries, keys = map(texts_along, heads.shape[1:], others[name].shape[1:])
        layer = re.sub(r"[.#]\d+$", "", name) if len(heads) == 1 else name  # a module for each head
        for kind, (looking, seen) in KINDS.items():
            if looking in queries and seen in keys:
                found[kind, layer].append(heads[:, queries[looking], keys[seen]])
    return found
