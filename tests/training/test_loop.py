import math
from itertools import count

import pytest
import torch
from torch.testing import assert_close

from lessons_lib.errors import InputError
from lessons_lib.text import BOS, EOS, Pair, collate
from lessons_lib.training import Trainer, TrainingConfig, batch_loss, learning_rate
from tests.tiny import VOCAB, tiny_model


def echo_pairs(n, *, seed=0, reverse=False):
    """The summary is the article, or with `reverse` has nothing but its length in common."""
    generator = torch.Generator().manual_seed(seed)
    rows = [torch.randint(4, 12, (1 + i % 5,), generator=generator).tolist() for i in range(n)]
    offset = 8 if reverse else 0
    return [Pair([*row, EOS], [BOS, *(i + offset for i in row), EOS]) for row in rows]


def loss_token_by_token(model, pairs):
    costs = []
    for pair in pairs:
        for length in range(1, len(pair.target)):
            log_probs = model(torch.tensor([pair.source]), torch.tensor([pair.target[:length]]))
            costs.append(-log_probs[0, -1, pair.target[length]].item())
    return sum(costs) / len(costs)


@pytest.mark.parametrize("copy", [False, True])
def test_the_loss_is_the_mean_cost_of_each_next_real_token(copy):
    model, pairs = tiny_model(copy=copy, dropout=0.3), echo_pairs(7)
    expected = pytest.approx(loss_token_by_token(model, pairs), rel=1e-5)
    assert batch_loss(model, collate(pairs)).item() == expected
    assert Trainer(model.train(), TrainingConfig(batch_size=3)).validate(pairs) == expected


def test_the_learning_rate_rises_and_falls():
    config = TrainingConfig(learning_rate=2.0, warmup=0.2)
    rates = [learning_rate(progress, config) for progress in (0, 0.1, 0.2, 0.6, 1)]
    assert rates == pytest.approx([0, 1, 2, 1, 0])


def test_gradients_are_clipped():
    model = tiny_model()
    Trainer(model, TrainingConfig(max_gradient_norm=0.01)).step(collate(echo_pairs(4)), 1e-3)
    norm = torch.cat([p.grad.flatten() for p in model.parameters()]).norm()
    assert norm == pytest.approx(0.01, rel=1e-3)


def fitted(seed):
    model = tiny_model(copy=True, dropout=0.1)
    torch.rand(next(fitted.calls))  # whatever was drawn before must not matter
    config = TrainingConfig(epochs=3, batch_size=8, learning_rate=1e-2, word_dropout=0.2, seed=seed)
    history = Trainer(model, config).fit(echo_pairs(64), echo_pairs(16, seed=1))
    return model.embedding.tokens.weight, history


fitted.calls = count(1)


@pytest.mark.trains
def test_training_learns_and_is_repeatable_from_its_seed():
    (first, history), (again, _), (other, _) = fitted(0), fitted(0), fitted(1)
    assert history.train_loss[-1] < 0.6 * history.train_loss[0]
    assert history.validation_loss[-1] < math.log(VOCAB) / 2
    assert_close(first, again, atol=0, rtol=0)
    assert not torch.equal(first, other)


@pytest.mark.trains
def test_the_best_weights_are_kept_not_the_last():
    validation = echo_pairs(16, reverse=True)
    trainer = Trainer(tiny_model(), TrainingConfig(epochs=6, batch_size=8, learning_rate=1e-2))
    history = trainer.fit(echo_pairs(32), validation)
    best = min(history.validation_loss)
    assert best < history.validation_loss[-1] - 0.1
    assert history.validation_loss[history.best_epoch - 1] == best
    assert trainer.validate(validation) == pytest.approx(best)


def test_a_time_budget_holds_the_whole_schedule(monkeypatch):
    rates = []
    monkeypatch.setattr("time.monotonic", lambda: 3.0 * len(rates))  # a step takes 3 s
    trainer = Trainer(tiny_model(), TrainingConfig(epochs=1, minutes=1, batch_size=4))
    monkeypatch.setattr(trainer, "step", lambda batch, rate: rates.append(rate) or 1.0)
    history = trainer.fit(echo_pairs(32), echo_pairs(4))
    assert (len(rates), len(history.train_loss)) == (20, 3)
    assert max(rates) == rates[2] == pytest.approx(2e-3)
    assert rates[-1] < max(rates) / 10


def test_a_loss_that_is_not_a_number_is_an_error():
    trainer = Trainer(
        tiny_model(), TrainingConfig(epochs=1), loss=lambda m, b: batch_loss(m, b) * math.nan
    )
    with pytest.raises(InputError, match="not a number"):
        trainer.fit(echo_pairs(4), echo_pairs(4))
