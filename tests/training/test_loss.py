import pytest
import torch
from torch.testing import assert_close

from lessons_lib.text import UNK, Batch
from lessons_lib.training import batch_loss, drop_words, quick_loss
from tests.tiny import VOCAB, random_ids, tiny_model


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("copy", [False, True])
def test_the_quick_loss_has_the_value_and_the_gradients_of_the_plain_one(copy, seed):
    model = tiny_model(seed=seed, copy=copy, dropout=0.2).double().train()
    batch = Batch(random_ids([20, 3, 12]), random_ids([4, 15, 8], bos=True))
    batch.target[0, 2] = UNK
    if copy:
        batch.target[:, 1] = batch.source[:, 1]
        batch = drop_words(batch, 0.7, VOCAB)
        assert (batch.target >= VOCAB).any()

    def value_and_gradients(loss):
        torch.manual_seed(seed)  # the same dropout
        value = loss(model, batch)
        return value, torch.autograd.grad(value, list(model.parameters()))

    assert_close(value_and_gradients(quick_loss), value_and_gradients(batch_loss))
