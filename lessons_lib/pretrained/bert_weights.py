"""Published BERT weights in our own `Bert`. Only the names differ."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lessons_lib.errors import InputError
from lessons_lib.pretrained.bert import Bert, BertConfig
from lessons_lib.pretrained.catalogue import BERT, PUBLISHED
from lessons_lib.pretrained.config_file import number, refuse_the_rest, take
from lessons_lib.pretrained.downloads import fetch
from lessons_lib.pretrained.files import read_json, read_weights, require_fit

# Each part of a published name, and ours for it. Where one holds another, the longer comes first.
NAMES = {
    "bert.embeddings.word_embeddings": "embedding.tokens",
    "bert.embeddings.position_embeddings": "embedding.positions",
    "bert.embeddings.token_type_embeddings": "embedding.segments",
    "bert.embeddings.LayerNorm": "embedding.norm",
    "bert.encoder.layer": "layers",
    "attention.self.query": "self_attention.to_query",
    "attention.self.key": "self_attention.to_key",
    "attention.self.value": "self_attention.to_value",
    "attention.output.dense": "self_attention.to_output",
    "attention.output.LayerNorm": "self_norm",
    "intermediate.dense": "feed_forward.0",
    "output.dense": "feed_forward.2",
    "output.LayerNorm": "feed_norm",
    "cls.predictions.transform.dense": "head.0",
    "cls.predictions.transform.LayerNorm": "head.2",
    "cls.predictions.bias": "token_bias",
    "gamma": "weight",
    "beta": "bias",
}
# BERT's second task, on pairs of sentences, and copies of what our model shares or works out.
UNUSED = (
    *("bert.pooler.", "cls.seq_relationship."),
    *("cls.predictions.decoder.", "bert.embeddings.position_ids"),
)
FIXED: dict[str, list[Any]] = {
    "hidden_act": ["gelu"],
    "type_vocab_size": [2],
    "position_embedding_type": ["absolute"],
    "tie_word_embeddings": [True],
    "directionality": ["bidi"],
    "is_decoder": [False],
    "add_cross_attention": [False],
}


def read_bert_config(name_or_folder: str | Path = BERT) -> tuple[int, BertConfig]:
    """The size of the vocabulary, and the config: the two arguments of `Bert`."""
    found = read_json(fetch(name_or_folder, only="config.json") / "config.json")
    of_training = ("dropout", "pooler_", "gradient_checkpointing", "output_past")
    left = {n: x for n, x in found.items() if not any(word in n for word in of_training)}
    take(left, "model_type", ["bert"])
    take(left, "architectures", [["BertForMaskedLM"], ["BertForPreTraining"], None])
    take(left, "pad_token_id", [0, None])
    vocab_size = number(left, "vocab_size")
    config = BertConfig(
        d_model=number(left, "hidden_size"),
        n_heads=number(left, "num_attention_heads"),
        n_layers=number(left, "num_hidden_layers"),
        d_ff=number(left, "intermediate_size"),
        dropout=0.0,
        n_positions=number(left, "max_position_embeddings"),
        norm_eps=number(left, "layer_norm_eps", default=1e-12),
    )
    refuse_the_rest(left, FIXED)
    return vocab_size, config


def read_bert(
    name_or_folder: str | Path, n_layers: int | None = None
) -> tuple[BertConfig, dict[str, Tensor]]:
    """The config and the weights, under our names, of the first `n_layers` layers or of all."""
    if name_or_folder not in PUBLISHED:  # if we cannot run it, say so before a long download
        read_bert_config(name_or_folder)
    folder = fetch(name_or_folder)
    (vocab_size, config), published = read_bert_config(folder), read_weights(folder)
    n_layers = config.n_layers if n_layers is None else n_layers
    if not 0 < n_layers <= config.n_layers:
        raise InputError(f"n_layers cannot be {n_layers}: this BERT has {config.n_layers} layers.")
    if config.n_layers > len(published):
        raise InputError(f"There are too few weights for num_hidden_layers={config.n_layers}.")
    spelled = {_our_name(n): n for n in published if not n.startswith(UNUSED)}
    weights = {ours: published[theirs] for ours, theirs in spelled.items()}
    kept = replace(config, n_layers=n_layers)
    with torch.device("meta"):  # shapes only
        require_fit(weights, Bert(vocab_size, config).state_dict(), spelled)
        return kept, {name: weights[name] for name in Bert(vocab_size, kept).state_dict()}


def _our_name(published: str) -> str:
    for theirs, ours in NAMES.items():
        published = published.replace(theirs, ours)
    return published


def assemble(config: BertConfig, weights: Mapping[str, Tensor], **pieces: Any) -> Bert:
    with torch.device("meta"):  # random weights would be thrown away
        model = Bert(len(weights["token_bias"]), config, **pieces)
    copies = {name: x.to(torch.float32, copy=True) for name, x in weights.items()}
    model.load_state_dict(copies, assign=True)
    return model.eval()


def load_bert(
    name_or_folder: str | Path = BERT, *, n_layers: int | None = None, **pieces: Any
) -> Bert:
    """Our `Bert` with published weights. `pieces` are its `attention` and its `layer`."""
    return assemble(*read_bert(name_or_folder, n_layers), **pieces)
