"""Small random models of each family, against transformers."""

import json

import pytest
import safetensors.torch
import torch
from torch import nn
from torch.testing import assert_close

from lessons_lib.decoding import generate, pad_left
from lessons_lib.errors import InputError
from lessons_lib.model import GPT
from lessons_lib.pretrained import load_decoder, read_config, read_weights, rename_weights
from lessons_lib.pretrained.blocked import use_blocks
from tests.tiny import shaken

transformers = pytest.importorskip("transformers")

SIZES = {
    "vocab_size": 53,
    "hidden_size": 36,
    "intermediate_size": 29,
    "num_hidden_layers": 3,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "rms_norm_eps": 3e-2,
    "rope_parameters": {"rope_type": "default", "rope_theta": 77.0},
}
WINDOW = {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 0}
PROMPTS = [[0, 7, 0, 2, 52, 1, 9, 30, 3], [11], [4, 0, 8, 8]]


def publish(folder, family="llama", *, shard="1GB", dtype=torch.float32, **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SIZES | settings)
    model = shaken(transformers.AutoModelForCausalLM.from_config(config)).to(dtype)
    model.save_pretrained(folder, max_shard_size=shard)
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def edit_config(folder, *, without=(), **changes):
    config = json.loads((folder / "config.json").read_bytes())
    config = {name: value for name, value in config.items() if name not in without} | changes
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")


def assert_same_scores(ours, theirs):
    ids = torch.tensor([PROMPTS[0], PROMPTS[0][::-1]])
    assert_close(ours(ids).log_softmax(-1), theirs(ids).logits.log_softmax(-1), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("llama", {}),
        ("llama", {"tie_word_embeddings": True, "num_key_value_heads": 6, "shard": "9KB"}),
        ("llama", {"head_dim": 10, "num_key_value_heads": 1, "dtype": torch.bfloat16}),
        ("qwen2", {"shard": "9KB"}),
        ("qwen2", {"tie_word_embeddings": True, **WINDOW}),
        ("qwen2", WINDOW | {"max_window_layers": 3}),
        ("qwen3", {"head_dim": 14, "hidden_size": 35, "shard": "9KB"}),
        ("qwen3", {"tie_word_embeddings": True, "num_key_value_heads": 3, **WINDOW}),
    ],
    ids=str,
)
def test_the_same_scores_and_text_as_transformers(tmp_path, family, settings):
    theirs, ours = publish(tmp_path, family, **settings), load_decoder(tmp_path)
    assert (tmp_path / "model.safetensors.index.json").exists() == ("shard" in settings)
    assert_same_scores(ours, theirs)
    ids, real = pad_left(PROMPTS)
    expected = theirs.generate(ids, attention_mask=real.long(), max_new_tokens=6, eos_token_id=None)
    assert generate(ours, PROMPTS, max_new_tokens=6) == expected[:, -6:].tolist()


@pytest.mark.parametrize("window", [{}, WINDOW, WINDOW | {"use_sliding_window": False}])
def test_the_spelling_of_transformers_4(tmp_path, window):
    theirs = publish(tmp_path, "qwen2", **window)
    old = {"rope_theta": 77, "rope_scaling": None, "torch_dtype": "float32", "use_mrope": False}
    edit_config(tmp_path, without=["rope_parameters", "layer_types", "dtype"], **old | window)
    assert_same_scores(load_decoder(tmp_path), theirs)


def test_settings_that_are_left_out_have_their_defaults(tmp_path):
    publish(tmp_path, "qwen3")
    left_out = ["rope_parameters", "rms_norm_eps", "head_dim", "tie_word_embeddings", "hidden_act"]
    edit_config(tmp_path, without=left_out)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    assert_same_scores(load_decoder(tmp_path), theirs)


def test_loading_by_hand(tmp_path):
    theirs = publish(tmp_path, tie_word_embeddings=True)
    model = GPT(*read_config(tmp_path))
    model.load_state_dict(rename_weights(read_weights(tmp_path), tied=True))
    assert_same_scores(model, theirs)
    assert model.state_dict().keys() == load_decoder(tmp_path).state_dict().keys()


