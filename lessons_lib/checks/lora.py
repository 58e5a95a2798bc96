"""The checks of LoRA: the layer, its merge, and a blend of two adapters."""

from functools import partial

import torch
from torch import Tensor, nn

from lessons_lib.checks.cases import Function, Quirks, judge, mismatch
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings, Passed
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import close, run_check, wrong_shape
from lessons_lib.pretrained import LoRA

Adapter = tuple[Tensor, Tensor]  # up, down
N_IN, N_OUT, RANK, SCALE = 5, 4, 3, 0.5
WEIGHT_MISTAKES = (
    *("scale-ignored", "scale-misplaced", "scale-misplaced/twice", "scale-misplaced/rank"),
    *("base-dropped", "change-unused"),
)
OUTPUT_MISTAKES = (*WEIGHT_MISTAKES, "bias-lost", "activation-added")
BLEND_MISTAKES = (
    *("matrices-averaged", "share-squared", "share-reversed"),
    *("share-ignored", "share-ignored/half", "share-ignored/first"),
)


def check_lora(factory: Function, *, lang: str | None = None) -> Report:
    """`factory(base, rank, scale)` is a module with `base`, and the parameters `down` and `up`.

    They are (rank, in) and (out, rank). Either may be the one that starts at zero.
    """
    return run_check("lora", "lora", _probe_layer(factory), lang=lang)


