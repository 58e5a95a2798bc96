from collections import Counter
from itertools import product

import pytest
import torch
from torch import nn

from lessons_lib.decoding import (
    CachedStepper,
    DecodingConfig,
    SamplingConfig,
    Stepper,
    Summarizer,
    filter_logits,
    generate,
    greedy_search,
    sampled_search,
)
from lessons_lib.errors import InputError
from lessons_lib.text import BOS, EOS, UNK, Vocabulary
from tests.tiny import random_ids, tiny_gpt, tiny_model

PROMPTS = [[5, 0, 7, 9, 11, 4], [8], [0, 13, 6]]


def test_the_filters_are_those_of_transformers():
    theirs = pytest.importorskip("transformers.generation.logits_process")
    torch.manual_seed(0)
    logits = 3 * torch.randn(30, 17)
    logits[:10] = logits[:10].round()  # ties
    logits[10:15, :9] = -torch.inf
    for temperature, k, p in product([0.3, 1.0, 2.5], [0, 1, 5, 99], [0.0, 0.3, 0.9, 1.0]):
        expected = theirs.TemperatureLogitsWarper(temperature)(None, logits)
        expected = theirs.TopKLogitsWarper(k)(None, expected) if k else expected
        expected = theirs.TopPLogitsWarper(p)(None, expected) if p < 1 else expected
        assert filter_logits(logits, SamplingConfig(temperature, k, p)).equal(expected)


def test_summaries_are_drawn_as_often_as_the_model_says():
    model, source = tiny_gpt(vocab=7), random_ids([3], vocab=7)

    def chances(written):
        logits = model(source, torch.tensor([[BOS, *written]]))[0, -1, UNK + 1 :]
        return (logits / 4).softmax(dim=-1).tolist()

    config, sampling = DecodingConfig(min_length=2, max_length=2), SamplingConfig(temperature=4.0)
    found = sampled_search(CachedStepper(model, source.expand(3000, -1)), config, sampling)
    counts = Counter(map(tuple, found))
    for a, b in product(range(3), repeat=2):
        expected = chances([])[a] * chances([4 + a])[b]
        assert counts[4 + a, 4 + b] / 3000 == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("make", [tiny_gpt, tiny_model])
def test_one_candidate_is_greedy_and_the_rules_hold(make):
    model, source = make(), random_ids([6, 2, 4, 5])
    config = DecodingConfig(min_length=2, max_length=7, no_repeat=1)
    greedy = greedy_search(Stepper(model, source), config)
    assert sampled_search(CachedStepper(model, source), config, SamplingConfig(top_k=1)) == greedy
    for ids in sampled_search(CachedStepper(model, source), config, SamplingConfig(5.0)):
        assert 2 <= len(set(ids)) == len(ids) <= 7 and min(ids) > UNK


def test_the_seed_alone_decides_and_batches_do_not_repeat_each_other():
    vocabulary = Vocabulary.build(["甲乙丙丁戊己庚辛"], unit="characters")
    config = DecodingConfig(beam_size=4, min_length=5, max_length=5)
    summarizer = Summarizer(tiny_gpt(vocab=len(vocabulary)), vocabulary, config)
    state = torch.get_rng_state()
    first, again, other = (
        summarizer.with_sampling(temperature=9.0, seed=seed).summarize(["甲乙"] * 128)
        for seed in (1, 1, 2)
    )
    assert first == again != other and len(set(first)) > 100
    assert state.equal(torch.get_rng_state())


@pytest.mark.parametrize(
    "bad",
    [{"temperature": 0}, {"temperature": torch.nan}, {"top_k": -1}, {"top_p": 1.5}, {"seed": -1}],
)
def test_settings_out_of_range_are_refused_by_name(bad):
    with pytest.raises(InputError, match=f"{next(iter(bad))} cannot be"):
        SamplingConfig(**bad)


def one_by_one(model, prompt, count):
    ids = list(prompt)
    for _ in range(count):
        ids.append(int(model(torch.tensor([ids]))[0, -1].argmax()))
    return ids[len(prompt) :]


@pytest.mark.parametrize("window", [0, 3])
@pytest.mark.parametrize("use_cache", [True, False])
def test_a_batch_of_prompts_is_continued_as_each_is_alone(window, use_cache):
    model = tiny_gpt(window=window, tied=False)
    alone = [one_by_one(model, prompt, 9) for prompt in PROMPTS]
    assert generate(model, PROMPTS, max_new_tokens=9, use_cache=use_cache) == alone
    stop = alone[0][2]
    cut = [ids[: [*ids, stop].index(stop)] for ids in alone]
    assert len(set(map(len, cut))) > 1
    assert generate(model, PROMPTS, max_new_tokens=9, stop_ids={stop}, use_cache=use_cache) == cut


def test_generation_can_sample():
    first, again, other = (
        generate(tiny_gpt(), PROMPTS, sampling=SamplingConfig(3.0, seed=seed)) for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_model_that_takes_only_ids_gets_no_padding():
    model = nn.Sequential(tiny_gpt(tied=False))
    assert generate(model, PROMPTS[:1], max_new_tokens=4) == [one_by_one(model, PROMPTS[0], 4)]
    with pytest.raises(InputError, match="one prompt at a time"):
        generate(model, PROMPTS)
    for bad in ([[EOS], []], [5, 6], ["text"]):
        with pytest.raises(InputError, match="list of prompts"):
            generate(model, bad)
