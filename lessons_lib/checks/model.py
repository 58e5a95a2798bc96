"""The check of a whole model: change some ids, and see which outputs move."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from lessons_lib.checks.cases import Function
from lessons_lib.checks.crashes import Crash, call
from lessons_lib.checks.findings import Failed, Finding, Findings, Note, Passed, Picture, Unchecked
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check
from lessons_lib.errors import InputError
from lessons_lib.model import causal_mask
from lessons_lib.text import PAD, UNK

# (batch, source, target). Equal sizes let a wrong axis broadcast silently instead of crashing.
_SIZES = ((6, 7, 5), (4, 4, 4))
_RULED_OUT = -1e4  # a logit this low, such as −inf, only says that a token is forbidden


def check_model(
    fn: Function, *, vocab_size: int | None = None, pad_id: int = PAD, lang: str | None = None
) -> Report:
    """`fn(source, target)` maps ids to logits or log-probabilities, (batch, target, vocab).

    The model may be trained or not. A module is probed in eval mode, with its tiny weights made
    larger, and is then put back as it was. Only ids below `vocab_size` are used: by default 12, or
    the width of the output if that is less.
    """
    if vocab_size is not None and vocab_size < 5:
        raise InputError(f"vocab_size={vocab_size} leaves too few ids to probe. Give 5 or more.")
    probes = _probe_model(fn, vocab_size, pad_id)
    return run_check("model", "model", probes, lang=lang, preserve=fn)


class _Unusable(Exception):
    """An output that no probe can work with."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


@dataclass(frozen=True)
class _Model:
    fn: Function
    device: torch.device

    def __call__(self, source: Tensor, target: Tensor) -> Tensor:
        got = call(self.fn, source.to(self.device), target.to(self.device))
        got = got[0] if isinstance(got, tuple) else got
        expected = f"({len(target)}, {target.size(1)}, vocab)"
        if not isinstance(got, Tensor):
            raise _Unusable(Failed("shape.not-a-tensor", got=type(got).__name__, expected=expected))
        if got.dim() != 3 or got.shape[:2] != target.shape:
            raise _Unusable(Failed("shape", got=tuple(got.shape), expected=expected))
        if got.dtype not in (torch.float32, torch.float64):
            raise _Unusable(Unchecked("precision", dtype=got.dtype))
        if (broken := got.isnan() | got.isposinf()).any():
            row, position, _ = broken.nonzero()[0].tolist()
            values: dict[str, Any] = {"source": source[row], "target": target[row]}
            raise _Unusable(Failed("not-finite", position=position, **values))
        return got.detach().cpu().double().clamp(min=_RULED_OUT)


def _probe_model(fn: Function, vocab_size: int | None, pad_id: int) -> Findings:
    owner, device = getattr(fn, "__self__", fn), torch.device("cpu")
    if isinstance(owner, nn.Module):
        owner.eval()
        device = next(owner.parameters(), torch.empty(0)).device
        _wake(owner)
    model, crashes = _Model(fn, device), []
    for sizes in _SIZES:
        try:
            words = _words(model, sizes, vocab_size, pad_id)
            yield from _Experiment(model, words, sizes, pad_id).findings()
        except Crash as crash:
            crashes.append(crash)
        except _Unusable as unusable:
            yield unusable.finding
            return
    if crashes:
        raise crashes[0]


def _wake(module: nn.Module) -> None:
    """Weights that start at or near zero hide the wiring, so give them an ordinary size."""
    for name, parameter in module.named_parameters():
        if nn.parameter.is_lazy(parameter) or not parameter.requires_grad or name.endswith("bias"):
            continue
        ordinary = 0.5 * parameter.size(-1) ** -0.5 if parameter.dim() else 0.5
        if parameter.detach().square().mean().sqrt() < ordinary / 2:
            parameter.detach().add_(ordinary * torch.randn(parameter.shape).to(parameter))


