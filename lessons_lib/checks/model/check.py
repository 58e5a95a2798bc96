"""`check_model`: find out how to call the model, probe it from outside, and then look inside."""

from collections import defaultdict
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from lessons_lib.checks.cases import Function
from lessons_lib.checks.crashes import Crash
from lessons_lib.checks.findings import Failed, Finding, Findings, Note, Passed, Unchecked
from lessons_lib.checks.layers import reuse_fault
from lessons_lib.checks.model import inside, wiring
from lessons_lib.checks.model.behaviour import Experiment, probe_behaviour
from lessons_lib.checks.model.declared import Declared, declared_by
from lessons_lib.checks.model.fitting import fit
from lessons_lib.checks.model.subject import Subject, Unusable
from lessons_lib.checks.model.tracing import Trace
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check
from lessons_lib.checks.wording import Wording
from lessons_lib.errors import InputError
from lessons_lib.text import PAD, UNK

# (batch, source, target). Equal sizes let a wrong axis broadcast silently instead of crashing.
_SIZES = ((6, 7, 5), (4, 4, 4))
_CONVENTIONS = ("keep", "hide", "additive")
# What these do to the outputs looks like other mistakes, so they are reported first.
_CAUSES = (
    *("untrainable", "dropout-in-eval", "heads-not-tokens", "softmax-axis", "batch-leak"),
    *("mask-after-softmax", "split-by-reshape", "merge-by-reshape", "rope-axis", "future-leak"),
)


def check_model(
    fn: Function,
    *,
    causal: bool | None = None,
    mask: str | None = None,
    batch_first: bool = True,
    call: Function | None = None,
    vocab_size: int | None = None,
    pad_id: int | None = None,
    allow: Collection[str] = (),
    lang: str | None = None,
) -> Report:
    """`fn(ids)` or `fn(source, target)` gives scores at each position, or an object with them.

    The model may be trained or not. A module is probed in eval mode, with its tiny weights made
    larger, and is then put back as it was. Masks and lengths that it asks for are made for it.

    `causal=False` declares an encoder, and `mask` what its masks mean: "keep", "hide" or
    "additive". `call(model, ids)` or `call(model, source, target)` stands in for an unusual call.
    Only ids below `vocab_size` are used: by default 12, or the width of the output if that is less.
    `pad_id` is by default the one that the model keeps, or 0.
    `allow` lists the ids of faults that are meant.
    """
    if not callable(fn) or isinstance(fn, type):
        raise InputError("check_model takes a model that is built, such as MyModel(vocab_size).")
    if vocab_size is not None and vocab_size < 5:
        raise InputError(f"vocab_size={vocab_size} leaves too few ids to probe. Give 5 or more.")
    if mask not in (None, *_CONVENTIONS):
        raise InputError(f'mask={mask!r} is no convention. Use "keep", "hide" or "additive".')
    own = declared_by(fn)
    causal, pad_id = (
        own.causal if causal is None else causal,
        own.pad_id if pad_id is None else pad_id,
    )
    declared = replace(own, causal=causal, pad_id=pad_id, mask=mask or own.mask)
    probes = _probe_model(fn, partial(call, fn) if call else fn, declared, batch_first, vocab_size)
    layers: dict[str, list[str]] = defaultdict(list)
    sorted_out = _sort_out(probes, [allow] if isinstance(allow, str) else allow, layers)
    return _with_layers(run_check("model", "model", sorted_out, lang=lang, preserve=fn), layers)


