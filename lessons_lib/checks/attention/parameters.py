"""Are the weights the same from call to call, and could an optimizer train them?"""

from collections import Counter

from torch import Tensor, nn

from lessons_lib.checks.attention.subject import Subject, is_matrix, same
from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Findings, Idle, Note, Passed
from lessons_lib.checks.isolation import reseed


def _weights_behind(output: Tensor) -> dict[int, Tensor]:
    """Every trainable tensor that `output` was computed from, by id, found in autograd's graph."""
    weights, seen, pending = {}, set(), [output.grad_fn]
    while pending:
        node = pending.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        if hasattr(node, "variable"):
            weights[id(node.variable)] = node.variable
        pending += [earlier for earlier, _ in node.next_functions]
    return weights


def unregistered_weights(subject: Subject) -> Failed | None:
    """Weights that take part in the output, but that `parameters()` would not give an optimizer."""
    registered = {id(parameter): parameter for parameter in subject.module.parameters()}
    first, second = (_weights_behind(subject.run()) for _ in range(2))
    strays = [weight for key, weight in first.items() if key not in registered]
    matrices = list(filter(is_matrix, strays))
    if not matrices:
        return None
    kept = all(id(matrix) in second for matrix in matrices)
    variant = "untrainable.hidden" if kept else "untrainable.remade"
    return Failed(variant, count=len(strays), shape=matrices[0].shape)


def unrepeatable(subject: Subject) -> Failed | None:
    inputs = subject.inputs()
    first, *later = (subject(inputs) for _ in range(4))
    different = [output for output in later if not same(first, output)]
    if not different:
        return None
    seeded = []
    for _ in range(2):
        reseed()
        seeded.append(subject(inputs))
    worst = (first - different[0]).abs().argmax()
    return Failed(
        "dropout-in-eval" if same(*seeded) else "unexplained.memory",
        first=first.flatten()[worst],
        second=different[0].flatten()[worst],
    )


def probe_training(callers: list[Subject]) -> Findings:
    """Go forward and backward in training mode, and see which projections take part."""
    subject = callers[0]
    matrices = list(filter(is_matrix, subject.module.parameters()))
    if not matrices:
        yield Failed("untrainable")
        return
    if not any(matrix.requires_grad for matrix in matrices):
        yield Note("frozen")
        return
    matrices = [matrix for matrix in matrices if matrix.requires_grad]
    call(subject.module.train)
    for caller in callers:
        total = caller.run().square().mean()
        if total.requires_grad:  # a cache may keep the graph of one call for the next
            call(Tensor.backward, total, retain_graph=True)
    call(subject.module.eval)

    idle = [matrix for matrix in matrices if matrix.grad is None]
    half_idle = 2 * sum(map(Tensor.numel, idle)) >= sum(map(Tensor.numel, matrices))
    if not all(matrix.grad.isfinite().all() for matrix in matrices if matrix.grad is not None):
        yield Failed("nan.gradient")
    elif idle and _reuses_a_layer(subject):
        yield Failed("projection-reused", shape=idle[0].shape)
    elif packed := [matrix for matrix in matrices if _third_idle(matrix)]:
        yield Failed("projection-reused.packed", shape=packed[0].shape)
    elif idle and half_idle:
        yield Failed("untrainable.no-gradient", count=len(idle), total=len(matrices))
    elif idle:
        yield Idle("idle-weight", shape=idle[0].shape)
    else:
        yield Passed("gradients")


def _third_idle(matrix: Tensor) -> bool:
    """Whether one of the three projections that are packed in this matrix gets no gradient."""
    if matrix.grad is None or matrix.dim() != 2 or max(matrix.shape) != 3 * min(matrix.shape):
        return False
    idle = (matrix.grad == 0).all(dim=int(matrix.size(0) > matrix.size(1)))
    return 3 * int(idle.sum()) == len(idle)


def _reuses_a_layer(subject: Subject) -> bool:
    calls: Counter[nn.Module] = Counter()
    hooks = [
        layer.register_forward_pre_hook(lambda layer, _: calls.update([layer]))
        for layer in subject.module.modules()
        if any(map(is_matrix, layer.parameters(recurse=False)))
    ]
    subject()
    for hook in hooks:
        hook.remove()
    return any(count > 1 for count in calls.values())
