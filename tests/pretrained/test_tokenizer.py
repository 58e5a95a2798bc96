import json

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from lessons_lib.errors import InputError
from lessons_lib.pretrained import load_published_tokenizer

transformers = pytest.importorskip("transformers")

TEMPLATE = """{{ bos_token }}
{% for message in messages %}
  {% if message.role == "tool" %}{{ raise_exception("no tools") }}{% endif %}
{{ message.role }}: {{ message.content | tojson }}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}assistant:{% endif %}"""
MESSAGES = [{"role": "system", "content": "a <b>"}, {"role": "user", "content": "球 {{ 1 }}"}]


@pytest.fixture
def theirs(tmp_path):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=["<s>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator(["the team won"], trainer)
    backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=TEMPLATE
    )
    tokenizer.save_pretrained(tmp_path)
    return tokenizer


def test_text_and_chats_get_the_ids_that_transformers_gives(tmp_path, theirs):
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": [7, 9]}', encoding="utf-8")
    ours = load_published_tokenizer(tmp_path)
    ids = ours.encode("the team 夺冠")
    assert ids == theirs.encode("the team 夺冠") and ours.decode(ids) == "<s>the team 夺冠"
    assert ours.tokens(ids[:3]) == ["<s>", "the", " team"]
    expected = theirs.apply_chat_template(MESSAGES, add_generation_prompt=True).input_ids
    assert ours.chat(MESSAGES) == expected
    assert ours.chat("hello") == ours.chat([{"role": "user", "content": "hello"}])
    assert ours.stop_ids == {1, 7, 9}
    with pytest.raises(InputError, match="no tools"):
        ours.chat([{"role": "tool", "content": ""}])


def test_the_older_place_of_the_template_and_a_model_with_none(tmp_path, theirs):
    expected = load_published_tokenizer(tmp_path).chat(MESSAGES)
    (tmp_path / "chat_template.jinja").unlink()
    with pytest.raises(InputError, match="no chat template"):
        load_published_tokenizer(tmp_path).chat("hello")
    old = {"chat_template": TEMPLATE, "bos_token": {"content": "<s>"}, "eos_token": "</s>"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(old), encoding="utf-8")
    assert load_published_tokenizer(tmp_path).chat(MESSAGES) == expected


def test_a_template_cannot_reach_python(tmp_path, theirs):
    (tmp_path / "chat_template.jinja").write_text("{{ ''.__class__.__name__ }}", encoding="utf-8")
    with pytest.raises(InputError, match="unsafe"):
        load_published_tokenizer(tmp_path).chat("hello")