def _sort_out(probes: Findings, allow: Collection[str], layers: dict[str, list[str]]) -> Findings:
    """Put causes before their symptoms, and gather the layers of each fault in `layers`."""
    findings: list[Finding] = []
    try:
        findings.extend(probes)
    except Unusable as unusable:
        findings.append(unusable.finding)
    finally:  # what was found before a crash still counts
        wrong = {_id(one) for one in findings if isinstance(one, Failed | Unchecked)}
        if any(fault.startswith("rope-") for fault in wrong):
            wrong.add("rotary")
        for finding in sorted(findings, key=_rank):
            if isinstance(finding, Failed | Unchecked) and _id(finding) in allow:
                yield Note("allowed", name=_id(finding))
            elif not (isinstance(finding, Passed) and finding.key in wrong):
                if isinstance(finding, Failed) and (layer := finding.values.get("layer")):
                    layers[_id(finding)].append(str(layer))
                yield finding


def _rank(finding: Finding) -> int:
    is_cause = isinstance(finding, Failed) and _id(finding) in _CAUSES
    return _CAUSES.index(_id(finding)) if is_cause else len(_CAUSES)


def _id(finding: Finding) -> str:
    return finding.key.partition(".")[0]


def _with_layers(report: Report, layers: dict[str, list[str]]) -> Report:
    faults = []
    for fault in report.faults:
        if names := tuple(dict.fromkeys(layers[fault.id])):
            listed = ", ".join(f"`{name}`" for name in names[:4]) + ", ..." * (len(names) > 4)
            where = Wording("model", report.lang).say("labels", "where", layers=listed)
            fault = replace(fault, evidence=f"{fault.evidence}\n{where}", layers=names)
        faults.append(fault)
    return replace(report, faults=tuple(faults))


def _probe_model(
    fn: Function, function: Function, declared: Declared, batch_first: bool, vocab_size: int | None
) -> Findings:
    if isinstance(function, nn.Module) and type(function).forward is nn.Module.forward:
        yield Unchecked("no-forward")
        return
    owner = getattr(fn, "__self__", fn)
    given = owner.eval() if isinstance(owner, nn.Module) else nn.Module()
    for tensor in (*given.parameters(), *given.buffers()):
        if tensor.dtype in (torch.float16, torch.bfloat16):
            tensor.data = tensor.data.float()
    device = next(given.parameters(), torch.empty(0)).device
    pad_id = PAD if declared.pad_id is None else declared.pad_id
    subject = Subject(function, declared.causal, pad_id, batch_first, device)
    with _awake(given):
        conventions: tuple[str, ...] = (
            ("hide", "keep", "additive") if _uses_torchs(given) else _CONVENTIONS
        )
        conventions = (declared.mask,) if declared.mask else conventions
        subject = fit(subject, _ordinary(vocab_size or 5, pad_id), conventions)
        if unknown := subject.given("unknown"):
            yield Unchecked("signature", name=unknown[0].name)
            return
        model = given if given is owner else _behind(subject)
        padded = declared.pad_id is not None or bool(subject.given("padding", "lengths"))
        subject = replace(subject, expects_padding=padded)
        yield from _about_masks(subject, model, declared)
        words = yield from _probe_outside(subject, model, vocab_size)
    yield from _probe_inside(subject, model, words, declared)


@contextmanager
def _awake(module: nn.Module) -> Iterator[None]:
    """Weights that start at or near zero hide the wiring, so give them an ordinary size."""
    asleep = []
    for name, parameter in module.named_parameters():
        if nn.parameter.is_lazy(parameter) or not parameter.requires_grad:
            continue
        if name.endswith("bias") and parameter.dim() == 1:
            continue
        ordinary = 0.5 * parameter.size(-1) ** -0.5 if parameter.dim() else 0.5
        if parameter.detach().square().mean().sqrt() < ordinary / 2:
            asleep.append((parameter, parameter.data))
            parameter.data = parameter.data + ordinary * torch.randn(parameter.shape).to(parameter)
    yield
    for parameter, data in asleep:
        parameter.data = data


