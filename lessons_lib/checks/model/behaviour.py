"""Change some ids, and see which outputs move."""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from lessons_lib.checks.crashes import Crash
from lessons_lib.checks.findings import Failed, Finding, Findings, Note, Passed, Picture, Unchecked
from lessons_lib.checks.model.fitting import Texts, hidden_change
from lessons_lib.checks.model.inside import attends_evenly, explain_leak
from lessons_lib.checks.model.locating import first_to_differ
from lessons_lib.checks.model.subject import RULED_OUT, Subject, Unusable, moved
from lessons_lib.checks.model.tracing import Trace
from lessons_lib.model import causal_mask

_ALL = slice(None)


class Experiment:
    """One random batch, its output, and what changes to that batch do.

    `ids` is (source, target), or the one text of a model that has no other. `other` differs from
    it everywhere.
    """

    def __init__(
        self, subject: Subject, model: nn.Module, words: Tensor, sizes: tuple[int, ...]
    ) -> None:
        self.subject, self.model, self.batch = subject, model, sizes[0]
        # Two texts share no word, or a pointer could tell the order from where they match.
        drawn = zip(words.tensor_split(subject.texts), sizes[-subject.texts :], strict=True)
        self.ids, self.other = zip(*(self._draw(*one) for one in drawn), strict=True)
        self.output = subject(*self.ids)
        self.effect = float(self.moved(self.other[0], *self.ids[1:]).max())

        # Rounding grows with the outputs. It matters more once shapes or the order of a sum
        # change, and there a change must also be a thousandth of what a whole new text does.
        scale = float(self.output[self.output > RULED_OUT].abs().max())
        self.rounding = 4e-6 * scale
        self.tolerance = min(max(1e-3 * self.effect, self.rounding), 1e-4 * scale)

    def _draw(self, words: Tensor, length: int) -> tuple[Tensor, Tensor]:
        """Rows of ids in which neighbours differ, and rows that differ from those everywhere."""
        steps = torch.randint(1, len(words), (2, self.batch, length))
        picks = steps[0].cumsum(dim=1) + torch.arange(self.batch)[:, None]
        return words[picks % len(words)], words[(picks + steps[1]) % len(words)]

    def moved(self, *ids: Tensor) -> Tensor:
        return moved(self.subject(*ids), self.output)

    def replaced(self, positions: Tensor) -> Texts:
        """The batch, with other words at these positions of its last text."""
        return (*self.ids[:-1], torch.where(positions, self.other[-1], self.ids[-1]))

    def locate(self, a: Texts, b: Texts, rows: slice = _ALL, positions: slice = _ALL) -> str:
        if self.batch == self.ids[0].size(1):  # the axes cannot be told apart
            return ""
        runs = (lambda: self.subject.run(*a), lambda: self.subject.run(*b))
        return first_to_differ(self.model, runs, batch=self.batch, rows=rows, positions=positions)

    def unmoved(self, change: Tensor) -> bool:
        return bool(change.amax(dim=1).quantile(0.75) <= self.tolerance)

    def blind(self, key: str, effect: float, first: Tensor, second: Tensor) -> Finding:
        if effect < 100 * self.rounding:  # even other words hardly show, let alone their order
            return Unchecked("faint")
        return Failed(key, first=first[0], second=second[0])


def probe_behaviour(trial: Experiment) -> Findings:
    subject = trial.subject
    if (change := trial.moved(*trial.ids).max()) > trial.rounding:
        yield Failed("dropout-in-eval", change=change, layer=trial.locate(trial.ids, trial.ids))
        return
    yield Passed("repeatable")
    if fault := _batch_fault(trial):  # it would spoil every later probe
        yield fault
        return
    yield Passed("examples")
    sight = _causality(trial) if subject.causal else _both_ways(trial)
    yield sight
    if subject.texts == 1 and subject.causal:
        yield from _masked_padding(trial)
    else:
        padding = _padding(trial)
        order = list(_source(trial) if subject.texts == 2 else _text_order(trial, padding))
        yield from order if order[0].key == "set" else [padding, *order]
        yield from _hidden_row(trial)
        if not isinstance(order[-1], Passed):
            return
    if subject.causal and isinstance(sight, Passed):
        yield _written_order(trial)
    output = trial.output
    if output.size(-1) > 1 and output.min() >= 0 and (output.sum(dim=-1) - 1).abs().max() < 1e-4:
        yield Failed("probabilities")


