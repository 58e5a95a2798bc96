"""Small models and inputs that many tests share."""

from dataclasses import fields

import torch

from lessons_lib.model import GPT, CopyingTransformer, GPTConfig, ModelConfig, Transformer
from lessons_lib.text import BOS, EOS, pad

VOCAB = 20


def tiny_model(*, seed=0, vocab=VOCAB, copy=False, dropout=0.0, **passed_in):
    """Every weight is random, the norms' too, so that no two can be swapped unnoticed."""
    torch.manual_seed(seed)
    config = ModelConfig(d_model=24, n_heads=4, n_layers=2, d_ff=40, dropout=dropout)
    model = (CopyingTransformer if copy else Transformer)(vocab, config, **passed_in)
    return shaken(model)


def tiny_gpt(*, seed=0, vocab=VOCAB, **given):
    """Takes fields of the config, and pieces to pass in."""
    torch.manual_seed(seed)
    sizes = {"d_model": 24, "n_heads": 4, "n_kv_heads": 2, "d_ff": 40, "dropout": 0.0}
    sizes |= {f.name: given.pop(f.name) for f in fields(GPTConfig) if f.name in given}
    return shaken(GPT(vocab, GPTConfig(**sizes), **given))


def shaken(model):
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return model.eval()


def random_ids(lengths, *, vocab=VOCAB, bos=False):
    rows = [[BOS] * bos + torch.randint(4, vocab, (n,)).tolist() + [EOS] for n in lengths]
    return pad(rows)
