"""The check for a training step that takes its batch in pieces."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from lessons_lib.checks.cases import Function, Quirks, judge
from lessons_lib.checks.findings import Failed, Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check
from lessons_lib.text import PAD

Pieces = list[tuple[Tensor, Tensor]]  # each is (source, target)

MISTAKES = (
    *("no-step", "pieces-equal", "pieces-summed", "never-divided", "padding-weighed"),
    *("bos-weighed", "rows-weighed", "last-piece-only", "no-zero-grad", "step-per-piece"),
)
# The pieces differ in their rows, their padding and their real labels.
_TARGETS = (
    [[1, 5, 2]],
    [[1, 4, 7, 6, 5, 7, 2], [1, 6, 2, 0, 0, 0, 0]],
    [[1, 7, 4, 2], [1, 4, 2, 0], [1, 5, 2, 0]],
)


class _Model(nn.Module):
    """Has three weights, so that a report can show them. Notes each forward and backward pass."""

    def __init__(self, pad_id: int) -> None:
        super().__init__()
        self.ids = torch.arange(max(8, pad_id + 1))
        self.weights = nn.Parameter(torch.zeros(3))
        self.passes: list[str] = []
        self.most_rows = 0
        self.weights.register_hook(lambda _: self.passes.append("backward"))

    def forward(self, source: Tensor, written: Tensor) -> Tensor:
        if torch.is_grad_enabled():
            self.passes.append("forward")
        self.most_rows = max(self.most_rows, len(written))
        context = written + source[:, :1]  # (batch, target)
        angles = (context[:, :, None] * self.ids)[..., None] * torch.arange(1, 4)
        return (angles.sin() @ self.weights).log_softmax(dim=-1)


def check_accumulation(fn: Function, *, pad_id: int = PAD, lang: str | None = None) -> Report:
    """`fn(model, optimizer, pieces)` moves the weights as one step on all the pieces would.

    A piece is (source, target), and `model(source, written)` gives log-probabilities. Each piece's
    backward pass must come before the next piece's forward pass.
    """
    return run_check("accumulation", "accumulation", _probe(fn, pad_id), lang=lang)


def _probe(fn: Function, pad_id: int) -> Findings:
    targets = [torch.tensor(rows) for rows in _TARGETS]
    targets = [t.where(t != pad_id, PAD).where(t != PAD, pad_id) for t in targets]
    pieces = [(4 + torch.arange(len(t))[:, None].repeat(1, 2), t) for t in targets]
    models: list[_Model] = []

    def two_steps(pieces: Pieces) -> Tensor:
        models.append(model := _Model(pad_id))
        optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
        for _ in range(2):
            fn(model, optimizer, pieces)
        return model.weights.detach()

    cases = [(pieces[:2],), (pieces,)]
    yield from judge("accumulation", two_steps, partial(_imitate, pad_id), cases, MISTAKES)
    joined = models[-1].most_rows > max(map(len, targets))
    if joined or ("forward", "forward") in pairwise(models[-1].passes):
        yield Failed("all-in-memory")


def _imitate(pad_id: int, quirks: Quirks, pieces: Pieces) -> Tensor:
    model = _Model(pad_id)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0 if "no-step" in quirks else 1.0)
    shares = _shares(quirks, [target for _, target in pieces], pad_id)
    for _ in range(2):
        for index, (source, target) in enumerate(pieces):
            starts = index == 0 and "no-zero-grad" not in quirks
            if starts or {"last-piece-only", "step-per-piece"} & set(quirks):
                optimizer.zero_grad()
            scores = model(source, target[:, :-1]).transpose(1, 2)
            loss = cross_entropy(scores, target[:, 1:], ignore_index=pad_id)
            (shares[index] * loss).backward()
            if index == len(pieces) - 1 or "step-per-piece" in quirks:
                optimizer.step()
    return model.weights.detach()


def _shares(quirks: Quirks, targets: list[Tensor], pad_id: int) -> list[float]:
    """What each piece's mean loss is multiplied by."""

    def size(target: Tensor) -> int:
        if {"pieces-equal", "pieces-summed"} & set(quirks):
            return 1
        if "rows-weighed" in quirks:
            return len(target)
        counted = target if "bos-weighed" in quirks else target[:, 1:]
        return counted.numel() if "padding-weighed" in quirks else int((counted != pad_id).sum())

    sizes = [size(target) for target in targets]
    total = 1 if {"pieces-summed", "never-divided"} & set(quirks) else sum(sizes)
    return [one / total for one in sizes]