def _behind(subject: Subject) -> nn.Module:
    """The modules that a function calls, so that their layers can be named."""
    ran: list[nn.Module] = []
    hook = nn.modules.module.register_module_forward_pre_hook(lambda part, _: ran.append(part))
    with hook, suppress(Crash):
        subject.run(*subject.sample(_ordinary(5, subject.pad_id)))
    inner = {child for part in ran for child in part.modules() if child is not part}
    outer = [part for part in dict.fromkeys(ran) if part not in inner]
    return outer[0] if len(outer) == 1 else nn.ModuleList(outer)


def _about_masks(subject: Subject, model: nn.Module, declared: Declared) -> Findings:
    if not (
        names := [one.name for one in subject.given("padding", "causal", "lengths") if one.name]
    ):
        return
    yield Note("masks-made", names=", ".join(names))
    # An inverted mask works under the other convention, so that needs a sign that it is meant.
    marks_padding = all("pad" in name for name in names) and subject.masks.convention == "hide"
    if not (
        subject.masks.convention == "keep" or declared.mask or _uses_torchs(model) or marks_padding
    ):
        yield Unchecked("convention", mask=subject.masks.convention)


def _uses_torchs(model: nn.Module) -> bool:
    """To torch's own attention, True means hidden."""
    return any(isinstance(part, nn.MultiheadAttention) for part in model.modules())


def _ordinary(vocab_size: int, pad_id: int) -> Tensor:
    """The ids to probe with: ordinary words if there are enough, and never padding."""
    usable = [index for index in range(min(vocab_size, 40)) if index != pad_id]
    ordinary = [index for index in usable if index > UNK]
    return torch.tensor(ordinary if len(ordinary) >= 4 else usable[-4:])


def _vocab_size(subject: Subject, sizes: tuple[int, ...]) -> int:
    batch, *lengths = sizes
    word = UNK if subject.pad_id != UNK else UNK - 1
    first, *rest = (torch.full((batch, length), word) for length in lengths[-subject.texts :])
    width = subject(first, *rest).size(-1)
    if rest:
        with suppress(Crash):  # a copying model has one more column for each source position
            longer = subject(torch.cat([first, first[:, :1]], dim=1), *rest)
            width -= first.size(1) * (longer.size(-1) > width)
    return min(12, width) if width > 4 else 12  # so few are classes, not words


def _within_reach(subject: Subject, sizes: tuple[int, ...]) -> tuple[int, ...]:
    """A model with a cache of a fixed size may take only a few examples at once."""
    for batch in (sizes[0], 3):
        with suppress(Crash):
            _vocab_size(subject, (batch, *sizes[1:]))
            return (batch, *sizes[1:])
    return sizes


def _probe_outside(
    subject: Subject, model: nn.Module, vocab_size: int | None
) -> Generator[Finding, None, Tensor]:
    """Returns the words that it used."""
    crashes = []
    for wanted in _SIZES:
        sizes = _within_reach(subject, wanted)
        try:
            words = _ordinary(vocab_size or _vocab_size(subject, sizes), subject.pad_id)
            yield from probe_behaviour(Experiment(subject, model, words, sizes))
        except Crash as crash:
            crashes.append(crash)
    if crashes:
        raise crashes[0]
    return words


def _probe_inside(
    subject: Subject, model: nn.Module, words: Tensor, declared: Declared
) -> Findings:
    ids = subject.sample(words)
    if found := inside.attentions(subject, model, ids):
        yield from inside.probe_weights(subject, found, ids)
        yield from inside.probe_scores(subject, model, found, ids, declared.divisors)
    else:
        yield Note("no-attention")
    if fault := reuse_fault(model, lambda: subject.run(*ids)):
        yield fault
    try:
        trace = Trace(subject, model, subject.sample(words, (9, 8)))
    except Crash:  # it may have too few positions
        trace = Trace(subject, model, ids)
    layers = {attention.name for attention in found}
    yield from wiring.probe_table(trace)
    if found:
        yield from wiring.probe_residuals(trace, layers)
    yield from wiring.probe_parts(trace, model, layers)
    yield Note("not-examined")
