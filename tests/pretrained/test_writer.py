"""LoRA, the headline writer and its cache, on a small random BERT."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from lessons_lib.checks import check_model
from lessons_lib.decoding import CachedStepper, DecodingConfig, Stepper, beam_search
from lessons_lib.pretrained import (
    BERT,
    PUBLISHED,
    AdapterConfig,
    Bert,
    BertConfig,
    HeadlineWriter,
    LoRA,
    SelectingWriter,
    character_bert,
    characters,
    describe_writer,
    load_bert,
    load_published_tokenizer,
    load_writer,
    merge_lora,
)
from lessons_lib.text import BOS, EOS, PAD, Batch, pad
from lessons_lib.training import Trainer, TrainingConfig, quick_loss
from lessons_lib.training.loss import choose_loss

SOURCE = pad([[9, 10, 11, 12, 13, EOS], [14, 15, EOS], [16, 9, 17, 9, EOS]])
TARGET = pad([[BOS, 10, 11, EOS], [BOS, 14, EOS], [BOS, 9, 17, EOS]])


@pytest.fixture
def writer(tiny_bert):
    """As if it had been trained."""
    torch.manual_seed(0)
    model = load_writer(AdapterConfig(n_layers=2, rank=2)).eval()
    for weight in model.parameters():
        weight.data += 0.3 * torch.randn_like(weight) * weight.requires_grad
    return model


def test_the_article_is_read_as_bert_reads_it_whatever_is_written(tiny_bert):
    text, vocabulary = "ab，12", characters()
    ids = load_published_tokenizer(BERT).encode(" ".join(text))
    bert, writer, found = load_bert(n_layers=2), load_writer(AdapterConfig(n_layers=2)), []
    for model in (bert, writer.bert):
        model.layers[-1].register_forward_hook(lambda *io: found.append(io[2][0, : len(ids)]))
    bert(torch.tensor([ids]))
    writer(torch.tensor([[*vocabulary.encode("AB 12"), PAD]]), TARGET[:1])
    assert_close(found[1], found[0])


def test_it_sees_neither_its_future_nor_padding(writer):
    whole = writer(SOURCE, TARGET)[1:2, :2, : writer.bert.vocab_size]
    alone = writer(SOURCE[1:2, :3], TARGET[1:2, :2])[:, :, : writer.bert.vocab_size]
    assert_close(alone, whole, atol=1e-4, rtol=0)
    assert not check_model(writer, pad_id=PAD).faults


def test_training_moves_only_the_adapter_and_the_state_holds_only_that(writer):
    before, trainer = copy.deepcopy(writer), Trainer(writer, TrainingConfig(), loss=writer.loss)
    assert trainer.copies and choose_loss(writer) is quick_loss
    trainer.step(Batch(SOURCE, TARGET), 0.01)
    moved = {n for n, x in writer.named_parameters() if not x.equal(before.get_parameter(n))}
    assert moved == writer.state_dict().keys()
    assert all(
        n.startswith(("pointer.", "to_selection.")) or n.endswith((".up", ".down")) for n in moved
    )
    before.load_state_dict(writer.state_dict())
    assert before(SOURCE, TARGET).equal(writer(SOURCE, TARGET))
    with pytest.raises(RuntimeError, match="Missing"):
        before.load_state_dict({})


def test_a_writer_that_names_no_base_keeps_every_weight(tiny_bert):
    model = HeadlineWriter(character_bert(1), 2)
    assert model.state_dict().keys() == dict(model.named_parameters()).keys()
    assert describe_writer(model) is None


def test_merging_changes_no_score_even_twice_and_leaves_plain_layers(writer):
    expected = writer(SOURCE, TARGET)
    merge_lora(writer)
    merge_lora(writer)
    assert_close(writer(SOURCE, TARGET), expected, atol=1e-4, rtol=0)
    assert not any(isinstance(module, LoRA) for module in writer.modules())
    assert type(writer.bert.head[0]) is nn.Linear and describe_writer(writer) is None
    assert "bert.head.0.weight" in writer.state_dict()  # it is no longer the published one


@torch.no_grad()
def test_the_cache_is_right_for_any_order_of_rows_and_holds_an_articles_keys_once(writer):
    plain, cached = Stepper(writer, SOURCE), CachedStepper(writer, SOURCE)
    written = plain.start()
    cached.start()
    for parents in ([0, 0, 1, 1, 2, 2], [1, 0, 3, 3, 4, 5], [5, 0, 4, 1, 4], [1], [0, 0]):
        assert_close(
            cached.next_log_probs(written), plain.next_log_probs(written), atol=1e-4, rtol=0
        )
        for stepper in (plain, cached):
            stepper.reorder(torch.tensor(parents))
        written = torch.cat([written[parents], torch.randint(9, 18, (len(parents), 1))], dim=1)
        assert {len(keys) for keys in cached.cache["shared"].tensors.values()} == {len(SOURCE)}


def test_a_beam_search_finds_the_same_with_the_cache(writer):
    config, cached = DecodingConfig(beam_size=3, max_length=8), CachedStepper(writer, SOURCE)
    assert beam_search(cached, config) == beam_search(Stepper(writer, SOURCE), config)
    assert cached.was_right()


def test_it_trains_in_bfloat16(writer, monkeypatch):
    monkeypatch.setattr("lessons_lib.training.precision.has_fast_bfloat16", lambda device: True)
    exact = quick_loss(writer, Batch(SOURCE, TARGET)).item()
    trainer = Trainer(writer, TrainingConfig())
    losses = [trainer.step(Batch(SOURCE, TARGET), 0.01) for _ in range(8)]
    assert losses[0] == pytest.approx(exact, rel=0.05) and losses[-1] < losses[0]


def test_with_all_of_berts_layers_what_is_trained_takes_under_10_mb():
    with torch.device("meta"):
        bert = Bert(8100, BertConfig(d_model=768, n_heads=12, n_layers=12, d_ff=3072))
        model = SelectingWriter(bert, AdapterConfig().rank, base=PUBLISHED[BERT])
    assert 4 * sum(x.numel() for x in model.state_dict().values()) < 8e6
