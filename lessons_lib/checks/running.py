"""Turn a generator of findings into a report. A whole check looks like this:

def check_double(function, *, lang=None):
    return run_check("arithmetic", "double", _probe_double(function), lang=lang)

def _probe_double(function):
    x = torch.tensor([1.0, 2.0])
    got = call(function, x)
    if fault := wrong_shape(got, x.shape):
        yield fault
    elif not close(got, 2 * x):
        yield Failed("unexplained", given=x, got=got, expected=2 * x)
    else:
        yield Passed("doubles")
"""

from collections.abc import Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from lessons_lib.checks.crashes import Blank, Crash, is_blank
from lessons_lib.checks.findings import Failed, Finding, Findings, Idle, Note, Passed, Unchecked
from lessons_lib.checks.isolation import isolated, preserved
from lessons_lib.checks.report import Report
from lessons_lib.checks.verdict import Fault, Status
from lessons_lib.checks.wording import Wording
from lessons_lib.errors import InputError
from lessons_lib.language import choose_language


def run_check(
    area: str, name: str, probes: Findings, *, lang: str | None, preserve: object = None
) -> Report:
    """Run `probes` in isolation, and word what they yield from messages/<area>.toml.

    Probes yield the likeliest fault first, and reach the student's code through `call`. `name` is a
    key under [titles]. `preserve` is the caller's module, or a method of it, to be left as it was.
    """
    wording = Wording(area, choose_language(lang))
    title = wording.say("titles", name)
    owner = getattr(preserve, "__self__", preserve)
    try:
        with isolated(), preserved(owner) if isinstance(owner, nn.Module) else nullcontext():
            findings = _collect(probes)
    except Blank:
        return Report(title, "unsolved", (), (), (), wording.lang)

    faults: dict[str, Fault] = {}
    for finding in findings:
        if isinstance(finding, Failed):
            fault = word_fault(finding, wording, wording.entry("titles", name).get("lesson", 12))
            faults.setdefault(fault.id, fault)

    def lines(table: str, *kinds: type[Finding]) -> tuple[str, ...]:
        chosen = [finding for finding in findings if isinstance(finding, kinds)]
        return tuple(dict.fromkeys(wording.say(table, one.key, **one.values) for one in chosen))

    checked, notes = lines("passed", Passed), lines("notes", Unchecked, Note)
    complete = checked and not any(isinstance(finding, Unchecked) for finding in findings)
    status: Status = "failed" if faults else "passed" if complete else "unchecked"
    idle = lines("notes", Idle)
    return Report(title, status, tuple(faults.values()), checked, notes, wording.lang, idle)


def _collect(probes: Findings) -> list[Finding]:
    findings: list[Finding] = []
    try:
        for finding in probes:
            findings.append(finding)
    except Crash as crash:
        # A fault that was found first is the better lead, and often the cause of the crash.
        if not any(isinstance(finding, Failed) for finding in findings):
            findings.append(crash.finding())
    except SystemExit as error:
        findings.append(Crash(error, ()).finding())
    except (Blank, InputError):
        raise
    except Exception as error:
        if is_blank(error):
            raise Blank from error
        findings.append(Unchecked("stopped", error=Crash(error, ()).describe()["error"]))
    return findings


def word_fault(finding: Failed, wording: Wording, lesson: int | None = None) -> Fault:
    """`lesson` is the one to reread, unless the fault names its own."""
    entry = wording.entry("faults", finding.key)
    cause, evidence, hint = (
        wording.fill(entry[part], finding.values) for part in ("cause", "evidence", "hint")
    )
    caption = wording.say("captions", finding.picture.caption) if finding.picture else ""
    fault_id = finding.key.partition(".")[0]
    return Fault(
        fault_id, cause, evidence, hint, entry.get("lesson", lesson), finding.picture, caption
    )


def wrong_shape(got: object, expected: Sequence[int]) -> Failed | None:
    """The fault, if `got` is not a tensor of the expected shape."""
    if not isinstance(got, Tensor):
        return Failed("shape.not-a-tensor", got=type(got).__name__, expected=tuple(expected))
    if got.shape != tuple(expected):
        return Failed("shape", got=tuple(got.shape), expected=tuple(expected))
    return None


def close(got: Tensor, expected: Tensor, tolerance: float = 1e-4) -> bool:
    """Whether two tensors have one shape and, rounding aside, the same numbers. NaN never does."""
    return got.shape == expected.shape and torch.allclose(
        got.double(), expected.double(), rtol=tolerance, atol=tolerance
    )
