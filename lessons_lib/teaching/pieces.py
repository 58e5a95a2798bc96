"""The answers that later lessons carry over, and what stands in for each until it is written."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lessons_lib.model import (
    MultiHeadAttention,
    attention,
    causal_mask,
    masked_softmax,
    merge_heads,
    padding_mask,
    split_heads,
)
from lessons_lib.text import pad

Get = Callable[[str], Any]  # gives another piece: the student's own, if it passes


@dataclass(frozen=True)
class Piece:
    exercise: str
    library: Callable[[Get], Any]  # makes the library's version, in the exercise's form


PIECES = {
    "pad_rows": Piece("2.2", lambda get: pad),
    "my_attention": Piece("3.1", lambda get: lambda q, k, v: attention(q, k, v)[0]),
    "my_split": Piece("3.2", lambda get: split_heads),
    "my_merge": Piece("3.2", lambda get: merge_heads),
    "my_causal_mask": Piece("4.1", lambda get: causal_mask),
    "my_padding_mask": Piece("4.2", lambda get: padding_mask),
    "my_masked_softmax": Piece("4.3", lambda get: masked_softmax),
    "MyAttention": Piece("4.4", lambda get: MultiHeadAttention),
}
