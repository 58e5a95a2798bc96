"""The writer's own selector, on a small random BERT."""

import pytest
import torch

from lessons_lib.guided import TrimmingSummarizer
from lessons_lib.guided.selector import UNLABELLED
from lessons_lib.guided.trimming import pool_words
from lessons_lib.pretrained import AdapterConfig, characters, load_writer
from lessons_lib.pretrained.selecting import character_labels
from lessons_lib.text import BOS, EOS, PAD, Batch, pad
from lessons_lib.training import Trainer, TrainingConfig, quick_loss
from tests.pretrained.tiny_bert import SPLITS

BATCH = Batch(
    pad([[9, 10, 11, 12, 13, EOS], [14, 15, EOS]]), pad([[BOS, 10, 11, 12, EOS], [BOS, 14, EOS]])
)


@pytest.fixture
def writer(tiny_bert):
    torch.manual_seed(0)
    return load_writer(AdapterConfig(n_layers=2, rank=2))


def test_labels_mark_the_copied_run_and_nothing_beyond_the_article():
    labels = character_labels([9, 10, 11, 12, 13, EOS, PAD], [BOS, 13, 10, 11, 12, EOS, PAD])
    assert labels.T.masked_fill(labels.T == UNLABELLED, 9).tolist() == [
        [0, 1, 1, 1, 1, 9, 9],
        [9, 1, 0, 0, 9, 9, 9],
        [9, 0, 0, 1, 9, 9, 9],
    ]


def test_a_word_starts_as_its_first_character_and_ends_as_its_last():
    logits = torch.tensor([[1.0, 2, 3], [3, 4, 5], [6, 7, 8], [9, 9, 9]])
    assert pool_words(logits, [0, 0, 1]).tolist() == [[2, 2, 5], [6, 7, 8]]


def test_the_selection_cannot_see_the_headline(writer):
    writer(BATCH.source, BATCH.target)
    first = writer.selection
    writer(BATCH.source, BATCH.target.flip(0))
    torch.testing.assert_close(writer.selection, first)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_it_learns_to_select_and_reports_the_loss_of_writing(writer, monkeypatch, bfloat16):
    monkeypatch.setattr("lessons_lib.training.precision.has_fast_bfloat16", lambda _: bfloat16)
    assert writer.loss(writer, BATCH) == quick_loss(writer, BATCH)
    trainer = Trainer(writer, TrainingConfig(), loss=writer.loss)
    for _ in range(60):
        trainer.step(BATCH, 0.03)
    assert (writer.selection[0, :5, 0] > 0).tolist() == [False, True, True, True, False]


def test_each_article_of_a_batch_is_trimmed_by_its_own_selection(writer):
    writer.to_selection.weight.data *= 30
    summarizer = TrimmingSummarizer(writer, characters()).with_decoding(beam_size=2, max_length=16)
    articles = [example.article[:n] for n, example in zip((40, 20, 30), SPLITS.train, strict=False)]
    assert summarizer.summarize(articles) == [summarizer.summarize([a])[0] for a in articles]
