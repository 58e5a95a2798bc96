"""Checks for lesson 10: spare ids, and the mix of writing and copying."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from lessons_lib.checks.cases import Function, Quirks, changed_input, judge
from lessons_lib.checks.findings import Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check
from lessons_lib.text import SPECIAL_TOKENS, UNK


def check_copy_mix(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(generated, weights, gate, source)` returns probabilities (batch, target, vocab + source).

    `generated` is (batch, target, vocab), and `weights` (batch, target, source). `gate` is the
    chance of generating, (batch, target, 1). `source` is (batch, source); ids ≥ vocab are spare.
    """
    return run_check("copying", "copy-mix", _probe_mix(fn), lang=lang)


def _probe_mix(fn: Function) -> Findings:
    generated, weights = torch.tensor([[[0.1, 0.2, 0.3, 0.4]]]), torch.tensor([[[0.5, 0.3, 0.2]]])
    tiny = (generated, weights, torch.tensor([[[0.8]]]), torch.tensor([[2, 5, 2]]))
    larger = (
        *(torch.randn(2, 3, width).softmax(dim=-1) for width in (7, 5)),
        torch.rand(2, 3, 1),
        torch.tensor([[4, 8, 4, 8, 2], [7, 5, 6, 10, 2]]),
    )
    mistakes = (
        *("repeats-overwritten", "repeats-overwritten/all", "generated-overwritten"),
        *("gate-reversed", "gate-missing", "gate-missing/generated", "gate-missing/copied"),
        *("spare-ids-dropped", "spare-ids-dropped/unk", "spare-ids-dropped/narrow", "by-position"),
    )
    yield from judge("copy-mix", fn, _mix, [tiny, larger], (*mistakes, "first-step-only"))
    yield from changed_input(fn, *tiny)


def _mix(quirks: Quirks, generated: Tensor, weights: Tensor, gate: Tensor, ids: Tensor) -> Tensor:
    vocab = generated.size(-1)
    gate = 1 - gate if "gate-reversed" in quirks else gate
    if not {"gate-missing", "gate-missing/generated"} & set(quirks):
        generated = gate * generated
    if not {"gate-missing", "gate-missing/copied"} & set(quirks):
        weights = (1 - gate) * weights
    if "by-position" in quirks:
        return torch.cat([generated, weights], dim=-1)
    if "spare-ids-dropped/unk" in quirks:
        ids = ids.masked_fill(ids >= vocab, UNK)
    written, index = pad(generated, (0, ids.size(1))), ids[:, None, :].expand_as(weights)
    index = index[:, :1] if "first-step-only" in quirks else index
    if "repeats-overwritten/all" in quirks:
        return written.scatter(-1, index, weights)
    put = torch.scatter if "repeats-overwritten" in quirks else torch.scatter_add
    copied = put(torch.zeros_like(written), -1, index, weights)
    mixed = copied + written * (copied == 0 if "generated-overwritten" in quirks else 1)
    if "spare-ids-dropped" in quirks:
        mixed[..., vocab:] = 0
    return mixed[..., :vocab] if "spare-ids-dropped/narrow" in quirks else mixed


def check_spare_ids(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(tokens, ids)` gives an unknown token len(ids) + the position where it first stands."""
    return run_check("copying", "spare-ids", _probe_spare_ids(fn), lang=lang)


def _probe_spare_ids(fn: Function) -> Findings:
    ids = {token: index for index, token in enumerate([*SPECIAL_TOKENS, "队", "胜"])}
    texts = ("队胜犇", "犇队胜犇", "队淼胜犇淼垚", "胜队")
    cases = [(list(text), ids) for text in texts]
    mistakes = ("repeat-renumbered", "repeat-renumbered/last", "numbered-in-turn", "no-spare-id")
    yield from judge("spare-ids", fn, _spare_ids, cases, (*mistakes, "offset", "offset/one"))
    yield from changed_input(lambda ids, tokens: fn(tokens, ids), ids, cases[0][0])


def _spare_ids(quirks: Quirks, tokens: list[str], ids: dict[str, int]) -> list[int]:
    unknown = list(dict.fromkeys(token for token in tokens if token not in ids))

    def spare(position: int, token: str) -> int:
        if "no-spare-id" in quirks:
            return UNK
        if "numbered-in-turn" in quirks:
            position = unknown.index(token)
        elif "repeat-renumbered/last" in quirks:
            position = len(tokens) - 1 - tokens[::-1].index(token)
        elif "repeat-renumbered" not in quirks:
            position = tokens.index(token)
        return position + (0 if "offset" in quirks else len(ids)) + ("offset/one" in quirks)

    return [ids[token] if token in ids else spare(i, token) for i, token in enumerate(tokens)]
