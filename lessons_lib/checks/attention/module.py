"""`check_attention`: run the probes in order, since an early fault spoils the later ones."""

import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace

import torch
from torch import nn
from torch.backends import mha

from lessons_lib.checks.attention import parameters, structure, weights
from lessons_lib.checks.attention.building import DESIGNS, Built, Obstacle, build
from lessons_lib.checks.attention.calling import Signature
from lessons_lib.checks.attention.fitting import fit, lengths, likeliest, refusal, runs
from lessons_lib.checks.attention.masks import probe_masks
from lessons_lib.checks.attention.rotary import judge_rotary, rotated_too_early
from lessons_lib.checks.attention.scale import judge_scale
from lessons_lib.checks.attention.subject import (
    MASK_CONVENTIONS,
    Inputs,
    Sizes,
    Subject,
    WrongShape,
)
from lessons_lib.checks.crashes import Crash, call
from lessons_lib.checks.findings import Failed, Finding, Findings, Note, Passed, Unchecked
from lessons_lib.checks.isolation import preserved
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check
from lessons_lib.errors import InputError


def check_attention(
    factory: Callable[..., nn.Module] | nn.Module,
    *,
    batch_first: bool = True,
    mask: str | None = "keep",
    causal: bool = False,
    call: Callable[..., object] | None = None,
    lang: str | None = None,
) -> Report:
    """Judge an attention module by its behaviour, and name its mistake.

    `factory` is a class, a function such as `lambda d_model, n_heads: ...`, or a module. The module
    takes `(x)`, `(x, mask)`, `(x, memory, mask)` or `(query, key, value, mask)`, and returns the
    output or a tuple that holds it. For any other signature, give one of those to `call`, as in
    `call=lambda module, x, mask: module(x, cos, sin, mask)`.

    `mask` declares what a mask means: "keep" (True may attend), "hide" (True is hidden), "additive"
    (0 and -inf), or None to leave masks out. `causal` declares that it hides the future by itself.
    """
    if not callable(factory):
        raise InputError("Pass the class, as in check_attention(MyAttention), or a module.")
    if call is not None and not callable(call):
        raise InputError("call= takes a function, such as lambda module, x, mask: module(x, mask).")
    if mask not in (*MASK_CONVENTIONS, None):
        raise InputError(f'mask={mask!r} is unknown. Use "keep", "hide", "additive" or None.')

    def declare(module: nn.Module) -> Subject:
        return Subject(Signature.of(module, call), batch_first, mask, causal)

    return run_check("attention", "attention", _probe(factory, declare, causal), lang=lang)


def _probe(factory: object, declare: Callable[[nn.Module], Subject], causal: bool) -> Findings:
    """Try one design after another, until the module can be built and called."""
    refusals: list[Findings] = []
    with ExitStack() as cleanup:
        # torch's fast path takes masks that its usual path, which training uses, refuses.
        cleanup.callback(mha.set_fastpath_enabled, mha.get_fastpath_enabled())
        mha.set_fastpath_enabled(False)
        for design in DESIGNS:
            try:
                built = build(factory, design, causal=causal)
                cleanup.enter_context(preserved(built.module))  # its owner may still need it
                _prepare(built.module)
                subject = replace(declare(built.module), heads=design.heads)
            except (Crash, Obstacle) as error:
                refusals.append(iter([error.finding()]))
                continue
            for length in lengths(built.module, design.heads):
                if fitted := fit(replace(subject, sizes=Sizes(3, length, length)), built):
                    yield from _in_order(_probe_subject(fitted, built))
                    return
            refusals.append(_explain_refusal(subject, built))
            if not (built.d_model or built.heads):
                break
        yield from refusals[0]


def _prepare(module: nn.Module) -> None:
    call(module.eval)
    if any(one.dtype in (torch.float16, torch.bfloat16) for one in module.parameters()):
        module.float()


def _in_order(probes: Findings) -> list[Finding]:
    """Faults with a name come before those without one."""
    findings: list[Finding] = []
    try:
        findings.extend(probes)
    except (Crash, WrongShape) as error:
        findings.append(error.finding())
    return sorted(findings, key=lambda one: one.key.startswith(("unexplained", "crash", "nan")))


