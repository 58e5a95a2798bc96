"""The answers that later lessons carry over, and what stands in for each until it is written."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from lessons_lib.evaluation import rouge
from lessons_lib.model import (
    Block,
    DecoderLayer,
    EncoderLayer,
    RMSNorm,
    SelfAttention,
    SwiGLU,
    attention,
    causal_mask,
    grouped_attention,
    masked_softmax,
    merge_heads,
    padding_mask,
    rotate,
    sinusoidal_positions,
    split_heads,
)
from lessons_lib.pretrained import BertLayer, LoRA
from lessons_lib.teaching import published, stand_ins
from lessons_lib.text import pad
from lessons_lib.training import shift

Get = Callable[[str], Any]  # gives another piece: the student's own, if it passes


@dataclass(frozen=True)
class Piece:
    exercise: str
    library: Callable[[Get], Any]  # makes the library's version, in the exercise's form


def _made_of(whole: Callable[..., Any], *names: str) -> Callable[[Get], Any]:
    """`whole`, with these pieces as its first arguments."""
    return lambda get: partial(whole, *map(get, names))


_HEADS = ("my_split", "my_merge", "my_masked_softmax")
_MODEL = ("my_positions", "my_causal_mask", "my_padding_mask", "MyEncoderLayer", "MyDecoderLayer")

PIECES = {
    "MyVocabulary": Piece("2.1", lambda get: stand_ins.vocabulary),
    "pad_rows": Piece("2.2", lambda get: pad),
    "my_attention": Piece("3.1", lambda get: lambda q, k, v: attention(q, k, v)[0]),
    "my_split": Piece("3.2", lambda get: split_heads),
    "my_merge": Piece("3.2", lambda get: merge_heads),
    "my_causal_mask": Piece("4.1", lambda get: causal_mask),
    "my_padding_mask": Piece("4.2", lambda get: padding_mask),
    "my_masked_softmax": Piece("4.3", lambda get: masked_softmax),
    "MyAttention": Piece("4.4", _made_of(stand_ins.Attention, *_HEADS)),
    "my_positions": Piece("5.1", lambda get: sinusoidal_positions),
    "MyEncoderLayer": Piece("5.2", _made_of(partial(stand_ins.layer, EncoderLayer), "MyAttention")),
    "MyDecoderLayer": Piece("5.3", _made_of(partial(stand_ins.layer, DecoderLayer), "MyAttention")),
    "MyTransformer": Piece("5.4", _made_of(stand_ins.Model, *_MODEL)),
    "my_shift": Piece("6.1", lambda get: shift),
    "my_loss": Piece("6.2", lambda get: stand_ins.loss),
    "my_step": Piece("6.4", _made_of(stand_ins.step, "my_shift", "my_loss")),
    "my_greedy": Piece("7.1", lambda get: stand_ins.greedy),
    "my_beam_search": Piece("7.2", lambda get: stand_ins.beam),
    "my_rouge_l": Piece("8.2", lambda get: lambda ours, theirs: rouge(ours, theirs)["rouge-l"]),
    "my_rotate": Piece("15.1", lambda get: rotate),
    "MyRMSNorm": Piece("15.2", lambda get: RMSNorm),
    "MySwiGLU": Piece("15.3", lambda get: SwiGLU),
    "my_grouped_attention": Piece("16.1", lambda get: grouped_attention),
    "MySelfAttention": Piece("17.1", lambda get: SelfAttention),
    "MyBlock": Piece("17.2", lambda get: Block),
    "MyDecoder": Piece("17.3", lambda get: published.decoder),
    "my_state_dict": Piece("17.4", lambda get: published.state_dict),
    "MyBertLayer": Piece("18.1", lambda get: BertLayer),
    "MyLoRA": Piece("18.3", lambda get: LoRA),
    "my_merged": Piece("18.4", lambda get: LoRA.merged),
}
