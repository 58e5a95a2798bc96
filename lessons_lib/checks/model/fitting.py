"""Find out how a model is called: with how many texts, and with masks of which shape."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product

import torch
from torch import Tensor

from lessons_lib.checks.crashes import Crash
from lessons_lib.checks.model.arguments import readings
from lessons_lib.checks.model.subject import Masks, Subject, Unusable, moved

Texts = tuple[Tensor, ...]


def fit(subject: Subject, words: Tensor, conventions: tuple[str, ...]) -> Subject:
    """The call under which the masks work best. If none runs, the likeliest, to show its crash."""
    found = readings(subject.function, causal=subject.causal)
    calls = [replace(subject, arguments=tuple(arguments)) for arguments in found]
    for read in calls:
        optional = [argument for argument in read.arguments if not argument.required]
        for kept in dict.fromkeys([read, read.without(*optional)]):
            if best := _with_best_masks(kept, kept.sample(words), conventions):
                return _without_needless_masks(best, best.sample(words))
    return replace(calls[0], masks=Masks(conventions[0]))


def _with_best_masks(subject: Subject, ids: Texts, conventions: tuple[str, ...]) -> Subject | None:
    best, fewest = None, 3
    for masks in _ways_to_mask(subject, conventions):
        with suppress(Crash):
            trial = _with_every_position(replace(subject, masks=masks), ids)
            if (failures := _failures(trial, ids)) < fewest:
                best, fewest = trial, failures
        if not fewest:
            break
    return best


def _ways_to_mask(subject: Subject, conventions: tuple[str, ...]) -> Iterator[Masks]:
    padding = [one.name for one in subject.given("padding") if "key_padding" not in one.name]
    causal = subject.given("causal")
    if not padding and not causal:
        yield Masks(conventions[0])
        return
    dtypes = (torch.long, torch.bool) if "attention_mask" in padding else (torch.bool, torch.long)
    axes = product((2, 3, 4) if padding else (2,), (2, 3, 4) if causal else (2,))
    for convention, dtype, (padding_axes, causal_axes) in product(conventions, dtypes, axes):
        if convention == "keep" or dtype == torch.bool:
            yield Masks(convention, dtype, padding_axes, causal_axes)


def _with_every_position(subject: Subject, ids: Texts) -> Subject:
    """Some language models score only their last position, unless they are given labels."""
    plain = subject.without(*(one for one in subject.given("labels") if not one.required))
    if subject.texts > 1 or not _scores_once(plain, ids):
        return plain
    with suppress(Crash):
        if subject.causal and not _scores_once(subject, ids):
            return subject
    return replace(plain, last_only=True)


def _scores_once(subject: Subject, ids: Texts) -> bool:
    got, batch = subject.run(*ids), len(ids[0])
    return isinstance(got, Tensor) and got.shape[:-1] in ((batch,), (batch, 1))


def _other(ids: Tensor, position: int) -> Tensor:
    """The same rows, with their neighbours' words at one position."""
    return torch.where(torch.arange(ids.size(1)) == position, ids.roll(1, 0), ids)


def _differ(a: Tensor, b: Tensor) -> bool:
    return bool(moved(a, b).max() > 1e-5 * b.abs().median())


def _is_causal(subject: Subject, ids: Texts) -> bool:
    """Whether the word before the last moves the last output, and no earlier one."""
    before, after = subject(*ids), subject(*ids[:-1], _other(ids[-1], ids[-1].size(1) - 2))
    return _differ(after[:, -1:], before[:, -1:]) and not _differ(after[:, :-2], before[:, :-2])


def _failures(subject: Subject, ids: Texts) -> int:
    """How many of the two kinds of mask fail to hide what they should."""
    try:
        future = bool(subject.given("causal")) and not _is_causal(subject, ids)
        return future + (bool(subject.given("padding")) and hidden_change(subject, ids) > 0)
    except Unusable:
        return 2


def hidden_change(subject: Subject, ids: Texts) -> float:
    """How far the outputs move, rounding aside, with a word that the padding mask hides."""
    first, *rest = ids
    # A causal mask would hide the last word anyway.
    hidden = 1 if subject.causal and not rest else first.size(1) - 1
    real = (torch.arange(first.size(1)) != hidden).repeat(len(first), 1)
    a, b = (subject(text, *rest, real=real) for text in (first, _other(first, hidden)))
    if not rest and a.size(1) > 1:
        a, b = a[:, real[0]], b[:, real[0]]
    return float(moved(a, b).max()) if _differ(a, b) else 0.0


def _without_needless_masks(subject: Subject, ids: Texts) -> Subject:
    """Where a model makes its own mask unless it is given one, its own is the one to check."""
    padded = ids[0].clone()
    padded[0, -2:] = subject.pad_id
    for role in ("causal", "padding"):
        optional = [argument for argument in subject.given(role) if not argument.required]
        opened = replace(subject, masks=replace(subject.masks, hiding=False))
        with suppress(Crash, Unusable):
            if optional and (
                _differ(opened.without(*optional)(padded, *ids[1:]), opened(padded, *ids[1:]))
                or (role == "causal" and _builds_causal_mask(opened, ids))
            ):
                subject = subject.without(*optional)
    return subject


def _builds_causal_mask(opened: Subject, ids: Texts) -> bool:
    changed = opened(*ids[:-1], _other(ids[-1], ids[-1].size(1) - 1))
    return not opened.last_only and not _differ(changed[:, :1], opened(*ids)[:, :1])
