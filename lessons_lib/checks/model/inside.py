"""Judge each attention that really runs in a model. Every fault names its layer."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from lessons_lib.checks.attention.observed import Attention, observe
from lessons_lib.checks.attention.rotary import judge_rotary
from lessons_lib.checks.attention.scale import judge_scale
from lessons_lib.checks.findings import Failed, Findings, Note, Passed, Picture
from lessons_lib.checks.model.fitting import Texts
from lessons_lib.checks.model.subject import Subject
from lessons_lib.model import causal_mask


def attentions(subject: Subject, model: nn.Module, ids: Texts) -> list[Attention]:
    """Those of a Transformer. A pointer, or a recurrent model's attention, has other rules."""
    found = observe(lambda: subject.run(*ids), model)
    if any(isinstance(part, nn.RNNBase | nn.RNNCellBase) for part in model.modules()):
        return []
    pointer = (len(ids[0]), ids[-1].size(1), ids[0].size(1))  # with no axis of heads
    if len(ids) == 2 and any(one.weights.shape[-2:] == pointer[1:] for one in found[:-1]):
        has_heads = found[0].weights.numel() > len(ids[0]) * ids[0].size(1) ** 2
        return found[:-1] if has_heads and found[-1].weights.shape == pointer else found
    return found


def probe_weights(subject: Subject, found: list[Attention], ids: Texts) -> Findings:
    """What each attention sees. Another layer can make up for it, and so hide it."""
    lengths = [text.size(1) for text in ids]
    faults = [_softmax_fault(one, lengths) or _sight_fault(one, subject, lengths) for one in found]
    known = all(size in lengths for one in found for size in one.weights.shape[-2:])
    yield from filter(None, faults)
    if known and not any(faults):
        yield Passed("weights")


def _is_one(sums: Tensor) -> bool:
    return bool(((sums - 1).abs() < 1e-3).all())


def _softmax_fault(attention: Attention, lengths: list[int]) -> Failed | None:
    weights, layer = attention.weights.float(), attention.name
    if weights.size(-1) not in lengths and weights.dim() == 4 and weights.size(1) in lengths:
        return Failed("heads-not-tokens.layer", shape=tuple(weights.shape), layer=layer)
    if not attention.softmaxes and weights.min() < 0:
        return Failed("no-softmax.layer", layer=layer)
    if _is_one(weights.sum(dim=-1)):
        return None
    sums = weights.sum(dim=-1).flatten()[: weights.size(-2)]
    for axis in range(weights.dim() - 1):
        if _is_one(weights.sum(dim=axis)):
            return Failed("softmax-axis.layer", axis=axis, shape=tuple(weights.shape), layer=layer)
    # A sink takes weight from every row. A late mask takes none from the row that sees all.
    if _is_one(weights[..., -1, :].sum(dim=-1)) and not weights.triu(1).any() and sums.min() > 0:
        return Failed("mask-after-softmax.layer", sums=sums, layer=layer)
    return None


def _sight_fault(attention: Attention, subject: Subject, lengths: list[int]) -> Failed | None:
    queries, keys = attention.weights.shape[-2:]
    seen, layer = (attention.weights != 0).reshape(-1, queries, keys).any(dim=0), attention.name
    if queries not in lengths or keys not in lengths:
        return None
    if not (subject.causal and queries == keys == lengths[-1]):
        if seen.triu(1).any() and seen.tril(-1).any():
            return None
        key = "one-way" if queries == keys else "one-way.cross"
        return Failed(key, Picture.of(seen, torch.ones_like(seen), "keys"), layer=layer)
    picture = Picture.of(seen, causal_mask(keys), "keys")
    if seen.triu(1).any():
        output, later = seen.triu(1).nonzero()[0].tolist()
        return Failed("future-leak", picture, output=output, later=later, layer=layer)
    if not seen.tril(-1).any():
        return Failed("past-ignored.layer", picture, layer=layer)
    return None if seen.diagonal().any() else Failed("off-by-one", picture, layer=layer)


def explain_leak(subject: Subject, model: nn.Module, runs: tuple[Texts, Texts], layer: str) -> str:
    """If the future gets past a right mask in `layer`, the key of the reshape that lets it."""
    changed = (runs[0][-1] != runs[1][-1]).any(dim=0)
    later = int(changed.nonzero()[0])
    for a, b in zip(*(attentions(subject, model, ids) for ids in runs), strict=False):
        near = layer in (a.name, a.name.rpartition(".")[0])
        if not near or a.weights.shape[-2:] != (len(changed),) * 2 or a.value is None:
            continue
        if a.weights.triu(1).any() or not _is_one(a.weights.sum(dim=-1)):
            return ""
        pairs = zip((a.query, a.key, a.value), (b.query, b.key, b.value), strict=True)
        if any(x is not None and y is not None and (x - y)[..., :later, :].any() for x, y in pairs):
            return "split-by-reshape.layer" if layer and layer == a.name else ""
        return "merge-by-reshape.layer" if layer and layer == a.name else ""
    return ""


def attends_evenly(subject: Subject, model: nn.Module, ids: Texts) -> bool:
    """Whether in the last text's self-attention, all keys that a query sees weigh the same."""
    length, joined = ids[-1].size(1), sum(text.size(1) for text in ids)
    found, own = attentions(subject, model, ids), ((length, length), (joined, joined))
    last = [one.weights[..., -1, :] for one in found if one.weights.shape[-2:] in own]
    if len(ids) == 2 and ids[0].size(1) == length:
        return False  # its attentions cannot be told from the source's
    return bool(last) and all(((w.amax(-1, keepdim=True) - w)[w > 0] < 1e-6).all() for w in last)


def probe_scores(
    subject: Subject,
    model: nn.Module,
    found: list[Attention],
    ids: Texts,
    divisors: tuple[float, ...],
) -> Findings:
    """The scale and the rotary positions. `divisors` are those that the model declares."""

    def run() -> object:
        return subject.run(*ids)

    scales = list(judge_scale(run, model))[: len(found)]
    unscaled = not any(isinstance(one, Passed) for one in scales)
    if unscaled and (_like_t5(model, found) or any(x.key == "scale-in-weights" for x in scales)):
        divisors += (1.0,)
    for finding in scales:
        divisor: Any = finding.values.get("divisor", math.nan)
        meant = any(math.isclose(divisor, own, rel_tol=0.03) for own in divisors)
        yield Note("own-scale") if meant else finding
    for finding in judge_rotary(run, model):
        uneven = finding.key == "rotary-uneven"  # that suits an image, but these are texts
        yield Failed("rope-layout.uneven", layer=finding.values["layer"]) if uneven else finding


def _like_t5(model: nn.Module, found: list[Attention]) -> bool:
    """T5 divides by nothing. It is known by its table of biases, with a column for each head."""
    heads = {one.weights.size(-3) for one in found if one.weights.dim() == 4}
    return any(isinstance(m, nn.Embedding) and m.embedding_dim in heads for m in model.modules())
