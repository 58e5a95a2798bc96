from itertools import product

import pytest
import torch
from torch.testing import assert_close

from lessons_lib.decoding import CachedStepper, DecodingConfig, Stepper, beam_search, greedy_search
from lessons_lib.errors import InputError
from lessons_lib.text import BOS, EOS, PAD, UNK
from tests.tiny import random_ids, tiny_model

both_models = pytest.mark.parametrize("copy", [False, True])


def has_repeat(ids, n):
    runs = [tuple(ids[i : i + n]) for i in range(len(ids) - n + 1)]
    return len(set(runs)) < len(runs)


@both_models
def test_the_cache_gives_the_probabilities_of_a_whole_pass(copy):
    model = tiny_model(copy=copy).double()
    source, written = random_ids([7, 2, 4]), random_ids([6, 6, 6], bos=True)
    stepper = CachedStepper(model, source)
    stepper.start()
    steps = [stepper.next_log_probs(written[:, :n]) for n in range(1, 9)]
    assert_close(torch.stack(steps, dim=1), model(source, written).float())


@both_models
@pytest.mark.parametrize(("search", "beams"), [(greedy_search, 1), (beam_search, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_neither_the_cache_nor_the_neighbours_change_a_summary(copy, search, beams, seed):
    model = tiny_model(seed=seed, vocab=9, copy=copy).double()
    source = random_ids([7, 1, 4, 9], vocab=9)
    config = DecodingConfig(beam_size=beams, max_length=9, no_repeat=2)
    together = search(CachedStepper(model, source), config)
    assert together == search(Stepper(model, source), config)
    alone = [search(CachedStepper(model, row[row != PAD][None]), config)[0] for row in source]
    assert together == alone


@pytest.mark.parametrize("seed", range(4))
def test_a_beam_of_one_is_greedy(seed):
    model, config = tiny_model(seed=seed, vocab=8), DecodingConfig(max_length=8, no_repeat=2)
    stepper = CachedStepper(model, random_ids([5, 3, 6], vocab=8))
    assert beam_search(stepper, config) == greedy_search(stepper, config)


@pytest.mark.parametrize("penalty", [0.0, 1.0, 2.0])
@pytest.mark.parametrize("no_repeat", [0, 2])
@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_equals_exhaustive_search(penalty, no_repeat, seed):
    model = tiny_model(seed=seed, vocab=7).double()
    source = random_ids([5], vocab=7)

    def value(ids):
        log_probs = model(source, torch.tensor([[BOS, *ids]]))[0]
        return log_probs[range(len(ids) + 1), [*ids, EOS]].sum() / (len(ids) + 1) ** penalty

    every = [list(ids) for n in range(1, 5) for ids in product([4, 5, 6], repeat=n)]
    best = max((ids for ids in every if not (no_repeat and has_repeat(ids, 2))), key=value)
    config = DecodingConfig(130, length_penalty=penalty, max_length=4, no_repeat=no_repeat)
    assert beam_search(CachedStepper(model, source), config) == [best]


@pytest.mark.parametrize("search", [greedy_search, beam_search])
@pytest.mark.parametrize("n", [1, 2, 3])
def test_the_rules_hold(search, n):
    stepper = CachedStepper(tiny_model(), random_ids([5, 3, 6, 8]))
    free = search(stepper, DecodingConfig(beam_size=2, min_length=9, max_length=12))
    assert any(has_repeat(ids, n) for ids in free)
    for ids in search(stepper, DecodingConfig(2, min_length=9, max_length=12, no_repeat=n)):
        assert 9 <= len(ids) <= 12
        assert min(ids) > UNK
        assert not has_repeat(ids, n)


@pytest.mark.parametrize("search", [greedy_search, beam_search])
def test_a_summary_ends_early_when_the_rules_leave_nothing_to_write(search):
    stepper = CachedStepper(tiny_model(vocab=6), random_ids([3], vocab=6))
    (ids,) = search(stepper, DecodingConfig(beam_size=4, min_length=5, no_repeat=1))
    assert sorted(ids) == [4, 5]


@pytest.mark.parametrize(("search", "beams"), [(greedy_search, 1), (beam_search, 3)])
def test_an_article_whose_summary_has_ended_costs_no_more_steps(search, beams):
    model, rows = tiny_model(vocab=6), []
    model.register_forward_pre_hook(lambda _, inputs: rows.append(len(inputs[0])))
    end_at = torch.tensor([2, 5, 3])
    source = torch.stack([end_at, torch.full((3,), EOS)], dim=1)

    def end_on_time(_, inputs, scores):
        scores[:, -1, EOS] = torch.where(inputs[1].size(1) > inputs[0][:, 0], 99.0, -99.0)

    model.register_forward_hook(end_on_time)
    found = search(CachedStepper(model, source), DecodingConfig(beams))
    assert list(map(len, found)) == [2, 5, 3]
    assert rows == [3, *(beams * left for left in (3, 3, 2, 1, 1))]


def test_impossible_settings_are_refused():
    with pytest.raises(InputError, match="min_length"):
        DecodingConfig(min_length=5, max_length=4)
