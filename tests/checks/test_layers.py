import pytest
import torch
from torch import nn

from lessons_lib.checks import check_decoder_layer
from lessons_lib.model import DecoderLayer, ModelConfig, MultiHeadAttention
from tests.checks.verdicts import assert_pairs_fail, assert_passes, assert_verdict

BUGS = {
    "": None,
    "no target mask": "future-leak",
    "no source mask": "padding-leak",
    "swapped": "masks-swapped",
    "no memory": "memory-ignored",
    "memory asks": "queries-from-memory",
    "no residual 0": "residual-missing",
    "no residual 1": "residual-missing",
    "no residual 2": "residual-missing",
    "no norms": "norm-missing",
    "no norm 0": "norm-missing",
    "no norm 1": "norm-missing",
    "one attention": "part-reused",
    "normed residual": "norm-misplaced",
    "linear": "nonlinearity-missing",
    "dropout": "dropout-in-eval",
    "self only": "past-ignored",
    "batch mean": "batch-leak",
}
STYLES = [
    (True, nn.LayerNorm, nn.ReLU),
    (False, nn.LayerNorm, nn.GELU),
    (True, nn.RMSNorm, nn.Tanh),
]


def layer(*bugs, style=STYLES[0]):
    pre_norm, norm, activation = style

    class Layer(nn.Module):
        def __init__(self, d_model, n_heads, d_ff):
            super().__init__()
            self.own, self.cross = (MultiHeadAttention(d_model, n_heads) for _ in range(2))
            bend = nn.Identity() if "linear" in bugs else activation()
            self.feed = nn.Sequential(nn.Linear(d_model, d_ff), bend, nn.Linear(d_ff, d_model))
            kind = nn.Identity if "no norms" in bugs else norm
            self.norms = nn.ModuleList(kind(d_model) for _ in range(3))
            for i in range(3):
                if f"no norm {i}" in bugs:
                    self.norms[i] = nn.Identity()

        def forward(self, x, memory, own_mask, cross_mask):
            own_mask = None if "no target mask" in bugs else own_mask
            cross_mask = None if "no source mask" in bugs else cross_mask
            own_mask = torch.eye(x.size(1)).bool() if "self only" in bugs else own_mask
            x = x - x.mean(dim=0) if "batch mean" in bugs else x
            if "swapped" in bugs:
                own_mask, cross_mask = cross_mask, own_mask

            def cross(h):
                if "memory asks" in bugs:
                    return self.cross(memory, h, h, cross_mask)
                if "one attention" in bugs:
                    return self.own(h, memory, memory, cross_mask)
                return self.cross(h, memory, memory, cross_mask) * ("no memory" not in bugs)

            for i, part in enumerate([lambda h: self.own(h, h, h, own_mask), cross, self.feed]):
                kept = x * (f"no residual {i}" not in bugs)
                if "normed residual" in bugs:
                    x = self.norms[i](kept) + part(self.norms[i](x))
                elif pre_norm:
                    x = kept + part(self.norms[i](x))
                else:
                    x = self.norms[i](kept + part(x))
            return nn.functional.dropout(x, 0.1) if "dropout" in bugs else x

    return Layer


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("bug", BUGS)
def test_styles_crossed_with_mistakes(style, bug):
    assert_verdict(BUGS[bug], check_decoder_layer, layer(bug, style=style))


def test_pairs_never_pass():
    assert_pairs_fail(check_decoder_layer, layer, list(BUGS)[1::4])


def test_the_librarys_layer_passes():
    assert_passes(check_decoder_layer, lambda d, h, f: DecoderLayer(ModelConfig(d, h, 1, f)))


@pytest.mark.parametrize("norm_first", [False, True])
@pytest.mark.parametrize("activation", ["relu", "gelu", torch.tanh, torch.sigmoid])
def test_torchs_layer_passes(norm_first, activation):
    class Wrapped(nn.TransformerDecoderLayer):
        def forward(self, x, memory, target_mask, source_mask):
            padding = ~source_mask[:, 0, 0]
            return super().forward(x, memory, ~target_mask, memory_key_padding_mask=padding)

    options = {"batch_first": True, "norm_first": norm_first, "activation": activation}
    assert_passes(check_decoder_layer, lambda *sizes: Wrapped(*sizes, **options))


@pytest.mark.parametrize("style", STYLES)
def test_the_last_norm_is_missed_too(style):
    assert check_decoder_layer(layer("no norm 2", style=style)).faults[0].id.startswith("norm-")
