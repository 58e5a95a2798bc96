"""Give the module a mask, see which tokens still count, and let the weights say why."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lessons_lib.checks.attention.subject import (
    MASK_CONVENTIONS,
    Layout,
    Mask,
    Sizes,
    Subject,
    WrongShape,
    same,
)
from lessons_lib.checks.attention.weights import level_where
from lessons_lib.checks.crashes import Crash
from lessons_lib.checks.findings import Failed, Finding, Findings, Note, Passed, Picture
from lessons_lib.checks.running import close


@dataclass(frozen=True)
class Trial:
    """What one layout of mask did: nothing wrong, a wrong output, or no usable output."""

    layout: Layout
    fault: Finding | None = None
    refused: bool = False


def probe_masks(subject: Subject, others: list[Sizes]) -> Findings:
    """`others` are further sizes at which the module runs."""
    names = subject.signature.masks(subject.arity)
    if not subject.convention or not names:
        yield Note("no-mask-argument" if subject.convention else "no-mask")
        return
    if len(names) > 1:  # each may have a convention of its own, and only one can be declared
        names.sort(key=lambda name: not _works(subject, name))
    yield from _probe_mask(subject, names[0], others)
    for name in names[1:]:
        readings = [replace(subject, convention=one) for one in MASK_CONVENTIONS]
        if not any(_works(reading, name) for reading in readings):
            trials = [trial for reading in readings for trial in _trials(reading, name)]
            yield from filter(None, [_likeliest(trials, named=True)])


def _works(subject: Subject, name: str) -> bool:
    for layout in subject.layouts(name):
        with suppress(Crash, WrongShape):
            if _obeys(subject, _mask(subject, name, layout)):
                return True
    return False


def _probe_mask(subject: Subject, name: str, others: list[Sizes]) -> Findings:
    trials = _trials(subject, name)
    if all(trial.refused for trial in trials):
        as_numbers = _trials(replace(subject, numbers=True), name)
        if not all(trial.refused for trial in as_numbers):
            subject, trials = replace(subject, numbers=True), as_numbers
    if not (right := _right(trials)):
        yield _explain(subject, name, trials)
        return
    for sizes in others:
        trials += _trials(replace(subject, sizes=sizes), name, right[:1])
    for trial in trials:
        # Code that is written for one number of axes may misread another, and still be right.
        alike = [layout for layout in right if len(layout) == len(trial.layout) > 2]
        if trial.fault and not trial.refused and alike and not _counts_keys(subject, name, trial):
            shapes = {"layout": _name(trial.layout), "right": _name(alike[0])}
            yield Failed("mask-shape", trial.fault.picture, **shapes)
            return
    mask = _mask(subject, name, right[0], alike=True)
    # A mask with a row for each query may take the place of the causal one. Padding cannot.
    padding = "pad" in name or not any("queries" in layout for layout in right)
    if subject.causal and padding:
        keys_only = next((layout for layout in right if "queries" not in layout), right[0])
        if subject.reach(mask=_mask(subject, name, keys_only))[:, 0, 1:].any():
            yield Failed("future-leak.padding")
    yield _reweighs(subject, mask) or Passed("masks")
    if not set(subject.layouts(name)[:5]) <= set(right):
        yield Note("mask-layouts", layouts=", ".join(map(_name, right)))
    with suppress(Crash, WrongShape):
        if not subject(mask=Mask(name, right[0], torch.tensor(False))).isfinite().all():
            yield Note("hidden-row")


def _counts_keys(subject: Subject, name: str, trial: Trial) -> bool:
    """A `call=` may turn the mask into valid lengths, which can only say "the first n keys"."""
    if not subject.signature.adapter or "queries" not in trial.layout:
        return False
    past = torch.ones(subject.sizes[1:], dtype=torch.bool).tril()
    return _obeys(subject, Mask(name, trial.layout, past.expand(subject.sizes)))


def _right(trials: list[Trial]) -> list[Layout]:
    return [trial.layout for trial in trials if not trial.fault]


def _likeliest(trials: list[Trial], *, named: bool = False) -> Finding | None:
    """A misread layout gives a vague fault or a crash, so the most definite fault is the one."""
    faults = [trial.fault for trial in trials if trial.fault and not trial.refused]
    definite = [fault for fault in faults if fault.key.startswith("mask-")]
    definite.sort(key=lambda fault: fault.key in ("mask-ignored", "mask-shape.queries"))
    return next(iter(definite if named else definite + faults), None)


def _explain(subject: Subject, name: str, trials: list[Trial]) -> Finding:
    """No layout works. Look for a name for that, or for a declaration under which it does work."""
    fault = _likeliest(trials) or trials[0].fault
    assert fault
    for other in MASK_CONVENTIONS:
        if other != subject.convention and _works(replace(subject, convention=other), name):
            known = fault.key in ("mask-inverted", "mask-added")
            key = f"{fault.key}.declared" if known else "mask-convention"
            declared = {"declared": subject.convention, "other": other}
            return Failed(key, fault.picture, **fault.values, **declared)
    return fault


def _name(layout: Layout) -> str:
    return f"({', '.join(layout)})"


def _trials(subject: Subject, name: str, layouts: Iterable[Layout] | None = None) -> list[Trial]:
    trials = []
    for layout in subject.layouts(name) if layouts is None else layouts:
        try:
            mask = _mask(subject, name, layout)
            fault = _diagnose(subject, mask)
            # With too many axes, a mask adds some to the weights instead of raising an error.
            refused = fault is not None and _shapes(subject, mask) != _shapes(subject, None)
            trials.append(Trial(layout, fault, refused))
        except (Crash, WrongShape) as error:
            trials.append(Trial(layout, error.finding(), refused=True))
    return trials


def _shapes(subject: Subject, mask: Mask | None) -> list[torch.Size]:
    return [one.weights.shape for one in subject.watch(mask=mask)]


def _mask(subject: Subject, name: str, layout: Layout, *, alike: bool = False) -> Mask:
    """A mask that differs between examples, unless `alike`, and between queries if it can."""
    batch, queries, keys = subject.sizes
    example = torch.arange(batch if "batch" in layout and not alike else 1)[:, None, None] % 3
    if "queries" in layout:  # each query sees its own place, and one other
        back = (torch.arange(queries)[:, None] - torch.arange(keys)) % keys
        visible = (back == 0) | (back == torch.tensor([2, 1, 3])[example])
    elif subject.unmasked is not None and layout != ("batch",):  # no earlier token sees padding
        visible = (torch.arange(keys) < 1 + example) | (torch.arange(keys) > 2 + example // 2)
    else:  # padding on the right
        visible = torch.arange(keys) < torch.tensor([keys - 2, 2, keys - 1])[example]
    return Mask(name, layout, visible.expand(subject.sizes))


def _unmasked(subject: Subject) -> Tensor:
    """What is seen with no mask: (queries, keys)."""
    everything = torch.ones(subject.sizes[1:], dtype=torch.bool)
    return everything if subject.unmasked is None else subject.unmasked


def _asking(mask: Mask) -> Tensor:
    """The queries that are not padding, which may get anything: (batch, queries)."""
    _, queries, keys = mask.visible.shape
    return mask.visible.diagonal(dim1=1, dim2=2) if queries == keys else mask.visible.any(dim=-1)


def _shows(subject: Subject, reach: Tensor, wanted: Tensor, rows: Tensor) -> bool:
    """Whether just the wanted keys count. A mask may join a built-in one, or take its place."""
    unmasked = _unmasked(subject)
    if subject.arity == 1:
        own = torch.eye(len(unmasked), dtype=torch.bool)
        reach, wanted = reach & ~own, wanted & ~own
    rows = rows & (wanted & unmasked).any(dim=-1)
    allowed = not (reach & ~wanted)[rows].any()
    # A saturated softmax can starve a visible key, through no fault of the mask.
    present = reach[rows].sum() >= 0.7 * (wanted & unmasked)[rows].sum()
    return bool(rows.any() and allowed and present)


def _obeys(subject: Subject, mask: Mask) -> bool:
    rows = _asking(mask) & (mask.visible & _unmasked(subject)).any(dim=-1)
    reach = subject.reach(mask=mask)
    leaks = (reach & ~mask.visible)[rows].any()
    finite = subject(mask=mask)[rows].isfinite().all()
    return bool(finite and not leaks) and _shows(subject, reach, mask.visible, rows)


def _diagnose(subject: Subject, mask: Mask) -> Failed | None:
    if _obeys(subject, mask):
        return None
    alike = _mask(subject, mask.name, mask.layout, alike=True)
    if "batch" in mask.layout and _obeys(subject, alike):
        name = "mask-shape.examples"
    else:
        name, mask = _name_mistake(subject, alike), alike
    seen, visible = subject.reach(mask=mask), mask.visible
    example = int((seen & ~visible).flatten(1).any(dim=1).int().argmax())
    row = visible[example, 0]
    return Failed(
        name,
        Picture.of(seen[example], visible[example], "keys"),
        visible=row.nonzero().flatten(),
        hidden=(~row).nonzero().flatten(),
        largest=subject(mask=mask).nan_to_num(torch.inf, torch.inf).abs().max(),
    )


def _name_mistake(subject: Subject, mask: Mask) -> str:
    """The mask is the same for every example."""
    visible, plain, output = mask.visible[0], subject(), subject(mask=mask)
    opposite, everything, nothing = (
        subject(mask=mask._replace(visible=x)) for x in (~visible, visible | True, visible & False)
    )
    reach, rows = subject.reach(mask=mask), torch.ones(subject.sizes[:2], dtype=torch.bool)
    if output.isfinite().all() and same(output, opposite):
        return "mask-ignored"
    if _shows(subject, reach, ~mask.visible, rows):
        return "mask-inverted"
    if "queries" not in mask.layout and same(plain[_asking(mask)], output[_asking(mask)]):
        return "mask-shape.queries" if subject.unmasked is None else "mask-ignored"
    square = "queries" in mask.layout and visible.shape == visible.T.shape
    if square and _shows(subject, reach, mask.visible.mT, rows):
        return "mask-transposed"
    before, after = subject.weights(), subject.weights(mask=mask)
    if before is not None and after is not None:
        if after.nan_to_num(0).abs().max() > 1000:
            return "mask-after-softmax.huge"
        for side in (visible, ~visible):
            if close(after, before * side):
                return "mask-after-softmax"
            if level_where(after, ~side & _unmasked(subject)):
                return "mask-multiplied"
    if not output.isfinite().all():
        blind = subject.weights(mask=mask._replace(visible=visible | True))
        wiped = blind is not None and level_where(blind, _unmasked(subject))
        return "mask-multiplied.additive" if wiped else "nan.mask"
    if same(plain, everything) and same(plain, nothing):
        return "mask-added"  # the softmax ignores a number that is added to a whole row
    return "unexplained.mask"


def _reweighs(subject: Subject, mask: Mask) -> Failed | None:
    """The keys that stay visible must share the weight as they did before."""
    before, after = subject.weights(), subject.weights(mask=mask)
    if before is None or after is None:
        return None
    kept = mask.visible[0] & (before > 0).all(dim=0) & _asking(mask)[0, :, None]
    shares = [normalize(x.where(kept, 0), p=1, dim=-1, eps=1e-30) for x in (before, after)]
    sums = [x.sum(dim=-1)[:, kept.any(dim=-1)] for x in (before, after)]
    whole = not close(sums[0], torch.ones_like(sums[0])) or close(sums[0], sums[1])
    if whole and close(shares[0], shares[1], 0.01):
        return None
    return Failed("unexplained.removal", hidden=(~mask.visible[0, 0]).nonzero().flatten())