def _batch_fault(trial: Experiment) -> Failed | None:
    alone = torch.eye(trial.batch, dtype=torch.bool)
    pairs = list(zip(trial.other, trial.ids, strict=True))
    changed = [tuple(torch.where(row, *pair) for pair in pairs) for row in alone[:, :, None]]
    grid = torch.stack([trial.moved(*ids).amax(dim=1) > trial.rounding for ids in changed], dim=1)
    if (grid & ~alone).any():
        output, other = (grid & ~alone).nonzero()[0].tolist()
        layer = trial.locate(trial.ids, changed[other], rows=slice(output, output + 1))
        picture = Picture.of(grid, alone, "examples")
        return Failed("batch-leak", picture, output=output, other=other, layer=layer)
    rolled = trial.subject(*(text.roll(1, 0) for text in trial.ids)).roll(-1, 0)
    if (change := moved(rolled, trial.output).max()) > trial.tolerance:
        return Failed("positions-on-batch", change=change)
    return None


def _influence(trial: Experiment) -> Tensor:
    """(outputs, inputs): whether a word of the last text moves an output."""
    each = torch.eye(trial.ids[-1].size(1), dtype=torch.bool)
    sizes = torch.stack([trial.moved(*trial.replaced(one)) for one in each], dim=-1).amax(dim=0)
    # In a weak model the past counts for little, and a leak for as little.
    strongest = float((sizes.tril(-1) + sizes.triu(1)).max())
    return sizes > min(trial.rounding, strongest / 100)


def _causality(trial: Experiment) -> Finding:
    grid, (*source, text) = _influence(trial), trial.ids
    picture = Picture.of(grid, causal_mask(len(grid)), "target")
    if grid.triu(1).any():
        output, later = grid.triu(1).nonzero()[0].tolist()
        changed = trial.replaced(torch.arange(len(grid)) == later)
        layer = trial.locate(trial.ids, changed, positions=slice(later))
        key = "future-leak.encoder" if grid.all() and not source else "future-leak"
        key = key if grid.tril(-1).any() else "future-leak.reversed"
        key = explain_leak(trial.subject, trial.model, (trial.ids, changed), layer) or key
        return Failed(key, picture, output=output, later=later, layer=layer)
    if not grid.tril(-1).any():
        return Failed("past-ignored", picture)
    shorter = trial.subject(*source, text[:, :-1].contiguous())
    if (change := moved(shorter, trial.output[:, :-1]).max()) > trial.tolerance:
        return Failed("future-leak.length", change=change)
    return Passed("causal")


def _both_ways(trial: Experiment) -> Finding:
    if trial.subject.last_only:
        return Note("pooled")
    grid = _influence(trial)
    if grid.triu(1).any() and grid.tril(-1).any():
        return Passed("both-ways")
    key = "one-way" if grid.triu(1).any() or grid.tril(-1).any() else "past-ignored.alone"
    return Failed(key, Picture.of(grid, torch.ones_like(grid)))


def _padding(trial: Experiment) -> Finding:
    """Each example of a ragged batch must give what it gives with no padding at all."""
    subject, (first, *rest) = trial.subject, trial.ids
    full = first.size(1)
    lengths = torch.tensor([2, full, 3] * trial.batch)[: trial.batch]
    ragged = first.masked_fill(torch.arange(full) >= lengths[:, None], subject.pad_id)
    for target in rest:  # padded queries must not give NaN
        subject(ragged, target.index_fill(1, torch.tensor(target.size(1) - 1), subject.pad_id))
    outputs = [(ragged, subject(ragged, *rest))]
    with suppress(Crash):  # it may have too few positions
        longer = pad(ragged, (0, full), value=subject.pad_id)
        outputs.append((longer, subject(longer, *rest)))
    for row, length in enumerate(lengths[:3].tolist()):
        short = (first[:, :length].contiguous(), *rest)
        bare = subject(*short)
        for ids, output in outputs:
            if (change := moved(output[:, : bare.size(1)], bare)[row].max()) <= trial.tolerance:
                continue
            if not (rest or subject.expects_padding or _looks_for_padding(trial)):
                return Unchecked("padding-leak")
            layer = trial.locate(short, (ids, *rest), slice(row, row + 1), slice(length))
            values: dict[str, Any] = {"bare": ids[row, :length], "ids": ids[row], "layer": layer}
            return Failed("padding-leak", change=change, **values)
    return Passed("padding")


