import pytest
import torch

from lessons_lib.checks import check_model

transformers = pytest.importorskip("transformers")

SIZES = {"vocab_size": 40, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
WIDE = SIZES | {"intermediate_size": 48}
GROUPED = WIDE | {"num_key_value_heads": 2, "head_dim": 8, "pad_token_id": None}
SIDES = {"layers": 1, "attention_heads": 4, "ffn_dim": 48}
BOTH = {f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in SIDES.items()}
# The class, its sizes, and the last self-attention.
MODELS = {
    "GPT2LMHeadModel": (SIZES, "transformer.h.1.attn"),
    "LlamaForCausalLM": (GROUPED, "model.layers.1.self_attn"),
    "MistralModel": (GROUPED | {"sliding_window": 3}, "layers.1.self_attn"),
    "Qwen3ForCausalLM": (GROUPED, "model.layers.1.self_attn"),
    "Gemma2ForCausalLM": (GROUPED, "model.layers.1.self_attn"),
    "GPTNeoXForCausalLM": (WIDE, "gpt_neox.layers.1.attention"),
    "OPTForCausalLM": (SIZES | {"ffn_dim": 48}, "model.decoder.layers.1.self_attn"),
    "BertForMaskedLM": (WIDE, "bert.encoder.layer.1.attention.self"),
    "RobertaModel": (WIDE, "encoder.layer.1.attention.self"),
    "BartForConditionalGeneration": (
        {"vocab_size": 40, "d_model": 32} | BOTH,
        "model.decoder.layers.0.self_attn",
    ),
    "T5ForConditionalGeneration": (
        SIZES | {"d_kv": 8, "d_ff": 48, "num_decoder_layers": 2},
        "decoder.block.1.layer.0.SelfAttention",
    ),
}


def build(name):
    torch.manual_seed(0)
    kind, (sizes, layer) = getattr(transformers, name), MODELS[name]
    model = kind(kind.config_class(**sizes))
    return model, layer, model.get_submodule(layer)


@pytest.mark.parametrize("name", MODELS)
def test_it_passes_as_it_comes(name):
    report = check_model(build(name)[0])
    assert report.ok, report


@pytest.mark.parametrize("name", MODELS)
def test_a_layer_that_drops_its_mask_is_named(name):
    def unmask(_, arguments, keywords):
        key = "mask" if "mask" in keywords else "attention_mask"
        return arguments, keywords | {key: torch.zeros(1, 1, 1, 1)}

    model, layer, attention = build(name)
    attention.register_forward_pre_hook(unmask, with_kwargs=True)
    fault = check_model(model).faults[0]
    assert fault.id == ("padding-leak" if "bert" in name.lower() else "future-leak")
    assert fault.layers == (layer,)


@pytest.mark.parametrize("name", MODELS)
def test_a_layer_with_a_wrong_scale_is_named(name):
    model, layer, attention = build(name)
    attention.scaling = 32**-0.5
    fault = check_model(model).faults[0]
    assert fault.id == "scale" and layer in fault.layers


def test_half_precision_is_checked_in_full_and_put_back():
    model = build("LlamaForCausalLM")[0].bfloat16()
    assert check_model(model).ok and model.dtype == torch.bfloat16