@pytest.mark.parametrize(
    ("family", "changes", "named"),
    [
        ("llama", {"rope_scaling": {"type": "linear", "factor": 2}}, 'rope_scaling.type.*"linear"'),
        ("llama", {"rope_scaling": {"factor": 8, "rope_type": "llama3"}}, "rope_scaling.*llama3"),
        ("qwen3", {"rope_parameters": {"rope_type": "yarn"}}, "rope_parameters.rope_type.*yarn"),
        ("llama", {"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor"),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ("llama", {"rope_interleaved": True}, "rope_interleaved"),
        ("llama", {"hidden_act": "gelu"}, "hidden_act"),
        ("llama", {"mlp_bias": True}, "mlp_bias"),
        ("qwen3", {"attention_bias": True}, "attention_bias"),
        ("llama", {"attention_dropout": 0.1}, "attention_dropout"),
        ("llama", {"sliding_window": 4}, "sliding_window"),
        ("qwen2", WINDOW | {"max_window_layers": 1}, "max_window_layers"),
        ("qwen2", WINDOW | {"layer_types": ["full_attention", "sliding_attention"]}, "layer_types"),
        ("llama", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("llama", {"auto_map": {"AutoModel": "mine.Model"}}, "auto_map"),
        ("llama", {"something_new": False}, "something_new"),
        ("llama", {"architectures": ["LlamaForTokenClassification"]}, "architectures"),
        ("mistral", {}, 'model_type.*"mistral"'),
        ("llama", {"hidden_size": "36"}, "hidden_size"),
        ("llama", {"vocab_size": None}, "vocab_size"),
    ],
)
def test_a_setting_that_we_lack_is_refused_by_name(tmp_path, family, changes, named):
    config = SIZES | {"model_type": family} | changes
    (tmp_path / "config.json").write_text(json.dumps(config), encoding="utf-8")
    with pytest.raises(InputError, match=named):
        load_decoder(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_hidden_layers": 2}, "no place for model.layers.2"),
        ({"num_hidden_layers": 4}, "none for our layers.3"),
        ({"num_hidden_layers": 10**9}, "too few weights"),
        ({"intermediate_size": 30}, r"down_proj.weight has the shape \(36, 29\), not \(36, 30\)"),
        ({"tie_word_embeddings": True}, "lm_head has other weights"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tmp_path, changes, message):
    publish(tmp_path)
    edit_config(tmp_path, **changes)
    with pytest.raises(InputError, match=message):
        load_decoder(tmp_path)


def test_copies_and_tables_that_some_files_store_are_passed_over(tmp_path):
    theirs = publish(tmp_path, tie_word_embeddings=True)
    weights = {name: x.clone() for name, x in theirs.state_dict().items()}
    weights["model.layers.0.self_attn.rotary_emb.inv_freq"] = torch.ones(3)
    (tmp_path / "model.safetensors").rename(tmp_path / "old")
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")
    assert "lm_head.weight" in weights
    assert_same_scores(load_decoder(tmp_path), theirs)


def test_missing_and_damaged_files_are_named(tmp_path):
    publish(tmp_path, shard="9KB")
    shard = min(tmp_path.glob("model-*"))
    for change, message in [
        (lambda: shard.write_bytes(shard.read_bytes()[:-9]), f"{shard.name} is damaged"),
        (shard.unlink, f"lacks the shard {shard.name}"),
        ((tmp_path / "model.safetensors.index.json").unlink, "Only safetensors"),
        (lambda: (tmp_path / "config.json").write_bytes(b"{"), "config.json is damaged"),
        ((tmp_path / "config.json").unlink, "has no config.json"),
    ]:
        change()
        with pytest.raises(InputError, match=message):
            load_decoder(str(tmp_path))
    with pytest.raises(InputError, match="neither a folder nor a name"):
        load_decoder(str(tmp_path / "absent"))


@pytest.mark.parametrize("shape", [(7,), (1, 1, 7), (3, 2, 7), (40, 7)])
@pytest.mark.parametrize(("outputs", "bias"), [(192, True), (64, False), (65, True)])
def test_products_in_blocks_are_the_same_products(monkeypatch, shape, outputs, bias):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    layer, x = nn.Linear(7, outputs, bias), torch.randn(shape)
    expected = layer(x)
    use_blocks(layer)
    assert_close(layer(x), expected)
