"""Look at the weights themselves: their sums, their heads, and what a built-in mask leaves."""

from dataclasses import replace

import torch
from torch import Tensor

from lessons_lib.checks.attention.observed import observe, projecting
from lessons_lib.checks.attention.scale import scoring, slopes
from lessons_lib.checks.attention.subject import Inputs, Subject, same, stacked
from lessons_lib.checks.findings import Failed, Findings, Note, Passed, Picture
from lessons_lib.checks.running import close


def _even_sums(weights: Tensor) -> bool:
    """Whether all rows that are not empty share out the same weight, of 1 or less."""
    sums = weights.nan_to_num(0, 0, 0).sum(dim=-1)
    sums = sums[sums != 0]
    return not len(sums) or bool(sums.max() < 1.01 and sums.max() - sums.min() < 0.01 * sums.max())


def wrong_axis(subject: Subject) -> Failed | None:
    """A softmax along an axis of n entries leaves a mean weight of exactly 1 / n."""
    for one in subject.watch():
        if not one.softmaxes or _even_sums(one.weights):
            continue
        count = float(1 / one.weights.double().nanmean())
        if 0.5 < count < 1e6 and abs(count - round(count)) < 1e-5 * count:
            row = one.weights.flatten(0, -2)[-1]
            axes = {
                subject.sizes.batch: ".batch",
                subject.sizes.queries: "",
                subject.heads: ".heads",
            }
            axes[subject.sizes.queries] = ""
            return Failed(
                "softmax-axis" + axes.get(round(count), ".weights"), row=row, total=row.sum()
            )
    return None


def not_an_average(subject: Subject) -> Failed | None:
    found = subject.watch()
    if any(one.softmaxes > 1 for one in found):
        return Failed("softmax-twice")
    if fault := wrong_axis(subject):
        return fault
    scores = scoring(found, 2)
    if scores and same(subject.edited(scoring(found, 0)), subject.edited(scores)):
        return Failed("unexplained.uniform") if subject().isfinite().all() else None
    weights = stacked(found, subject.sizes)
    if weights is None or _even_sums(weights):
        return None
    level = projecting(found, torch.ones_like)
    if same(subject.edited(level | scoring(found, 0)), subject.edited(level | scores)):
        return None  # equal values come back unchanged, so the sum is divided out later
    sums = weights.sum(dim=-1)
    if weights.min() >= 0 and sums.max() < 1.001 and found[0].softmaxes:
        row = weights.flatten(0, 1)[sums.argmin()]
        whole = (weights > 0).all(dim=-1)
        if not whole.all() and close(sums[whole], torch.ones_like(sums[whole])):
            return Failed("mask-after-softmax.built-in", row=row, total=row.sum())
        if all(slopes(subject, None, found)):
            return None  # a softmax with one more entry, a sink, which takes the rest
    if weights.min() < -1000 and found[0].softmaxes:
        return Failed("mask-after-softmax.built-in", row=weights[0, 0], total=sums[0, 0])
    return Failed("no-softmax", row=weights[0, -1], total=sums[0, -1])


def wrong_heads(subject: Subject, asked: int | None) -> Failed | None:
    found = replace(subject, sizes=subject.sizes._replace(batch=1)).watch()
    weights = stacked(found, subject.sizes)
    if weights is None:
        return None
    first = found[0]
    narrow = first.value is not None and first.value.shape[:-2].numel() > 1
    several = len(weights) > 1 or narrow or (asked and first.d_k >= subject.widths[0])
    if several and same(weights, weights[:1].expand_as(weights)):
        return Failed("heads-ignored")
    if first.key is None or first.value is None or first.key.shape[:-2] != first.value.shape[:-2]:
        return None
    keys, values = (_groups(x) for x in (first.key, first.value))
    if keys != values and max(keys) == max(values):
        return Failed("groups-mismatched", keys=keys, values=values)
    return None


def _groups(x: Tensor) -> list[int]:
    """Number the heads, giving equal heads the same number."""
    numbers: dict[tuple[float, ...], int] = {}
    heads = x.reshape(-1, x.shape[-2:].numel()).tolist()
    return [numbers.setdefault(tuple(head), len(numbers)) for head in heads]


def overflows(subject: Subject) -> Failed | None:
    """Scores in the hundreds are beyond `exp`, but not beyond a softmax."""
    weights = subject.weights(Inputs(*(40 * x for x in subject.inputs())))
    return None if weights is None or weights.isfinite().all() else Failed("nan.overflow")


def level_where(weights: Tensor, chosen: Tensor) -> bool:
    """Whether, in each row, the chosen keys all have one weight, and that above 0."""
    rows = chosen.sum(dim=-1) > 1
    high = weights.masked_fill(~chosen, -torch.inf).amax(dim=-1)[:, rows]
    low = weights.masked_fill(~chosen, torch.inf).amin(dim=-1)[:, rows]
    return bool(rows.any() and (low > 0).all() and (high - low < 1e-4 * high).all())


def seen_unmasked(subject: Subject) -> Tensor:
    """Which keys each query sees when no mask is given: (queries, keys)."""
    seen, weights = subject.reach().any(dim=0), subject.weights()
    if weights is None:
        return seen
    if subject.arity == 1:  # an output depends on its own token in any case
        seen.fill_diagonal_(False)
    return seen | (weights > 1e-12).any(dim=0)


def probe_built_in_mask(subject: Subject, seen: Tensor) -> Findings:
    """Judge what the module hides by itself."""
    full, weights = torch.ones_like(seen), subject.weights()
    past, picture = full.tril(), Picture.of(seen, full.tril(), "keys")
    mistakes = {
        "mask-inverted.built-in": ~past,
        "mask-transposed.built-in": past.T,
        "off-by-one": full.tril(1),
        "off-by-one.self": full.tril(-1),
    }
    # The first or the last row may be left with no key, and then it shows all or none.
    if named := [key for key, wrong in mistakes.items() if seen[1:-1].equal(wrong[1:-1])]:
        yield Failed(named[0], picture)
    elif weights is not None and level_where(weights, ~past) and not level_where(weights, past):
        yield Failed("mask-multiplied.built-in", picture, row=weights[0, 0])
    elif not (seen | torch.eye(len(seen), dtype=torch.bool)).all() and not seen.diag()[1:-1].any():
        yield Failed("unexplained.built-in", picture)
    elif subject.causal and (seen & ~past).any():
        yield Failed(_name_leak(subject, past) if seen.all() else "future-leak", picture)
    elif seen.all():
        yield Passed("mixing")
    elif not (seen & ~torch.eye(len(seen), dtype=torch.bool)).any():
        yield Failed("unexplained.built-in", picture)
    else:
        if not (seen & ~past).any():
            yield Passed("causal") if subject.causal else Note("declare-causal")
        if not seen.equal(past):
            yield Note("window", query=len(seen) - 1, keys=seen[-1].nonzero().flatten())


def _name_leak(subject: Subject, past: Tensor) -> str:
    """With all scores 0, a mask that is merely added leaves two levels of weight."""
    edits = projecting(subject.watch(), torch.zeros_like)
    weights = stacked(observe(subject, edits=edits), subject.sizes)
    if weights is None or level_where(weights, past | ~past):
        return "mask-ignored.built-in"
    two_levels = level_where(weights, past) and level_where(weights, ~past)
    return "mask-added.built-in" if two_levels else "mask-ignored.built-in"