def _looks_for_padding(trial: Experiment) -> bool:
    return Trace(trial.subject, trial.model, trial.ids).compares_ids


def _masked_padding(trial: Experiment) -> Findings:
    """A causal mask hides padding on the right by itself. A padding mask is for the left."""
    subject, (ids,) = trial.subject, trial.ids
    ended = ids.clone()
    ended[0, -2:] = subject.pad_id
    subject(ended)  # padded queries must not give NaN
    if not subject.given("padding"):
        return
    if change := hidden_change(subject, trial.ids):
        yield Failed("padding-leak.mask", change=change)
        return
    real = torch.ones_like(ids, dtype=torch.bool)
    real[0, :2] = False
    try:
        subject(ids, real=real)
        yield Passed("padding-mask")
    except Unusable:
        yield Unchecked("left-padding")


def _hidden_row(trial: Experiment) -> Findings:
    """A target that starts with padding: under both masks, its first query has no key."""
    *source, target = trial.ids
    try:
        if source:
            trial.subject(*source, target.index_fill(1, torch.tensor(0), trial.subject.pad_id))
    except (Unusable, Crash) as error:
        yield from [Note("hidden-row")] * isinstance(error, Unusable)


def _shuffle(length: int) -> list[int]:
    return [1, 0, *range(3, length), 2]


def _source(trial: Experiment) -> Findings:
    source, target = trial.ids
    if trial.effect == 0:
        yield Failed("source-ignored", first=source[0], second=trial.other[0][0])
    elif trial.effect <= trial.rounding:
        yield Unchecked("faint")
    else:
        yield Passed("source")
        shuffled = source[:, _shuffle(source.size(1))]
        blind = trial.unmoved(trial.moved(shuffled, target))
        yield (
            trial.blind("order-blind", trial.effect, source, shuffled)
            if blind
            else Passed("source-order")
        )


def _text_order(trial: Experiment, padding: Finding) -> Findings:
    """Without positions, an encoder's outputs only change places with its words."""
    (ids,), order = trial.ids, _shuffle(trial.ids[0].size(1))
    expected = trial.output if trial.subject.last_only else trial.output[:, order]
    if not trial.unmoved(moved(trial.subject(ids[:, order]), expected)):
        yield Passed("order")
    elif isinstance(padding, Unchecked):  # nothing says that it reads texts, and a set has no order
        yield Note("set")
    else:
        yield trial.blind("order-blind.text", trial.effect, ids, ids[:, order])


def _written_order(trial: Experiment) -> Finding:
    subject, (*source, text) = trial.subject, trial.ids
    shuffled = text[:, [1, 0, *range(2, text.size(1))]]
    if trial.unmoved(trial.moved(*source, shuffled)[:, 2:]):
        effect = trial.moved(*trial.replaced(torch.arange(text.size(1)) < 2))[:, 2:].max()
        return trial.blind("order-blind.target", float(effect), text, shuffled)
    # Stacked causal layers sense some order even without positions, yet they cannot tell apart
    # the places in a run of one word. With relative positions, the attention weights can.
    run = tuple(text[:, :1].expand_as(one).contiguous() for one in trial.ids)
    output = subject(*run)
    if trial.unmoved(moved(output, output[:, :1])) and attends_evenly(subject, trial.model, run):
        return Failed("order-blind.run", run=run[-1][0])
    return Passed("target-order")
