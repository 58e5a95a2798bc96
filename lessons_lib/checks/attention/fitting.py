"""Find a way to call the module, by trying what its signature leaves open."""

from dataclasses import replace
from itertools import islice, product

import torch
from torch import nn

from lessons_lib.checks.attention.building import DESIGNS, Built
from lessons_lib.checks.attention.calling import INPUTS
from lessons_lib.checks.attention.rotary import judge_rotary
from lessons_lib.checks.attention.subject import Mask, Sizes, Subject, WrongShape, is_matrix, same
from lessons_lib.checks.crashes import Crash
from lessons_lib.checks.findings import Failed, Passed


def refusal(subject: Subject) -> Failed | None:
    """Why the module does not run when it is called in this way."""
    try:
        subject()
    except (Crash, WrongShape) as error:
        return error.finding()
    return None


def runs(subject: Subject) -> bool:
    return refusal(subject) is None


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
        shaped = replace(subject, arity=arity, widths=pair)
        if found := _with_tables(shaped) or _with_blank(shaped):
            return _settle(found)
    return None


def lengths(module: nn.Module, heads: int) -> list[int]:
    """The numbers of tokens to try, since some modules do not take every number."""
    tables = [x for x in module.buffers() if x.dtype == torch.long and x.numel() and x.max() > 1]
    tables += [x for x in filter(is_matrix, module.parameters()) if x.dim() > 2]
    # A table with an entry for each pair of positions fixes the length, and blocks must divide it.
    fixed = [x.size(-1) for x in tables if x.dim() > 1 and 3 < x.size(-1) == x.size(-2) <= 64]
    # With as many heads as tokens, a mistake would run that otherwise cannot.
    return [7 if heads == 5 else 5, *fixed[:1], 48]


def _matrix_sizes(module: nn.Module) -> list[int]:
    sizes = [n for x in filter(is_matrix, module.parameters()) for n in (x.size(1), x.size(0))]
    return list(dict.fromkeys(n for n in sizes if n > 1))[:6]


def _widths(built: Built) -> list[int]:
    """The widths that its input may have."""
    sizes, asked = _matrix_sizes(built.module), built.d_model
    if asked:
        return [asked] if asked in sizes else [asked, *sizes]
    return sizes or [DESIGNS[0].d_model]  # lazy layers take any


def _with_blank(subject: Subject) -> Subject | None:
    """With a mask that hides nothing, for a module that does not take None."""
    names = subject.signature.required.intersection(subject.signature.masks(subject.arity))
    for name, numbers in product(sorted(names), (False, True)):
        blanks = [Mask(name, layout, torch.tensor(True)) for layout in subject.layouts(name)]
        tried = [_with_tables(replace(subject, blank=one, numbers=numbers)) for one in blanks]
        if found := list(filter(None, tried)):  # a mask with too many axes adds some to the weights
            return min(found, key=lambda one: sum(seen.weights.dim() for seen in one.watch()))
    return None


def _with_tables(subject: Subject) -> Subject | None:
    """Prefer angles that the module turns into right rotations, since it may mean any layout."""
    plain = subject if runs(subject) else None
    forms = list(subject.signature.tables())
    if not forms or (plain and _rotates_rightly(plain)):
        return plain
    running = filter(runs, (replace(subject, tables=tables) for tables in forms))
    first = None
    for once in islice(running, 16):  # more run only if it does not use them
        first = first or once
        for candidate in (once, *_doubled(once)):
            if _rotates_rightly(candidate):
                return candidate
    return first or plain


def _rotates_rightly(subject: Subject) -> bool:
    return any(isinstance(finding, Passed) for finding in judge_rotary(subject))


def _doubled(once: Subject) -> list[Subject]:
    """With each angle given twice, unless the module turns more features than it gets angles."""
    assert once.tables
    twice = [replace(once, tables=once.tables._replace(layout=x)) for x in ("halves", "neighbours")]
    for a, b in zip(once.watch()[:1], twice[0].watch(), strict=False):
        if a.query is not None and b.query is not None:
            turned = (a.query != b.query).flatten(0, -2).any(dim=0).sum()
            return twice if 0 < turned <= once.tables.width else []
    return []


def _settle(subject: Subject) -> Subject:
    """Put right what a call that merely runs may still have wrong."""
    weights = subject.weights()
    if subject.blank and weights is not None and same(weights, weights[..., :1].expand_as(weights)):
        # It took that mask to hide everything. The probes of masks will say so.
        other = replace(subject, blank=subject.blank._replace(visible=torch.tensor(False)))
        subject = other if runs(other) and other().isfinite().all() else subject
    if subject.arity == 3:
        subject = replace(subject, arity=_inputs_meant(subject))
    if weights is not None:
        subject = replace(subject, heads=max(1, len(weights) // subject.sizes.batch))
    longer = replace(subject, sizes=Sizes(3, 7, 7))
    subject = longer if subject.heads == subject.sizes.queries == 5 and runs(longer) else subject
    return subject


def _inputs_meant(subject: Subject) -> int:
    """A wrapper may fill up three places, though the module inside takes fewer inputs."""
    first, second, _ = (name.lower()[0] for name in subject.signature.named(*INPUTS))
    key, value = (not same(subject(), subject(subject.nudged((role,)))) for role in INPUTS[1:])
    if value:
        return 3
    if key:
        return 3 if "k" in (first, second) else 2  # (x, memory, value)
    # A causal mask and a rotation are both made for one sequence that attends to itself.
    return 1 if first == "x" or subject.causal or list(judge_rotary(subject)) else 3