def _explain_refusal(subject: Subject, built: Built) -> Findings:
    """Many mistakes raise only when sizes differ. At equal sizes they show what they are."""
    equal = fit(replace(subject, sizes=Sizes(*[subject.heads] * 3)), built)
    if equal:
        with suppress(Crash, WrongShape):
            equal.randomize()
            faults = [_unstable(equal) or _misshapen(equal), *judge_rotary(equal)]
            for fault in faults:
                if isinstance(fault, Failed) and not fault.key.startswith("unexplained"):
                    yield fault
                    return
    failing = replace(equal, sizes=subject.sizes) if equal else likeliest(subject, built)
    finding, doubts = refusal(failing), subject.signature.doubts()
    assert finding
    if doubts and not equal:
        error = finding.values.get("error", finding.values.get("got"))
        yield Unchecked("guessed", names=", ".join(doubts), error=error)
    else:
        yield from [finding, Note("equal-sizes")] if equal else [finding]


def _unstable(subject: Subject) -> Failed | None:
    return parameters.unregistered_weights(subject) or parameters.unrepeatable(subject)


def _misshapen(subject: Subject) -> Failed | None:
    return (
        structure.batch_leak(subject)
        or structure.wrong_split(subject)
        or structure.wrong_merge(subject)
        or weights.not_an_average(subject)
        or structure.miswired_inputs(subject)
    )


def _probe_subject(subject: Subject, built: Built) -> Findings:
    with preserved(subject.module):
        subject.randomize()
        for finding in _probe_foundations(subject):
            yield finding
            if isinstance(finding, Failed):
                return
        # From here on the faults do not spoil each other's probes, so all are reported.
        seen = weights.seen_unmasked(subject)
        subject = replace(subject, unmasked=None if seen.all() else seen)
        callers = [subject]
        for other in _other_calls(subject):
            if not runs(other):
                yield from _refused(subject, other)
            elif fault := _misshapen(other):
                yield fault
                return
            else:
                callers.append(other)
        sizes = [one.sizes for one in callers[1:] if one.arity == subject.arity]
        yield from probe_masks(subject, sizes)
        if fault := weights.wrong_heads(subject, built.heads):
            yield fault
        elif subject.heads > 1 and subject.weights() is not None:
            yield Passed("heads")
        later: list[Finding | None] = [weights.overflows(subject)]
        later += [*map(structure.special_cases, callers), *parameters.probe_training(callers)]
    yield from _probe_as_built(subject)
    yield from filter(None, later)


def _probe_foundations(subject: Subject) -> Findings:
    """Nothing may follow the first fault among these."""
    yield _unstable(subject) or Passed("repeatable")
    yield _misshapen(subject) or Passed("examples")
    if subject.arity < subject.signature.arities()[0]:
        yield Note("spare-inputs")
    built_in = list(weights.probe_built_in_mask(subject, weights.seen_unmasked(subject)))
    explained = isinstance(built_in[0], Failed) and not built_in[0].key.startswith("unexplained")
    if not explained and not subject().isfinite().all():
        yield Failed("nan")
    yield from built_in
    yield Passed("average") if subject.weights() is not None else Note("sums")


def _other_calls(subject: Subject) -> list[Subject]:
    """With a memory, and with more keys than queries."""
    calls, (batch, queries, _) = [], subject.sizes
    arity = max(subject.signature.arities()[1:], default=subject.arity)  # with optional inputs
    # transformers lists a memory in every signature, and a flag says whether it is meant.
    unmeant = any(re.search("cross", k) and v is False for k, v in vars(subject.module).items())
    if subject.unmasked is None and arity > 1 and not (unmeant and subject.arity == 1):
        cross = replace(subject, arity=arity)
        calls += [cross] * (arity != subject.arity)
        if runs(cross):
            calls.append(replace(cross, sizes=Sizes(batch, queries, queries + 2)))
    return calls


def _refused(subject: Subject, other: Subject) -> Findings:
    """Only plain attention that takes a memory has to run with more keys than queries."""
    if other.sizes.queries == other.sizes.keys:
        yield from [Note("no-memory")] * (other.arity != subject.arity)
        return
    if not structure.depends_on_position(subject):
        yield from filter(None, [refusal(other)])
    yield Note("equal-lengths")


def _probe_as_built(subject: Subject) -> Findings:
    """With the module's own weights, since a scale may be part of them."""
    if not subject().isfinite().all():
        yield Failed("nan")
    found = subject.watch()
    if not any(one.weights.size(-2) == subject.sizes.queries for one in found):
        yield Unchecked("unobserved")
        return
    rotary = list(judge_rotary(subject))
    level = Inputs(*(x[:, :1].expand_as(x) for x in subject.inputs()))
    silent = Inputs(*map(torch.zeros_like, level))
    yield from rotary or rotated_too_early(subject.watch(level), subject.watch(silent))
    if subject.tables and subject.tables.kind != "positions":
        yield Note("angles")
    if not any(finding.key == "rope-layout" for finding in rotary):  # it changes lengths
        yield from judge_scale(subject)
