"""One kind of attention, ready to be drawn: its words, and a map for each layer and head."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lessons_lib.language import translate
from lessons_lib.plots.attention import visible


@dataclass(frozen=True)
class Map:
    name: str  # such as "layer 1, head 2"; empty when a view has only one map
    weights: np.ndarray  # (queries, keys)
    mask: np.ndarray  # (queries, keys)

    @property
    def hundredths(self) -> np.ndarray:
        """The weights to the two digits that the page shows."""
        return np.rint(100 * self.weights).astype(np.uint8)


@dataclass(frozen=True)
class View:
    name: str
    queries: list[str]
    keys: list[str]
    axis_names: tuple[str, str]  # what the queries are, and what the keys are
    layers: list[list[Map]]  # each layer's heads and then, if there are several, their mean
    gate: list[float] | None  # (queries)

    @property
    def maps(self) -> list[Map]:
        return [each for layer in self.layers for each in layer]

    @property
    def opening(self) -> Map:
        """The map to show first: the mean of the last layer's heads."""
        return self.layers[-1][-1]

    @property
    def sharpest(self) -> int:
        """The query to show first: the one whose strongest key most exceeds an even share."""
        share = 1 / np.maximum(self.opening.mask.sum(axis=1), 1)
        return int((self.opening.weights.max(axis=1) - share).argmax())


def make_view(
    name: str,
    weights: np.ndarray,
    words: tuple[Sequence[str], Sequence[str]],
    axis_names: tuple[str, str],
    *,
    mask: np.ndarray | None = None,
    gate: list[float] | None = None,
) -> View:
    """`weights` is (layers, heads, queries, keys), and `mask` broadcasts to that."""
    weights = weights.astype(np.float64)
    allowed = np.broadcast_to(True if mask is None else mask, weights.shape)
    layers = []
    for layer, (heads, masks) in enumerate(zip(weights, allowed, strict=True)):
        prefix = f"layer {layer}, " if len(weights) > 1 else ""
        if len(heads) == 1:
            layers.append([Map(translate(prefix.rstrip(", ")), heads[0], masks[0])])
            continue
        maps = [Map(translate(f"{prefix}head {h}"), heads[h], masks[h]) for h in range(len(heads))]
        mean = Map(translate(f"{prefix}mean"), heads.mean(axis=0), masks.any(axis=0))
        layers.append([*maps, mean])
    queries, keys = ([visible(str(word)) for word in side] for side in words)
    sides = translate(axis_names[0]), translate(axis_names[1])
    return View(name, queries, keys, sides, layers, gate)
