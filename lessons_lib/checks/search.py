"""Checks for lesson 07: greedy and beam search, on toy models whose best answer is known."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from lessons_lib.checks.cases import Function, Quirks, judge, plain, show
from lessons_lib.checks.crashes import Crash, call
from lessons_lib.checks.findings import Failed, Findings, Passed
from lessons_lib.checks.isolation import reseed
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check
from lessons_lib.text import BOS, EOS, UNK

_VOCAB, _MAX_CALLS = 10, 2000


class _Misuse(Exception):
    """A toy model was called in a way that no right search calls it."""

    def __init__(self, fault: Failed) -> None:
        self.fault = fault


class _Toy:
    """A `next_log_probs` that notes each prefix, and stops a search that would never end."""

    def __init__(self) -> None:
        self.asked: list[list[int]] = []

    def __call__(self, prefix: Any) -> Tensor:
        ids = plain(prefix)
        if not isinstance(ids, list) or ids[:1] != [BOS]:
            raise _Misuse(Failed("prefix-wrong", prefix=show(ids)))
        self.asked.append(ids[1:])
        if len(self.asked) > _MAX_CALLS:
            raise _Misuse(Failed("never-stops", calls=_MAX_CALLS))
        return self.after(ids[1:])

    def after(self, written: list[int]) -> Tensor:
        raise NotImplementedError


def _naming_misuse(probes: Findings) -> Findings:
    try:
        yield from probes
    except Crash as crash:
        if isinstance(crash.error, _Misuse):
            yield crash.error.fault
        elif isinstance(crash.error, ValueError) and "empty" in str(crash.error):  # from max()
            yield Failed("no-beam-left", **crash.describe())
        else:
            raise


class _Script(_Toy):
    """Prefers the given ids in turn, though never by so much that sampling would agree."""

    def __init__(self, *ids: int) -> None:
        super().__init__()
        self.ids = ids

    def __repr__(self) -> str:
        return " -> ".join(map(str, self.ids))

    def after(self, written: list[int]) -> Tensor:
        logits = torch.zeros(_VOCAB)
        logits[: UNK + 1], logits[-1] = -1.0, -2.0
        logits[self.ids[min(len(written), len(self.ids) - 1)]] = 1.0
        return logits.log_softmax(dim=0)


def check_greedy(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(next_log_probs, max_length)` returns at most that many ids, without <bos> and <eos>.

    `next_log_probs(prefix)` takes a list of ids that starts with <bos>, and returns (vocab).
    """
    return run_check("decoding", "greedy", _naming_misuse(_probe_greedy(fn)), lang=lang)


def _probe_greedy(fn: Function) -> Findings:
    outputs = []
    for seed in range(3):
        reseed(seed)
        outputs.append(plain(call(fn, _Script(5, 4, 6, 7, EOS), 8)))
    if other := [output for output in outputs if output != outputs[0]]:
        yield Failed("sampled", first=show(outputs[0]), second=show(other[0]))
        return
    cases = [
        (_Script(5, 4, EOS, 7), 5),
        (_Script(5, 4, 6, 7, 8, 4, EOS), 3),
        (_Script(6, 6, 4, EOS), 3),
        (_Script(EOS, 5), 4),
        (_Script(7, 5, 7, 5, 8, EOS), 9),
    ]
    mistakes = ("bos-kept", "eos-kept", "eos-ignored", "eos-ignored/skipped", "prefix-stuck")
    more = ("length-limit/short", "length-limit/long", "length-limit/none", "least-likely")
    yield from judge("greedy", fn, _greedy, cases, mistakes + more)


def _greedy(quirks: Quirks, script: _Script, max_length: int) -> list[int]:
    for form, change in {"short": -1, "long": 1, "none": 20}.items():
        max_length += change * (f"length-limit/{form}" in quirks)
    written: list[int] = []
    for _ in range(max_length):
        step = 0 if "prefix-stuck" in quirks else min(len(written), len(script.ids) - 1)
        written.append(_VOCAB - 1 if "least-likely" in quirks else script.ids[step])
        if written[-1] == EOS and not {"eos-ignored", "eos-ignored/skipped"} & set(quirks):
            break
    if not {"eos-kept", "eos-ignored"} & set(quirks):
        written = [token for token in written if token != EOS]
    return [BOS, *written] if "bos-kept" in quirks else written