def _words(model: _Model, sizes: tuple[int, ...], vocab_size: int | None, pad_id: int) -> Tensor:
    """The ids to probe with: ordinary words if there are enough, and never padding."""
    if vocab_size is None:
        batch, source, target = sizes
        ids = torch.full((batch, source + 1), UNK if pad_id != UNK else UNK - 1)
        width = model(ids[:, :source].clone(), ids[:, :target].clone()).size(-1)
        with suppress(Crash):  # a copying model has one more column for each source position
            width -= source * (model(ids, ids[:, :target].clone()).size(-1) > width)
        vocab_size = min(12, width)
    usable = [index for index in range(min(vocab_size, 40)) if index != pad_id]
    ordinary = [index for index in usable if index > UNK]
    return torch.tensor(ordinary if len(ordinary) >= 4 else usable[-4:])


def _moved(a: Tensor, b: Tensor) -> Tensor:
    """The largest change at each position, (batch, target). A copying model's width varies."""
    width = min(a.size(-1), b.size(-1))
    return (a[..., :width] - b[..., :width]).abs().amax(dim=-1)


class _Experiment:
    """One random batch, its output, and what changes to that batch do."""

    def __init__(self, model: _Model, words: Tensor, sizes: tuple[int, ...], pad_id: int) -> None:
        self.model, self.pad_id = model, pad_id
        self.batch, source, target = sizes
        # The two sides share no word, or a pointer could tell the order from where they match.
        source_words, target_words = words.tensor_split(2)
        self.source, self.other_source = self._draw(source_words, source)
        self.target, self.other_target = self._draw(target_words, target)
        self.output = model(self.source, self.target)
        self.source_effect = float(self.moved(self.other_source, self.target).max())

        # Rounding grows with the outputs. It matters more once shapes or the order of a sum
        # change, and there a change must also be a thousandth of what a whole new source does.
        scale = float(self.output[self.output > _RULED_OUT].abs().max())
        self.rounding = 4e-6 * scale
        self.tolerance = min(max(1e-3 * self.source_effect, self.rounding), 1e-4 * scale)

    def _draw(self, words: Tensor, length: int) -> tuple[Tensor, Tensor]:
        """Rows of ids in which neighbours differ, and rows that differ from those everywhere."""
        steps = torch.randint(1, len(words), (2, self.batch, length))
        picks = steps[0].cumsum(dim=1) + torch.arange(self.batch)[:, None]
        return words[picks % len(words)], words[(picks + steps[1]) % len(words)]

    def moved(self, source: Tensor, target: Tensor) -> Tensor:
        return _moved(self.model(source, target), self.output)

    def findings(self) -> Findings:
        if (change := self.moved(self.source, self.target).max()) > self.rounding:
            yield Failed("dropout-in-eval", change=change)
            return
        yield Passed("repeatable")
        if fault := self.batch_fault():  # it would spoil every later probe
            yield fault
            return
        yield Passed("examples")
        causality = self.causality()
        yield causality
        yield self.padding()
        if self.source_effect == 0:
            yield Failed("source-ignored", first=self.source[0], second=self.other_source[0])
        elif self.source_effect <= self.rounding:
            yield Unchecked("faint")
        else:
            yield Passed("source")
            yield from self.order(of_target=isinstance(causality, Passed))
        if self.output.min() >= 0 and (self.output.sum(dim=-1) - 1).abs().max() < 1e-4:
            yield Note("probabilities")

    def batch_fault(self) -> Failed | None:
        columns = []
        for chosen in torch.eye(self.batch, dtype=torch.bool)[:, :, None]:
            source = torch.where(chosen, self.other_source, self.source)
            target = torch.where(chosen, self.other_target, self.target)
            columns.append(self.moved(source, target).amax(dim=1) > self.rounding)
        grid, alone = torch.stack(columns, dim=1), torch.eye(self.batch, dtype=torch.bool)
        if (grid & ~alone).any():
            output, other = (grid & ~alone).nonzero()[0].tolist()
            picture = Picture.of(grid, alone, "examples")
            return Failed("batch-leak", picture, output=output, other=other)
        rolled = self.model(self.source.roll(1, 0), self.target.roll(1, 0)).roll(-1, 0)
        if (change := _moved(rolled, self.output).max()) > self.tolerance:
            return Failed("positions-on-batch", change=change)
        return None

    def causality(self) -> Finding:
        length = self.target.size(1)
        columns = [
            self.moved(self.source, torch.where(chosen, self.other_target, self.target))
            for chosen in torch.eye(length, dtype=torch.bool)
        ]
        sizes = torch.stack(columns, dim=-1).amax(dim=0)  # (outputs, inputs)
        # In a weak model the past counts for little, and a leak for as little.
        strongest = float((sizes.tril(-1) + sizes.triu(1)).max())
        grid = sizes > min(self.rounding, strongest / 100)
        picture = Picture.of(grid, causal_mask(length), "target")
        if grid.triu(1).any():
            output, later = grid.triu(1).nonzero()[0].tolist()
            key = "future-leak" if grid.tril(-1).any() else "future-leak.reversed"
            return Failed(key, picture, output=output, later=later)
        if not grid.tril(-1).any():
            return Failed("past-ignored", picture)
        shorter = self.model(self.source, self.target[:, :-1])
        if (change := _moved(shorter, self.output[:, :-1]).max()) > self.tolerance:
            return Failed("future-leak.length", change=change)
        return Passed("causal")

    def padding(self) -> Finding:
        """Each example of a ragged batch must give what it gives with no padding at all."""
        full = self.source.size(1)
        lengths = torch.tensor([2, full, 3] * self.batch)[: self.batch]
        ragged = self.source.masked_fill(torch.arange(full) >= lengths[:, None], self.pad_id)
        ended = self.target.clone()
        ended[0, -1] = self.pad_id
        self.model(ragged, ended)  # padded queries must not give NaN
        for source in (ragged, pad(ragged, (0, full), value=self.pad_id)):
            output = self.model(source, self.target)
            for row, length in enumerate(lengths[:3].tolist()):
                bare = self.model(self.source[:, :length], self.target)
                if (change := _moved(output, bare)[row].max()) > self.tolerance:
                    padded = source[row]
                    return Failed("padding-leak", bare=padded[:length], ids=padded, change=change)
        return Passed("padding")

    def order(self, *, of_target: bool) -> Findings:
        def unmoved(change: Tensor) -> bool:
            return bool(change.amax(dim=1).quantile(0.75) <= self.tolerance)

        def blind(key: str, effect: float, first: Tensor, second: Tensor) -> Finding:
            if effect < 100 * self.rounding:  # even other words hardly show, let alone their order
                return Unchecked("faint")
            return Failed(key, first=first[0], second=second[0])

        shuffled = self.source[:, [1, 0, *range(3, self.source.size(1)), 2]]
        if unmoved(self.moved(shuffled, self.target)):
            yield blind("order-blind", self.source_effect, self.source, shuffled)
            return
        yield Passed("source-order")
        if not of_target:
            return
        shuffled = self.target[:, [1, 0, *range(2, self.target.size(1))]]
        if unmoved(self.moved(self.source, shuffled)[:, 2:]):
            replaced = torch.cat([self.other_target[:, :2], self.target[:, 2:]], dim=1)
            effect = float(self.moved(self.source, replaced)[:, 2:].max())
            yield blind("order-blind.target", effect, self.target, shuffled)
            return
        # Stacked causal layers sense some order even without positions, yet they cannot tell
        # apart the places in a run of one word. Nor can relative positions, which are right, so
        # this counts only where the same test shows absolute positions in the source.
        run = self.target[:, :1].expand_as(self.target).contiguous()
        output = self.model(self.source, run)
        short, long = (self.model(self.source[:, :1].repeat(1, n), run) for n in (2, 6))
        if unmoved(_moved(output, output[:, :1])) and not unmoved(_moved(short, long)):
            yield Failed("order-blind.run", run=run[0])
        else:
            yield Passed("target-order")
