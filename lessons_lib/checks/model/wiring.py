"""What no output shows: a missing residual or activation, an idle part, poor positions."""

import re
from itertools import pairwise

from torch import Tensor, nn

from lessons_lib.checks.findings import Failed, Finding, Findings, Idle, Note, Passed, Unchecked
from lessons_lib.checks.model.tracing import Node, Product, Trace
from lessons_lib.checks.positions import speed_fault

_HARMLESS = r"(Unsafe)?(View|Reshape|Clone|Alias|Transpose|Permute|Add|Squeeze|Unsqueeze)Backward"


def probe_residuals(trace: Trace, layers: set[str]) -> Findings:
    """A residual is a way around a sublayer. `layers` are the names of the attentions."""
    fed = {text: set(trace.paths_from(start)) for text, start in trace.lookups.items() if start}
    if len(fed) < len(trace.ids):
        yield Note("no-graph")
        return
    words, last = set().union(*fed.values()), len(trace.ids) - 1
    narrows = trace.bottlenecks(trace.lookups[last])
    if last:  # all that the decoder learns of the source may rightly come through one attention
        narrows |= trace.bottlenecks(trace.lookups[0]) - fed[last]
    faults: list[Finding] = []
    matrices, attended, after_attention = [], False, set()
    for product in trace.products:
        inputs = [factor for factor in product.factors if factor[0] in words]
        if len(inputs) == 1:
            matrices.append((product, *inputs[0], attended))
        elif inputs and product.layer in layers:
            attended = True
            if product.node in narrows:
                faults.append(Failed("residual-missing.attention", layer=product.layer))
            after_attention |= trace.bottlenecks(product.node)
    for (up, _, d_model, _), (down, hidden, d_ff, inside) in pairwise(matrices):
        if inside and d_ff > down.width == d_model and up.width in (d_ff, 2 * d_ff):
            if down.node in narrows | after_attention:
                faults.append(Failed("residual-missing.feed", layer=down.layer))
            if _straight(trace, hidden, up, words):
                faults.append(Failed("nonlinearity-missing.layer", layer=down.layer))
    yield from faults or [Passed("residuals")]


def _straight(trace: Trace, node: Node, start: Product, words: set[Node]) -> bool:
    """Whether `node` is the result of `start`, but for reshapes and a bias."""
    while node is not start.node:
        before = [one for one in trace.inputs.get(node, []) if one in words]
        if len(before) != 1 or not re.match(_HARMLESS, node.name()):
            return False
        node = before[0]
    return True


def probe_parts(trace: Trace, model: nn.Module, layers: set[str]) -> Findings:
    """Every weight that the output uses is the model's, and every weight of a layer is used."""
    named = {id(p): name for name, p in model.named_parameters() if p.requires_grad}
    used = {id(leaf): leaf for leaf in trace.leaves()}
    if not named or not used:
        return
    if strays := [w for key, w in used.items() if key not in named and isinstance(w, nn.Parameter)]:
        yield Failed("untrainable.stray", count=len(strays))
        return
    busy = {_owner(name) for key, name in named.items() if key in used}
    idle = [_owner(name) for key, name in named.items() if key not in used]
    idle = [name for name in dict.fromkeys(idle) if name not in busy]
    if trace.routes:  # an expert that no token chose this time
        idle = [name for name in idle if not re.search(r"expert|\.\d+\.(.*\.)?\d+\b", name)]
    blocks = {_block(model, layer) for layer in layers} - {""}
    parts, twins = dict(model.named_modules()), {_unnumbered(name) for name in busy}
    for name in idle:
        block = next((block for block in blocks if name.startswith(f"{block}.")), None)
        if name not in parts or isinstance(parts[name], nn.Embedding):
            needed = False
        elif block:  # it may be built with a branch that this model leaves off
            needed = not any(re.match(rf"{block}\..*(cross|enc|mem|src)", one) for one in idle)
        else:
            needed = bool(layers) and _is_norm(parts[name]) and not _ends_in_a_norm(trace, parts)
        twin = name in parts and not block and _unnumbered(name) in twins
        yield Failed("part-unused", layer=name) if needed or twin else Idle("idle", name=name)
    if not idle:
        yield Passed("parts")


def _unnumbered(name: str) -> str:
    return re.sub(r"\b\d+(?=\.)", "#", name)


def _is_norm(part: nn.Module) -> bool:
    return {parameter.dim() for parameter in part.parameters()} == {1}


def _ends_in_a_norm(trace: Trace, parts: dict[str, nn.Module]) -> bool:
    """Post-norm layers do, so they need no last norm of the model's."""
    narrows = trace.bottlenecks(trace.lookups.get(len(trace.ids) - 1))
    norms = [node for name, node in trace.outputs.items() if _is_norm(parts[name])]
    return not narrows or any(node in narrows for node in norms)


def _owner(name: str) -> str:
    return re.sub(r"\.(\w*weight|\w*bias|gamma|beta|scale|shift|[a-zA-Z](_\d)?)$", "", name)


def _block(model: nn.Module, layer: str) -> str:
    """The layer of the stack that holds this attention, or else the attention itself."""
    if numbered := re.match(r"(.*\.)?\d+(?=\.)", layer):
        return numbered[0]
    parent = layer.rpartition(".")[0]
    whole = any(isinstance(part, nn.Embedding) for part in model.get_submodule(parent).modules())
    return layer if whole or not parent else parent


def probe_table(trace: Trace) -> Findings:
    """The table of positions is what is added to the words, and is the same for every example."""
    batch, lengths = len(trace.ids[0]), [text.size(1) for text in trace.ids]
    lengths.append(sum(lengths))  # a decoder-only model joins its texts
    for layer, *terms in trace.sums:
        a, b = (_batch_first(term.detach().float(), batch, lengths) for term in terms)
        if a is None or b is None or _varies(a, 0) == _varies(b, 0):
            continue
        words, table = (a, b) if _varies(a, 0) else (b, a)
        if not _varies(table, 1):
            continue
        token, position = (float(x.var(dim=0).mean().sqrt()) for x in (words[0], table[0]))
        sizes = {"token": token, "position": position, "d_model": table.size(-1)}
        if key := speed_fault(table[0]):
            yield Failed(key, layer=layer)
        elif token <= max(4, 6 * position):
            yield Passed("table")
        if token > max(10, 6 * position):
            yield Failed("positions-drowned", None, layer=layer, **sizes)
        elif token > max(4, 6 * position):
            yield Unchecked("positions-drowned", None, **sizes)


def _batch_first(x: Tensor, batch: int, lengths: list[int]) -> Tensor | None:
    x = x[None] if x.dim() == 2 else x
    if x.dim() != 3:
        return None
    x = x if x.size(1) in lengths else x.transpose(0, 1)
    return x if x.size(1) in lengths and len(x) in (1, batch) else None


def _varies(x: Tensor, axis: int) -> bool:
    return bool(x.diff(dim=axis).any())
