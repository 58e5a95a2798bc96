"""Without a mask: which examples, tokens and inputs influence what.

Each probe returns a fault or None, and relies on the probes before it having found nothing.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from lessons_lib.checks.attention.calling import INPUTS
from lessons_lib.checks.attention.subject import Inputs, Subject, WrongShape, moved, same
from lessons_lib.checks.attention.weights import wrong_axis
from lessons_lib.checks.crashes import Crash
from lessons_lib.checks.findings import Failed, Picture


def _crosses(reach: Tensor) -> bool:
    """Whether anything lies off the diagonal."""
    return bool((reach & ~torch.eye(*reach.shape[-2:], dtype=torch.bool)).any())


def _example_reach(subject: Subject) -> Tensor:
    """Replace each example in turn: (batch, batch) of which examples move."""
    before, examples = subject(), range(subject.sizes.batch)
    columns = [moved(before, subject(subject.nudged(INPUTS, one))).any(dim=1) for one in examples]
    return torch.stack(columns, dim=1)


def batch_leak(subject: Subject) -> Failed | None:
    reach = _example_reach(subject)
    if not _crosses(reach):
        return None
    alone, key = torch.eye(subject.sizes.batch, dtype=torch.bool), "batch-leak"
    victim, source = (reach & ~alone).nonzero()[0].tolist()
    with suppress(Crash, WrongShape):
        if not _crosses(_example_reach(replace(subject, batch_first=not subject.batch_first))):
            key = "batch-leak.declared"
    # A softmax over the examples mixes them too, as does a wrong reshape when time comes first.
    single = replace(subject, sizes=subject.sizes._replace(batch=1))
    with suppress(Crash, WrongShape):
        if key == "batch-leak" and (
            fault := wrong_axis(subject) or wrong_split(single) or wrong_merge(single)
        ):
            return fault
    picture = Picture.of(reach, alone, "examples")
    return Failed(key, picture, victim=victim, source=source, other=not subject.batch_first)


def wrong_split(subject: Subject) -> Failed | None:
    """Token 1 should be row 1 of every head's queries, keys and values, and not every row."""
    nudged = subject.watch(subject.nudged(INPUTS, (slice(None), 1)))
    for before, after in zip(subject.watch(), nudged, strict=False):
        for role in INPUTS if before.query is not None else ():
            rows = moved(getattr(before, role), getattr(after, role))
            rows = rows.reshape(-1, rows.size(-1))  # (heads of all examples, positions)
            whole = rows.all(dim=1)
            if role == "query" and whole.any() and not rows[~whole].any() and not whole.all():
                reach, shape = subject.reach().any(dim=0), before.weights.shape
                if not _crosses(reach) or shape[-2:] != subject.sizes[1:]:
                    key = "heads-not-tokens.mixed" if _crosses(reach) else "heads-not-tokens"
                    picture = Picture.of(reach, torch.ones_like(reach))
                    return Failed(key, picture, length=subject.sizes.keys, shape=shape)
            fits = rows.size(1) == (
                subject.sizes.queries if role == "query" else subject.sizes.keys
            )
            if fits and rows.any() and (rows.all() or not rows[:, 1].all()):
                changed = rows[int(rows.any(dim=1).int().argmax())].nonzero().flatten()
                return Failed("split-by-reshape", role=role, rows=changed)
    if subject.weights() is None and not _crosses(reach := subject.reach().any(dim=0)):
        picture = Picture.of(reach, torch.ones_like(reach))
        return (
            Failed("heads-not-tokens", picture, length=subject.sizes.keys) if reach.any() else None
        )
    return None


def wrong_merge(subject: Subject) -> Failed | None:
    """What the heads find for query 1 should reach output 1, and no other."""
    queries, before = subject.sizes.queries, subject()
    steps = [one.mixing for one in subject.watch() if one.mixing]

    def nudge(choice: int, x: Tensor) -> Tensor:
        axes, x = [axis for axis, size in enumerate(x.shape) if size == queries], x.clone()
        if axes:
            row = x.select(axes[choice], 1)
            row += torch.randn(row.shape, generator=torch.Generator().manual_seed(0))
        return x

    for choice in (-1, 0):  # another axis may be as long as that of the queries
        edits = dict.fromkeys(steps, partial(nudge, choice))
        reached = moved(before, subject.edited(edits)).any(dim=0)
        if not reached.any() or reached.equal(torch.arange(queries) == 1):
            return None
    return Failed("merge-by-reshape", outputs=reached.nonzero().flatten())


def miswired_inputs(subject: Subject) -> Failed | None:
    """The query and the key should decide the weights, and the value what they average."""
    before, found = subject(), subject.watch()
    again = {role: subject.watch(subject.nudged((role,))) for role in subject.roles}
    heard = {role for role in subject.roles if not same(before, subject(subject.nudged((role,))))}

    def deciding(part: str) -> set[str]:
        if not found or getattr(found[0], part) is None:
            return heard
        first = getattr(found[0], part)
        return {role for role in again if not same(first, getattr(again[role][0], part))}

    weighing, length = deciding("weights"), subject.sizes.keys
    if not weighing:
        return Failed("unexplained.uniform")
    if subject.arity == 1 or (subject.arity == 2 and subject.signature.guessed):
        return None  # a second input of unknown meaning need not be a memory
    if "key" not in weighing:
        if "value" not in weighing:
            return Failed("keys-from-query", length=length)
        return Failed("key-value-swapped" if "key" in heard else "keys-from-value")
    if subject.roles[-1] not in heard & deciding("value"):
        from_query = _crosses(subject.reach(("query",)).any(dim=0))
        return Failed("values-from-query" if from_query else "values-from-key")
    if "query" not in weighing:
        return Failed("unexplained.no-query")
    if found and found[0].weights.size(-2) == length and "query" not in deciding("query"):
        # Rows and columns may be named either way round, as long as the rows reach the output.
        key = subject.reach(("key",)).any(dim=0)
        if not _crosses(key) or subject.reach(("query",)).any(dim=0).all():
            return Failed("query-key-swapped", Picture.of(key, torch.ones_like(key), "keys"))
    return None


def depends_on_position(subject: Subject) -> bool:
    """Whether reordering the tokens does more than reorder the outputs."""
    rolled = Inputs(*(x.roll(1, dims=1) for x in subject.inputs()))
    return not same(subject().roll(1, dims=1), subject(rolled))


def special_cases(subject: Subject) -> Failed | None:
    """One example, one query, or one tensor given three times must change nothing."""
    inputs, whole = subject.inputs(), subject()
    x = inputs.query
    if not same(whole[:1], subject(Inputs(*(part[:1] for part in inputs)))):
        return Failed("unexplained.one-example")
    if subject.arity == 1:
        return None
    if x.shape == inputs.key.shape:
        alike = same(subject(Inputs(x, x.clone(), x.clone())), subject(Inputs(x, x, x)))
        return None if alike else Failed("unexplained.one-tensor")
    if subject.sizes.queries == subject.sizes.keys or depends_on_position(subject):
        return None
    alike = same(whole[:, :1], subject(inputs._replace(query=x[:, :1])))
    return None if alike else Failed("unexplained.one-query")