class _Tree(_Toy):
    """Writes the given summaries with the given probabilities, and next to nothing else."""

    def __init__(self, summaries: dict[str, float], *, sticky: bool = False) -> None:
        super().__init__()
        self.sticky = sticky  # as trained models often are, it is sure that <eos> follows <eos>
        self.paths = {(*map(int, ids), EOS): chance for ids, chance in summaries.items()}

    def __repr__(self) -> str:
        return ", ".join(f"{list(path[:-1])}: {chance}" for path, chance in self.paths.items())

    def _chance(self, start: list[int]) -> float:
        return sum(p for path, p in self.paths.items() if list(path[: len(start)]) == start)

    def after(self, written: list[int]) -> Tensor:
        # A spare beam fills with words, never <eos>: a stray end would stop some right searches.
        log_probs = -30.0 - 0.1 * torch.arange(_VOCAB)
        log_probs[: UNK + 1] = -60.0
        if self.sticky and EOS in written:
            log_probs[EOS] = 0.0
        for token in range(_VOCAB):
            if chance := self._chance([*written, token]):
                log_probs[token] = math.log(chance / self._chance(written))
        return log_probs


@dataclass(frozen=True)
class _Puzzle:
    """A toy on which every right beam search writes `best`, and one mistake writes `trap`."""

    mistake: str
    summaries: dict[str, float]  # each digit is an id
    best: str
    trap: str
    beam_size: int = 2
    sticky: bool = False


_LATE_WINNER = {"46": 0.2, "47": 0.19, "48": 0.16, "56": 0.45}
_SECOND_CHILD = {"467": 0.18, "468": 0.17, "469": 0.15, "478": 0.4, "567": 0.1}
_STEADY = {"466": 0.18, "467": 0.15, "468": 0.15, "469": 0.12, "566": 0.2, "567": 0.08, "577": 0.12}
# Summaries of one length come first, where mistakes about ending and length cannot interfere.
_PUZZLES = (
    _Puzzle("scores-not-added", {"46": 0.48, "47": 0.32, "56": 0.2}, "46", "56"),
    _Puzzle("greedy-in-disguise", _LATE_WINNER, "56", "46"),
    _Puzzle("greedy-in-disguise.branches", _SECOND_CHILD, "478", "467"),
    _Puzzle("probabilities-summed", _STEADY, "566", "466", beam_size=3),
    _Puzzle("beam-size-ignored", _LATE_WINNER, "46", "56", beam_size=1),
    _Puzzle("stops-early", {"4": 0.3, "567": 0.7}, "567", "4"),
    _Puzzle("finished-beams-grow", {"4": 0.9, "567": 0.1}, "4", "567"),
    _Puzzle("no-length-penalty", {"4": 0.4, "567": 0.38, "5678": 0.22}, "567", "4"),
    _Puzzle("stops-early.leader", {"4": 0.55, "5678": 0.45}, "5678", "4"),
    _Puzzle("length-miscounted", {"4": 0.6, "56": 0.4}, "4", "56"),
    _Puzzle("length-miscounted", {"4": 0.56, "56": 0.44}, "56", "4"),
    _Puzzle("stops-early.count", {"4": 0.08, "56": 0.12, "5678": 0.8}, "5678", "56"),
    _Puzzle("finished-beams-grow.sticky", {"4": 0.55, "5678": 0.45}, "5678", "4", sticky=True),
)


def check_beam_search(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(next_log_probs, beam_size, max_length)` returns ids without <bos> and <eos>.

    The best summary has the highest log-probability / length, where the length counts <eos>.
    Finished beams may stay in the beam or be set aside.
    """
    return run_check("decoding", "beam-search", _naming_misuse(_probe_beam(fn)), lang=lang)


def _probe_beam(fn: Function) -> Findings:
    for puzzle in _PUZZLES:
        toy = _Tree(puzzle.summaries, sticky=puzzle.sticky)
        got = plain(call(fn, toy, puzzle.beam_size, 8))
        best, trap = ([*map(int, ids)] for ids in (puzzle.best, puzzle.trap))
        values: dict[str, Any] = {"toy": toy, "beams": puzzle.beam_size, "best": best}
        values["got"] = show(got)
        ids = got if isinstance(got, list) else []
        if ids[:1] == [BOS]:
            yield Failed("bos-kept.beam", **values)
            ids = ids[1:]
        if EOS in ids:
            grown = "finished-beams-grow.sticky" if puzzle.sticky else "finished-beams-grow"
            yield Failed(grown if ids[ids.index(EOS) + 1 :] else "eos-kept.beam", **values)
            ids = ids[: ids.index(EOS)]
        if ids != best:
            key = puzzle.mistake if ids == trap else "unexplained.beam"
            if key == "finished-beams-grow" and not any(EOS in asked for asked in toy.asked):
                key = "finished-beams-lost"
            elif ids[: len(best)] == best and any(EOS in asked for asked in toy.asked):
                key = "finished-beams-grow"
            yield Failed(key, **values)
            return
    yield Passed("beam-search")
    # Right searches differ on which unfinished summary to return, but not on its length.
    got = plain(call(fn, _Tree({"456789": 1.0}), 2, 3))
    yield Passed("limit") if len(got) <= 3 else Failed("length-limit.beam", got=show(got))
