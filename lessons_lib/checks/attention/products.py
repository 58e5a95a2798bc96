"""Read a matrix product in one form, however it is written: `@`, `bmm`, `einsum` or `*`."""

from collections.abc import Sequence
from math import prod
from typing import Any

from torch import Tensor

_MATRIX_PRODUCTS = ("matmul", "__matmul__", "linalg_matmul", "bmm", "mm")
_SPARE_LETTERS = "αβγδεζηθ"


def factors(operation: str, args: Sequence[Any]) -> tuple[Tensor, Tensor] | None:
    """If the operation multiplies rows by rows, both sets of them: (..., rows, width) each."""
    if operation == "einsum" and isinstance(args[0], str):
        operands = args[1] if isinstance(args[1], list | tuple) else args[1:]
        return _by_letters(args[0], *operands) if len(operands) == 2 else None
    if len(args) != 2 or not all(isinstance(x, Tensor) and x.dim() > 1 for x in args):
        return None
    a, b = args
    if operation in _MATRIX_PRODUCTS:
        return a, b.mT
    if operation == "mul" and a.dim() == b.dim():  # each is spread along an axis of the other
        pairs = list(zip(a.shape, b.shape, strict=True))
        rows = [i for i, (m, n) in enumerate(pairs) if m > n]
        columns = [i for i, (m, n) in enumerate(pairs) if m < n]
        shared = [i for i, (m, n) in enumerate(pairs) if m == n > 1]
        if rows and columns and shared and a.dim() > 3:
            a = a.movedim((columns[-1], rows[-1], shared[-1]), (0, -2, -1))
            b = b.movedim((rows[-1], columns[-1], shared[-1]), (0, -2, -1))
            return a[0], b[0]
    return None


def _by_letters(equation: str, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor] | None:
    given, arrow, kept = equation.replace(" ", "").partition("->")
    names = [
        word.replace("...", _SPARE_LETTERS[len(_SPARE_LETTERS) - (x.dim() - len(word) + 3) :])
        for word, x in zip(given.split(","), (a, b), strict=True)
    ]
    kept = kept if arrow else "".join(c for c in given if given.count(c) == 1)
    kept = _SPARE_LETTERS + kept.replace("...", "")
    shared = [c for c in kept if c in names[0] and c in names[1]]
    sizes = [dict(zip(word, x.shape, strict=True)) for word, x in zip(names, (a, b), strict=True)]
    arranged = []
    for x, word, own, other in zip((a, b), names, sizes, sizes[::-1], strict=True):
        summed = [c for c in word if c not in kept]
        if not summed or len(own) < len(word):
            return None
        # Grouped heads leave two axes free. The positions are the one whose length comes again.
        lengths = [n for c, n in other.items() if c not in shared and n > 1]
        free = sorted(
            (c for c in kept if c in own and c not in other), key=lambda c: own[c] in lengths
        )
        groups = (shared, free[:-1], free[-1:], summed)
        turned = x.permute([word.index(c) for group in groups for c in group])
        arranged.append(turned.reshape([prod(own[c] for c in group) for group in groups]))
    return arranged[0], arranged[1]
