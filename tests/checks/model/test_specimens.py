import pytest
import torch

from lessons_lib.checks import check_model
from tests.checks.model import specimens

pytestmark = pytest.mark.filterwarnings("ignore:enable_nested_tensor")

SCALES = dict.fromkeys(("no scale", "d_model", "d_k"), "scale")
WEIGHTS = {"softmax axis": "softmax-axis", "dropout": "dropout-in-eval"}
WIRING = {
    "no attention residual": "residual-missing",
    "no feed residual": "residual-missing",
    "no output": "part-unused",
    "plain list": "untrainable",
}
REUSE = {"one norm": "part-reused", "keys as values": "part-reused"}
BLIND = {"no positions": "order-blind"}
LINEAR = {"linear": "nonlinearity-missing"}
TABLE = {"one speed": "speeds", "rising": "speeds"}
LEAKS = dict.fromkeys(("unmasked", "multiplied", "sees next", "transposed"), "future-leak")
CAUSAL = LEAKS | {"late mask": "mask-after-softmax"}
RESHAPES = {"split": "split-by-reshape", "merge": "merge-by-reshape"}
PADDED = dict.fromkeys(("unmasked", "multiplied", "late mask", "split", "merge"), "padding-leak")
ROTARY = {
    "rope layout": "rope-layout",
    "rope query": "rope-one-sided",
    "rope values": "rope-values",
    "rope speed": "rope-speeds",
    "rope axis": "rope-axis",
}
USUAL = WEIGHTS | REUSE | BLIND
STYLES = {
    "Nano": ({}, USUAL | SCALES | WIRING | LINEAR | CAUSAL | RESHAPES),
    "Chat": ({}, USUAL | SCALES | WIRING | LINEAR | CAUSAL | RESHAPES | ROTARY),
    "Assignment": ({}, USUAL | SCALES | WIRING | CAUSAL | RESHAPES | ROTARY),
    "Served": ({}, USUAL | SCALES | CAUSAL | ROTARY),
    "Bert": ({"causal": False}, USUAL | SCALES | WIRING | LINEAR | PADDED),
    "Classifier": ({"causal": False}, USUAL | SCALES | WIRING | LINEAR | PADDED | TABLE),
    "Annotated": ({}, USUAL | SCALES | WIRING | PADDED | TABLE | {"drowned": "positions-drowned"}),
    "Relative": ({}, USUAL | WIRING | LINEAR | CAUSAL | RESHAPES),
    "Tutorial": (
        {"batch_first": False},
        BLIND | TABLE | {"transposed": "future-leak", "unmasked": "padding-leak"},
    ),
}


def check(style, bug):
    torch.manual_seed(0)
    return check_model(getattr(specimens, style)(bug), **STYLES[style][0])


@pytest.mark.parametrize("style", STYLES)
def test_right_models_pass_and_say_what_was_not_examined(style):
    report = check(style, "")
    assert report.ok and report.notes[-1].startswith("Not examined"), report


# Each style with every fourth of its mistakes, and each mistake at least once.
CROSSED = [(style, bug) for style in STYLES for bug in STYLES[style][1]]
SAMPLE = sorted({*CROSSED[::4], *{bug: (style, bug) for style, bug in CROSSED[::-1]}.values()})


@pytest.mark.parametrize(("style", "bug"), SAMPLE)
def test_each_mistake_is_named_first(style, bug):
    report = check(style, bug)
    assert [fault.id for fault in report.faults[:1]] == [STYLES[style][1][bug]], report


@pytest.mark.parametrize("bug", ["d_model", "unmasked", "merge", "dropout", "rope layout"])
def test_the_layer_at_fault_is_named(bug):
    fault = check("Assignment", bug).faults[0]
    assert fault.layers == ("layers.1.own",) and "`layers.1.own`" in fault.evidence
