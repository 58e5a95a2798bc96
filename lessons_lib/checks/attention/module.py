"""`check_attention`: run the probes in order, since an early fault spoils the later ones."""

from collections.abc import Callable
from contextlib import ExitStack, suppress

from torch import nn

from lessons_lib.checks.attention import masks, parameters, structure
from lessons_lib.checks.attention.old_scale import probe_scale
from lessons_lib.checks.attention.subject import (
    ALL_DIFFERENT,
    ALL_EQUAL,
    D_MODEL,
    EQUAL_LENGTHS,
    HEADS,
    MASK_CONVENTIONS,
    Sizes,
    Subject,
    WrongShape,
    random_inputs,
)
from lessons_lib.checks.crashes import Crash, call
from lessons_lib.checks.findings import Failed, Finding, Findings, Note, Passed, Unchecked
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check
from lessons_lib.errors import InputError


def check_attention(
    factory: Callable[[int, int], nn.Module],
    *,
    batch_first: bool = True,
    mask: str | None = "keep",
    lang: str | None = None,
) -> Report:
    """Judge a multi-head attention module by its behaviour, and name its mistake.

    `factory(d_model, n_heads)` builds the module, so a class will do. The module is called as
    `(query, key, value, mask)`, and returns the output or a tuple that starts with it. Its mask is
    None or broadcasts to (batch, heads, queries, keys).

    `mask` declares what a mask means: "keep" (True may attend), "hide" (True is hidden), "additive"
    (0 and -inf), or None if the module takes no mask yet.
    """
    if isinstance(factory, nn.Module) or not callable(factory):
        raise InputError(
            "check_attention builds the module itself. Pass the class, as in "
            "check_attention(MyAttention), or a function of (d_model, n_heads)."
        )
    if mask not in (*MASK_CONVENTIONS, None):
        raise InputError(f'mask={mask!r} is unknown. Use "keep", "hide", "additive" or None.')
    return run_check("attention", "attention", _probe(factory, batch_first, mask), lang=lang)


def _probe(
    factory: Callable[[int, int], nn.Module], batch_first: bool, convention: str | None
) -> Findings:
    module = call(factory, D_MODEL, HEADS)
    if not isinstance(module, nn.Module):
        yield Failed("untrainable.not-a-module", got=type(module).__name__)
        return
    with ExitStack() as cleanup:
        subject = Subject(factory, module, batch_first, convention, cleanup)
        try:
            as_built = subject(random_inputs(ALL_DIFFERENT))
        except (Crash, WrongShape) as error:
            yield from _explain_refusal(subject, error.finding())
            return
        try:
            yield from _probe_running_module(subject)
        except WrongShape as error:
            yield error.finding()
        if not as_built.isfinite().all():  # with its own weights, which the probes replace
            yield Failed("nan")


def _explain_refusal(subject: Subject, refusal: Failed) -> Findings:
    """Many mistakes raise only when sizes differ. At equal sizes they show what they are."""
    for sizes, note in ((EQUAL_LENGTHS, "equal-lengths"), (ALL_EQUAL, "equal-sizes")):
        with suppress(Crash, WrongShape):
            fault = _unstable(subject, sizes) or _misshapen(subject, sizes)
            if fault and not fault.key.startswith("unexplained"):
                yield fault
            else:
                yield from (refusal, Note(note))
            return
    yield refusal


def _unstable(subject: Subject, sizes: Sizes) -> Failed | None:
    subject(random_inputs(sizes))  # lazy layers make their weights now
    if fault := parameters.unregistered_weights(subject, sizes):
        return fault
    subject.randomize(sizes)
    if not subject(random_inputs(sizes)).isfinite().all():
        return Failed("nan")
    return parameters.unrepeatable(subject, sizes)


def _misshapen(subject: Subject, sizes: Sizes) -> Failed | None:
    return (
        structure.batch_leak(subject, sizes)
        or structure.miswired_inputs(subject, sizes)
        or structure.misplaced_heads(subject, sizes)
        or structure.not_an_average(subject, sizes)
    )


def _probe_running_module(subject: Subject) -> Findings:
    if fault := _unstable(subject, ALL_DIFFERENT):
        yield fault
        return
    yield Passed("repeatable")
    if fault := _misshapen(subject, ALL_DIFFERENT) or _misshapen(subject, ALL_EQUAL):
        yield fault
        return
    yield from map(Passed, ("examples", "mixing", "average"))
    if structure.depends_on_position(subject, ALL_DIFFERENT):
        # Rotary positions are no mistake, but a scrambled key would show through a mask.
        deliberate = subject.convention is not None and masks.hides_keys(subject)
        yield Unchecked("positions") if deliberate else Failed("unexplained.order")
        return
    # These faults do not spoil each other's probes, so all are reported, the named ones first.
    findings: list[Finding] = []
    try:
        findings.extend(_probe_details(subject))
    except (Crash, WrongShape) as error:
        findings.append(error.finding())
    yield from sorted(findings, key=lambda one: one.key.startswith(("unexplained", "crash")))


def _probe_details(subject: Subject) -> Findings:
    yield from masks.probe_masks(subject) if subject.convention else [Note("no-mask")]
    heads = structure.identical_heads(subject)
    yield heads or Passed("heads")
    if not heads:
        yield probe_scale(subject)
        subject.randomize(ALL_DIFFERENT)
    if fault := structure.special_cases(subject):
        yield fault
    yield from parameters.probe_training(subject)