def check_merge_lora(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(layer)` takes a `LoRA`, and returns a new `nn.Linear` that gives the same output."""
    return run_check("lora", "merge-lora", _probe_merge(fn), lang=lang)


def check_blend_lora(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(first, second, share)` takes two pairs `(up, down)`, and returns one.

    Its change is (1 − share) of the first's and `share` of the second's, and its rank their sum.
    """
    return run_check("lora", "blend-lora", _probe_blend(fn), lang=lang)


def _probe_layer(factory: Function) -> Findings:
    base = nn.Linear(N_IN, N_OUT)
    layer = call(factory, base, RANK, SCALE)
    if getattr(layer, "base", None) is not base:
        yield Failed("base-replaced")
        return
    for part, shape in {"down": (RANK, N_IN), "up": (N_OUT, RANK)}.items():
        matrix = getattr(layer, part, None)
        if not isinstance(matrix, nn.Parameter) or not matrix.requires_grad:
            yield Failed("not-trainable", part=part)
            return
        if matrix.shape != shape:
            yield Failed("matrix-shape", part=part, got=tuple(matrix.shape), expected=shape)
            return
    learning = [name for name, weight in base.named_parameters() if weight.requires_grad]
    yield Failed("base-trainable", part=learning[0]) if learning else Passed("frozen")
    yield _start(layer.up, layer.down)
    yield from _trained(layer)


def _start(up: Tensor, down: Tensor) -> Failed | Passed:
    filled = [matrix for matrix in (up, down) if matrix.any()]
    if len(filled) != 1:
        return Failed("neither-zero" if filled else "both-zero")
    if (rank := int(torch.linalg.matrix_rank(filled[0].detach()))) < RANK:
        return Failed("rows-alike", got=rank, expected=RANK)
    return Passed("start")


def _trained(layer: nn.Module) -> Findings:
    """What the layer computes once both matrices have moved."""
    weight, bias, up, down = map(layer.get_parameter, ("base.weight", "base.bias", "up", "down"))
    nn.init.normal_(up), nn.init.normal_(down)
    before, x = weight.clone(), torch.randn(2, 3, N_IN, requires_grad=True)
    got = call(layer, x)
    if fault := wrong_shape(got, (2, 3, N_OUT)):
        yield fault
        return
    if not close(layer.get_parameter("base.weight"), before):
        yield Failed("merged-twice.forward")
        return
    imitate = partial(_output, weight, bias, up, down)
    cases = [(torch.tensor([1.0, 0.0, -2.0, 0.0, 0.0]),), (x.detach(),)]
    findings = list(judge("output", layer, imitate, cases, OUTPUT_MISTAKES))
    yield from findings
    if not any(isinstance(finding, Failed) for finding in findings):
        sources = {"x": x, "up": up, "down": down}
        ours, theirs = (_gradients(y, list(sources.values())) for y in (imitate((), x), got))
        cut = [name for name, a, b in zip(sources, ours, theirs, strict=True) if not close(a, b)]
        yield Failed("gradient-cut", part=cut[0]) if cut else Passed("gradients")


def _gradients(output: Tensor, sources: list[Tensor]) -> tuple[Tensor, ...]:
    connected = output.square().sum() + sum(0 * source.sum() for source in sources)
    return torch.autograd.grad(connected, sources)


def _weight(quirks: Quirks, weight: Tensor, up: Tensor, down: Tensor) -> Tensor:
    scales = {"scale-ignored": 1, "scale-misplaced/twice": SCALE**2, "change-unused": 0}
    scales["scale-misplaced/rank"] = SCALE / len(down)
    change = next((scales[quirk] for quirk in quirks if quirk in scales), SCALE) * up @ down
    change = change.T if "transposed" in quirks else change
    kept = 0 if "base-dropped" in quirks else SCALE if "scale-misplaced" in quirks else 1
    return kept * weight + change


def _output(
    weight: Tensor, bias: Tensor, up: Tensor, down: Tensor, quirks: Quirks, x: Tensor
) -> Tensor:
    if "activation-added" in quirks:
        return x @ weight.T + bias + SCALE * (x @ down.T).relu() @ up.T
    lost = "bias-lost" in quirks or "base-dropped" in quirks
    kept = 0 if lost else SCALE if "scale-misplaced" in quirks else 1
    return x @ _weight(quirks, weight, up, down).T + kept * bias


def _lora(weight: Tensor, up: Tensor, down: Tensor) -> LoRA:
    layer = LoRA(nn.Linear(weight.size(1), len(weight)), len(down), SCALE)
    bias = torch.arange(1.0, 1 + len(weight))
    layer.load_state_dict({"base.weight": weight, "base.bias": bias, "up": up, "down": down})
    return layer


def _probe_merge(fn: Function) -> Findings:
    tiny = torch.eye(2), torch.tensor([[2.0], [0.0]]), torch.tensor([[1.0, 3.0]])
    square = torch.randn(3, 3), torch.randn(3, 2), torch.randn(2, 3)
    oblong = torch.randn(N_OUT, N_IN), torch.randn(N_OUT, RANK), torch.randn(RANK, N_IN)
    layer = _lora(*tiny)
    got = call(fn, layer)
    if not isinstance(got, nn.Linear):
        yield Failed("not-linear", got=type(got).__name__)
    elif not close(layer.base.weight, tiny[0]):
        yield Failed("merged-twice")
    else:
        # A square weight lets a transposed change through, so it can be named.
        yield from _judge_merge(fn, [tiny, square], (*WEIGHT_MISTAKES, "transposed"))
        if got.bias is None or not close(got.bias, layer.base.bias):
            yield mismatch("bias-lost", (layer.base.bias,), got.bias, layer.base.bias)
        yield from _judge_merge(fn, [oblong], WEIGHT_MISTAKES)


def _judge_merge(fn: Function, cases: list[tuple[Tensor, ...]], mistakes: Quirks) -> Findings:
    """The evidence names each matrix, and the scale."""
    named = [(dict(zip(("W", "up", "down"), c, strict=True), scale=SCALE),) for c in cases]

    def merged(given: dict[str, Tensor]) -> Tensor:
        return fn(_lora(given["W"], given["up"], given["down"])).weight

    def imitate(quirks: Quirks, given: dict[str, Tensor]) -> Tensor:
        return _weight(quirks, given["W"], given["up"], given["down"])

    return judge("weight", merged, imitate, named, mistakes)


def _probe_blend(fn: Function) -> Findings:
    def adapter(rank: int) -> Adapter:
        return torch.randn(7, rank), torch.randn(rank, 6)

    def change(*case: object) -> Tensor:
        return torch.matmul(*fn(*case))

    first = torch.tensor([[1.0], [0.0]]), torch.tensor([[4.0, 0.0]])
    second = torch.tensor([[0.0], [1.0]]), torch.tensor([[0.0, 8.0]])
    alike = adapter(2), adapter(2), 0.3
    got = call(fn, *alike)
    if not (isinstance(got, tuple | list) and [isinstance(x, Tensor) for x in got] == [True] * 2):
        yield Failed("not-two-tensors", got=type(got).__name__)
        return
    up, down = (tuple(matrix.shape) for matrix in got)
    if up[:1] != (7,) or down[1:] != (6,) or up[1:] != down[:1]:
        yield Failed("wrong-axis", up=up, down=down)
    elif down[0] > 4:
        yield Failed("rank-too-high", got=down[0], expected=4)
    else:
        cases = [(first, second, 0.25), alike]
        findings = list(judge("blend", change, _blend, cases, BLEND_MISTAKES))
        unlike = adapter(1), adapter(3), 0.8
        if isinstance(findings[0], Passed):
            findings = list(judge("blend", change, _blend, [unlike], ()))
        yield from findings


def _blend(quirks: Quirks, first: Adapter, second: Adapter, share: float) -> Tensor:
    a, b = (share, 1 - share) if "share-reversed" in quirks else (1 - share, share)
    ignored = {"share-ignored": (1, 1), "share-ignored/half": (0.5, 0.5)}
    ignored["share-ignored/first"] = (1, share)
    a, b = next((ignored[quirk] for quirk in quirks if quirk in ignored), (a, b))
    if "matrices-averaged" in quirks:
        return (a * first[0] + b * second[0]) @ (a * first[1] + b * second[1])
    a, b = (a * a, b * b) if "share-squared" in quirks else (a, b)
    return a * first[0] @ first[1] + b * second[0] @ second[1]
