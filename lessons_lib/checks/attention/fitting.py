"""Find a way to call the module, by trying what its signature leaves open."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product

import torch
from torch import nn

from lessons_lib.checks.attention.building import Built
from lessons_lib.checks.attention.calling import INPUTS
from lessons_lib.checks.attention.rotary import judge_rotary
from lessons_lib.checks.attention.subject import Mask, Sizes, Subject, WrongShape, is_matrix, same
from lessons_lib.checks.crashes import Crash
from lessons_lib.checks.findings import Failed


def runs(subject: Subject) -> bool:
    with suppress(Crash, WrongShape):
        subject()
        return True
    return False


def likeliest(subject: Subject, built: Built) -> Subject:
    """The call that should work, and so the one whose crash to report."""
    width = _widths(built)[0]
    return replace(subject, arity=subject.signature.arities()[0], widths=(width, width))


def fit(subject: Subject, built: Built) -> Subject | None:
    """The subject with the inputs, mask and angles under which it runs, if there are any."""
    widths, signature = _widths(built), subject.signature
    pairs = sorted(
        product(widths, _matrix_sizes(built.module) or widths), key=lambda w: w[0] != w[1]
    )
    for arity, pair in product(signature.arities(), dict.fromkeys([(widths[0],) * 2, *pairs])):
        if arity == 1 and pair[0] != pair[1]:
            continue
        for masked in _with_blanks(replace(subject, arity=arity, widths=pair)):
            if found := _with_tables(masked):
                return _settle(found)
    return None


def fixed_length(module: nn.Module) -> Sizes | None:
    """The one length that a module takes, if it keeps a bias for each pair of positions."""
    tables = [x for x in module.buffers() if x.dtype == torch.long and x.numel() and x.max() > 1]
    tables += [x for x in filter(is_matrix, module.parameters()) if x.dim() > 2]
    lengths = [x.size(-1) for x in tables if x.dim() > 1 and x.size(-1) == x.size(-2)]
    return Sizes(3, lengths[0], lengths[0]) if lengths and 3 < lengths[0] <= 64 else None


def _matrix_sizes(module: nn.Module) -> list[int]:
    sizes = [n for x in filter(is_matrix, module.parameters()) for n in (x.size(1), x.size(0))]
    return list(dict.fromkeys(n for n in sizes if n > 1))[:6]


def _widths(built: Built) -> list[int]:
    """The widths that its input may have."""
    sizes = _matrix_sizes(built.module)
    if built.d_model and (built.d_model in sizes or not sizes):
        return [built.d_model]
    return [built.d_model] * bool(built.d_model) + sizes or [128]  # type: ignore[list-item]


def _with_blanks(subject: Subject) -> Iterator[Subject]:
    """Without a mask, and then with masks that hide nothing."""
    yield subject
    for name in subject.signature.required.intersection(subject.signature.masks(subject.arity)):
        for numbers, layout in product((False, True), subject.layouts(name)):
            yield replace(subject, blank=Mask(name, layout, torch.tensor(True)), numbers=numbers)


def _with_tables(subject: Subject) -> Subject | None:
    """Prefer angles that the module turns into right rotations, since it may mean any layout."""
    first = None
    for tables in subject.signature.tables():
        if not runs(once := replace(subject, tables=tables)):
            continue
        for layout in ("once", "halves", "neighbours"):
            candidate = replace(subject, tables=tables._replace(layout=layout))
            if layout != "once" and not _one_for_each_feature(once, candidate):
                break
            if not any(isinstance(one, Failed) for one in judge_rotary(candidate)):
                return candidate
        first = first or once
    return first or (subject if runs(subject) else None)


def _one_for_each_feature(once: Subject, twice: Subject) -> bool:
    """False if the module doubles the angles itself: more features turn than it is given angles."""
    assert once.tables
    for a, b in zip(once.watch()[:1], twice.watch(), strict=False):
        if a.query is not None and b.query is not None:
            return bool((a.query != b.query).flatten(0, -2).any(dim=0).sum() <= once.tables.width)
    return False


def _settle(subject: Subject) -> Subject:
    """Put right what a call that merely runs may still have wrong."""
    weights = subject.weights()
    if subject.blank and weights is not None and same(weights, weights[..., :1].expand_as(weights)):
        # It took that mask to hide everything. The probes of masks will say so.
        other = replace(subject, blank=subject.blank._replace(visible=torch.tensor(False)))
        subject = other if runs(other) and other().isfinite().all() else subject
    names = subject.signature.named(*INPUTS)
    if subject.arity == 3 and not {"q", "k"} <= {name[0].lower() for name in names}:
        # (x, key, value) or (x, memory, value): a wrapper that only fills up the three places.
        key, value = (not subject().equal(subject(subject.nudged((x,)))) for x in INPUTS[1:])
        if not value and key != names[1].lower().startswith("k"):
            subject = replace(subject, arity=1 + key)
    if weights is not None:
        subject = replace(subject, heads=max(1, len(weights) // subject.sizes.batch))
    return subject
