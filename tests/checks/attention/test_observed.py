import pytest
import torch
import transformers
from torch import nn

from lessons_lib.checks.attention.observed import observe
from lessons_lib.checks.attention.rotary import judge_rotary
from lessons_lib.checks.attention.scale import judge_scale

IDS = torch.arange(3, 15).view(2, 6)
SIZES = {"vocab_size": 20, "hidden_size": 64, "num_attention_heads": 4, "num_hidden_layers": 2}
GROUPED = {"num_key_value_heads": 2, "head_dim": 16, "intermediate_size": 32}
ROTARY = {
    "llama": GROUPED,
    "qwen3": GROUPED,
    "gemma2": GROUPED | {"query_pre_attn_scalar": 16},
    "gpt_neox": {"intermediate_size": 32},
    "mixtral": GROUPED,
}
OTHERS = {"gpt2": {}, "bert": {"intermediate_size": 32}, "bloom": {}}


def build(kind, kernel="eager"):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES, **(ROTARY | OTHERS)[kind])
    return transformers.AutoModel.from_config(config, attn_implementation=kernel).eval()


def said(findings):
    return [(type(finding).__name__, finding.key) for finding in findings]


@pytest.mark.parametrize("kind", ROTARY | OTHERS)
def test_published_architectures_are_seen_and_judged_right(kind):
    model = build(kind)
    expected = model(IDS, output_attentions=True).attentions
    for kernel in ["eager"] if kind in ("bloom", "gemma2") else ["eager", "sdpa"]:
        model.set_attn_implementation(kernel)
        for seen, weights in zip(observe(lambda: model(IDS), model), expected, strict=True):
            torch.testing.assert_close(seen.weights.view_as(weights), weights)
        assert said(judge_scale(lambda: model(IDS), model)) == [("Passed", "scale")] * 2
        rotated = [("Passed", "rotary")] * 2 * (kind in ROTARY)
        assert said(judge_rotary(lambda: model(IDS), model)) == rotated


@pytest.mark.parametrize("kernel", ["eager", "sdpa"])
def test_the_layer_at_fault_is_named(kernel):
    model = build("llama", kernel)
    model.layers[1].self_attn.scaling = 1 / 8
    model.rotary_emb.inv_freq.fill_(1)
    right, wrong = judge_scale(lambda: model(IDS), model)
    assert said([right, wrong]) == [("Passed", "scale"), ("Failed", "scale")]
    assert wrong.values["layer"] == "layers.1.self_attn"
    assert wrong.values["divisor"] == pytest.approx(8, rel=0.01)
    assert said(judge_rotary(lambda: model(IDS), model)) == [("Failed", "rope-speeds")] * 2


def test_softmaxes_over_a_gate_or_a_vocabulary_are_no_attention():
    layer = nn.TransformerEncoderLayer(16, 2, 8, batch_first=True).eval()
    words, gate = nn.Embedding(20, 16), nn.Linear(16, 6)

    def run():
        x = layer(words(IDS))
        return (gate(x).softmax(-1) @ x @ words.weight.T).softmax(-1)

    assert [(seen.name, seen.weights.shape) for seen in observe(run, layer)] == [
        ("self_attn", (2, 2, 6, 6))
    ]
