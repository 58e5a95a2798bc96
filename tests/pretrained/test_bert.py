"""Our BERT against that of transformers."""

import json

import pytest
import torch
from torch.testing import assert_close

from lessons_lib.errors import InputError
from lessons_lib.pretrained import BERT, characters, fetch, load_bert, load_published_tokenizer
from lessons_lib.teaching import pretraining
from tests.pretrained.tiny_bert import publish, snapshot
from tests.published import require

transformers = pytest.importorskip("transformers")
IDS = torch.tensor([[3, 9, 5, 11, 4, 12, 4], [3, 20, 5, 4, 0, 0, 0]])


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("BertForMaskedLM", {}), ("BertForPreTraining", {"layer_norm_eps": 0.1})],
)
def test_a_random_bert_gives_the_same_logits(tmp_path, kind, settings):
    theirs, segments = (
        publish(tmp_path, kind, **settings),
        (torch.arange(7) > 4).long().repeat(2, 1),
    )
    expected = theirs(IDS, attention_mask=IDS != 0, token_type_ids=segments)[0]
    assert_close(load_bert(tmp_path)(IDS, segments=segments), expected, atol=1e-4, rtol=0)
    del theirs.bert.encoder.layer[2:]
    assert_close(load_bert(tmp_path, n_layers=2)(IDS[:1]), theirs(IDS[:1])[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"hidden_act": "relu"}, "hidden_act"),
        ({"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ({"is_decoder": True}, "is_decoder"),
        ({"model_type": "roberta"}, "model_type"),
        ({"something_new": 1}, "something_new"),
        ({"num_hidden_layers": 4}, "no place for bert.encoder.layer.4"),
        ({"intermediate_size": 8}, "has the shape"),
    ],
)
def test_what_we_cannot_run_is_refused_by_name(tiny_cache, tmp_path, change, words):
    folder = snapshot(tiny_cache)
    (tmp_path / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes())
    config = json.loads((folder / "config.json").read_bytes()) | change
    (tmp_path / "config.json").write_text(json.dumps(config), encoding="utf-8")
    with pytest.raises(InputError, match=words):
        load_bert(tmp_path)


def test_too_many_layers_or_tokens_are_refused(tiny_bert):
    with pytest.raises(InputError, match="has 5 layers"):
        load_bert(n_layers=6)
    with pytest.raises(InputError, match="512 positions"):
        load_bert()(torch.ones(1, 513, dtype=torch.long))


@torch.no_grad()
def test_the_real_weights_and_the_lessons_record_agree_with_transformers():
    require(BERT)
    tokenizer = load_published_tokenizer(BERT)
    ids = torch.tensor([tokenizer.encode(pretraining.RECORDED_TEXT)])
    their_tokenizer = transformers.AutoTokenizer.from_pretrained(fetch(BERT))
    assert ids[0].tolist() == their_tokenizer(pretraining.RECORDED_TEXT).input_ids
    expected = transformers.BertForMaskedLM.from_pretrained(fetch(BERT)).eval()(ids).logits
    assert_close(load_bert()(ids), expected, atol=1e-3, rtol=0)

    best = expected[ids == their_tokenizer.mask_token_id][0].topk(len(pretraining.RECORDED_LOGITS))
    found = dict(zip(tokenizer.tokens(best.indices), best.values.tolist(), strict=True))
    assert found == pytest.approx(pretraining.RECORDED_LOGITS, abs=1e-3)
    assert {len(token) for token in characters().tokens[4:]} == {1}
