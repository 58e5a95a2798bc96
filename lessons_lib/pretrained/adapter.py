"""The headline writer of `--preset pretrained`: the published BERT, fitted to the course's ids.

BERT's own tokenizer loses spelling: it drops spaces, has no capital letters, and writes [UNK] and
##. So we read one character at a time, and keep only BERT's tokens of one character. Any other
character gets one of lesson 10's spare ids, and can still be copied.
"""

from dataclasses import asdict, dataclass, replace
from string import ascii_uppercase
from typing import Any

import torch

from lessons_lib.pretrained.bert import Bert
from lessons_lib.pretrained.bert_weights import assemble, read_bert
from lessons_lib.pretrained.catalogue import BERT, PUBLISHED
from lessons_lib.pretrained.selecting import SelectingWriter
from lessons_lib.pretrained.tokenizer import load_published_tokenizer
from lessons_lib.pretrained.writer import HeadlineWriter
from lessons_lib.text import SPECIAL_TOKENS, Tokenizer, Vocabulary

SPECIAL = dict(zip(SPECIAL_TOKENS, ["[PAD]", "[CLS]", "[SEP]", "[UNK]"], strict=True))
# Characters that BERT lacks. Each gets an id of its own, with the vector of one that is like it.
ALIKE = {letter: letter.lower() for letter in ascii_uppercase}
ALIKE |= dict(zip(" “”‘’—…", "，「」『』-⋯", strict=True))


@dataclass(frozen=True)
class AdapterConfig:
    n_layers: int = 4  # BERT's first layers; the others are left out
    rank: int = 8  # of LoRA
    dropout: float = 0.0


def _published_ids() -> dict[str, int]:
    """Our tokens in the order of our ids, each with the id of its vector in BERT."""
    known = load_published_tokenizer(BERT).backend.get_vocab()
    own = {t: t for t in sorted(known, key=known.__getitem__) if len(t) == 1 and t.isprintable()}
    return {ours: known[theirs] for ours, theirs in (SPECIAL | ALIKE | own).items()}


def characters() -> Vocabulary:
    """The vocabulary of `character_bert`."""
    return Vocabulary(list(_published_ids()), Tokenizer())


def character_bert(n_layers: int, *, dropout: float = 0.0, **pieces: Any) -> Bert:
    """The published BERT's first layers, for the ids of `characters()`."""
    config, weights = read_bert(BERT, n_layers)
    rows = list(_published_ids().values())
    weights |= {name: weights[name][rows] for name in ("embedding.tokens.weight", "token_bias")}
    return assemble(replace(config, dropout=dropout), weights, **pieces)


def load_writer(config: AdapterConfig) -> SelectingWriter:
    """With an adapter that is still to be trained."""
    bert = character_bert(config.n_layers, dropout=config.dropout)
    return SelectingWriter(bert, config.rank, base=PUBLISHED[BERT]).train()


def describe_writer(model: HeadlineWriter) -> dict[str, Any] | None:
    """What `load_writer` needs to make this model again, or None if it makes another."""
    config = model.bert.config
    with torch.device("meta"):
        usual = SelectingWriter(Bert(model.bert.vocab_size, config), model.rank)
    ours, theirs = ([type(module) for module in each.modules()] for each in (model, usual))
    if not model.base or ours != theirs or str(model) != str(usual):
        return None
    sizes = AdapterConfig(config.n_layers, model.rank, config.dropout)
    return {"base": model.base.name, "revision": model.base.revision, **asdict(sizes), "copy": True}
