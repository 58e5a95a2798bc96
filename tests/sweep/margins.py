"""How narrowly a lesson's claims hold: each < and > inside an assert notes its two sides."""

import ast
import math
from itertools import pairwise

SIGNS = {ast.Lt: 1, ast.LtE: 1, ast.Gt: -1, ast.GtE: -1}
noted = {}  # from a comparison's text to its narrowest margin, which is negative if it failed


def note(text, left, right, sign):
    try:
        noted[text] = min(noted.get(text, math.inf), sign * (float(right) - float(left)))
    except (TypeError, ValueError, RuntimeError):  # a set, or a whole tensor
        return


def with_notes(source):
    """The cell's code, with a call of `note` before each assert for each comparison in it."""
    return ast.unparse(_Noting().visit(ast.parse(source))) if "assert " in source else source


class _Noting(ast.NodeTransformer):
    def visit_Assert(self, node):
        calls = []
        claims = node.test.values if isinstance(node.test, ast.BoolOp) else [node.test]
        for claim in (claim for claim in claims if isinstance(claim, ast.Compare)):
            sides = pairwise(map(ast.unparse, [claim.left, *claim.comparators]))
            for operator, (left, right) in zip(claim.ops, sides, strict=True):
                if sign := SIGNS.get(type(operator)):
                    text = f"{left} {'<' if sign > 0 else '>'} {right}"
                    calls += ast.parse(f"_margins.note({text!r}, {left}, {right}, {sign})").body
        return [*calls, node]
