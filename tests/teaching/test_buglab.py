import math
import traceback
from dataclasses import fields
from functools import cache
from pathlib import Path

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from lessons_lib.errors import InputError
from lessons_lib.model import GPT, Transformer, causal_mask, rotary_angles
from lessons_lib.teaching.buglab import Case, healthy, mystery, show_suspects, token_influence
from lessons_lib.teaching.buglab.gpt_mistakes import GPT_PIPELINES, merged_left_to_right
from lessons_lib.teaching.buglab.mistakes import DEMONSTRATION, PIPELINES
from lessons_lib.teaching.buglab.pipeline import TINY, TINY_GPT, Pipeline, Recipe
from lessons_lib.teaching.buglab.suspects import SUSPECTS, suspects_of
from lessons_lib.teaching.reference import to_torch_transformer
from lessons_lib.teaching.shapes import record_shapes
from lessons_lib.text import EOS, PAD, Batch, Vocabulary
from lessons_lib.text.tokenizers import BPETokenizer
from lessons_lib.training import batch_loss

LOWER = causal_mask(6)
POOLS = {1: [name for name in PIPELINES if name != DEMONSTRATION], 2: list(GPT_PIPELINES)}
MYSTERIES = POOLS[1] + POOLS[2]


def part_of(mistake):
    return 2 if mistake in GPT_PIPELINES else 1


@cache
def case_of(mistake):
    return Case("case", mistake, part_of(mistake))


def batch_matters(s):
    return abs(s.validation_loss - s.validation_loss_alone) > 1e-4


def padding_matters(s):
    return s.changed_by_neighbour > 0 and batch_matters(s) and s.changed == 0


def collapses(s):
    return s.validation_score < 35


# What shows in the table of symptoms, before any probe.
SYMPTOMS = {
    "keys-from-query": lambda s: s.different == 1,
    "softmax-axis": lambda s: collapses(s) and s.last_loss < 2,
    # It always sees the padding. Whether it learns to cheat, and so collapses, is up to the seed.
    "mask-multiplied": lambda s: batch_matters(s) and (s.changed_by_neighbour > 0 or collapses(s)),
    "mask-transposed": lambda s: collapses(s) and s.last_loss < 0.2,
    "off-by-one": lambda s: collapses(s) and s.last_loss < 0.2,
    "padding-unmasked": padding_matters,
    "queries-masked": padding_matters,
    "positions-on-batch": lambda s: batch_matters(s) and s.changed_by_neighbour == 0,
    "unshifted": lambda s: collapses(s) and s.last_loss < 0.02,
    "shifted-twice": lambda s: (
        s.validation_score < healthy().symptoms.validation_score - 20 and s.last_loss < 2
    ),
    "padding-counted": lambda s: s.validation_loss < 0.95 * s.validation_loss_alone,
    "softmax-twice": lambda s: s.last_loss > 5,
    "eos-lost": lambda s: s.length > 25,
    "templates-shared": lambda s: s.test_score > s.validation_score - 10 > 45,
    "dropout-in-eval": lambda s: s.changed > 0,
    "positions-restart": lambda s: s.changed_by_cache > 0 and s.changed == 0,
    "first-key-only": lambda s: s.changed_by_cache > 16 and s.validation_loss < 1.5,
    "drops-chinese": lambda s: s.lead_score < healthy().symptoms.lead_score / 4,
    "merges-left-to-right": lambda s: s.n_tokens > healthy(2).symptoms.n_tokens,
    "eos-masked": lambda s: s.length > 23,
    "positions-count-padding": lambda s: s.changed_by_neighbour > 0 and s.changed_by_cache > 0,
    "top-p-one-short": lambda s: s.sampled_score < s.validation_score - 25,
    "rope-query-only": lambda s: s.last_loss > 1.2 * healthy(2).symptoms.last_loss,
    "rope-keys-again": lambda s: s.changed_by_cache > 0 and s.changed_by_neighbour == 0,
}


@pytest.mark.trains
@pytest.mark.parametrize("mistake", SUSPECTS)
def test_each_mistake_shows_its_symptom_and_the_healthy_run_does_not(mistake):
    assert SYMPTOMS[mistake](case_of(mistake).symptoms)
    assert not SYMPTOMS[mistake](healthy(part_of(mistake)).symptoms)


def same(a, b):
    return torch.allclose(a, b, atol=1e-4)


def overfit(case):
    model = case.new_model()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    for _ in range(6):
        loss = case.loss(model, case.batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return loss.item()


def predicts(case, *, ahead):
    """Whether the model predicts the token `ahead` of the one it reads, rather than the next."""
    target = case.batch.target
    predicted = case.model(case.batch.source, target).argmax(dim=-1)
    real = target != PAD
    hits, usual = (((predicted == target.roll(-n, dims=1)) & real).sum() for n in (ahead, 1))
    return hits > max(usual, real.sum() / 5)


def signs(case):
    """For each suspect, whether the probe that the student is told to run shows its sign."""
    model, batch, source = case.model, case.batch, case.batch.source
    written = batch.target[:, :6]
    with record_shapes() as steps:
        model.encode(source)
    shapes = {step.name: step.sizes for step in steps}
    q, k, v = torch.randn(3, 2, 4, 6, 8, generator=torch.Generator().manual_seed(0))
    plain, masked = (
        same(case.attention(q, k, v, mask), scaled_dot_product_attention(q, k, v, mask))
        for mask in (None, LOWER)
    )
    theirs = to_torch_transformer(model).encoder(model.embedding(source), None, source == PAD)
    encoder = same(model.encode(source), theirs)
    lit = token_influence(lambda ids: model(source, ids), written) > 0
    lit_cached = token_influence(lambda ids: case.cached(source, ids), written) > 0
    cached = case.cached(source, written)
    unpadded, padded = (
        same(case.loss(model, one), batch_loss(model, one))
        for one in (Batch(source[-1:], batch.target[-1:]), batch)
    )
    first_and_own = torch.eye(6, dtype=torch.bool) | (torch.arange(6) == 0)
    return {
        "keys-from-query": not token_influence(lambda ids: model(ids, written), source).any(),
        "softmax-axis": not plain,
        "mask-multiplied": plain and not masked,
        "mask-transposed": lit.triu(1).any() and not lit.tril(-1).any(),
        "off-by-one": lit.triu(1).any() and not lit.triu(2).any(),
        "padding-unmasked": shapes["source_mask"][-1] > 1 and masked and not encoder,
        "queries-masked": shapes["source_mask"][2] == source.size(1),
        "positions-on-batch": shapes["positions"][:2] == (len(source), 1),
        "unshifted": predicts(case, ahead=0),
        "shifted-twice": predicts(case, ahead=2),
        "padding-counted": unpadded and not padded,
        "softmax-twice": overfit(case) > math.log(len(case.vocabulary)) - 1,
        "eos-lost": not (batch.target == EOS).any(),
        "templates-shared": {e.template for e in case.train} & {e.template for e in case.test},
        "dropout-in-eval": not same(cached, case.cached(source, written)),
        "positions-restart": lit.equal(LOWER)
        and lit_cached.equal(LOWER)
        and not same(cached, model(source, written)),
        "first-key-only": lit_cached.equal(first_and_own),
        "drops-chinese": case.metric("球队夺冠", "球队夺冠") == 0,
    }


@pytest.mark.trains
@pytest.mark.parametrize("mistake", [None, *PIPELINES])
def test_the_probes_single_out_each_mistake(mistake):
    shown = signs(case_of(mistake))
    assert list(shown) == list(suspects_of(1)) == list(PIPELINES)
    assert [name for name, sign in shown.items() if sign] == ([mistake] if mistake else [])


def signs_of_part_two(case):
    """The same for Part II, from the probes of the lesson's last section."""
    model, batch = case.model, case.batch
    x = torch.randn(1, 6, TINY_GPT.d_model, generator=torch.Generator().manual_seed(0))
    attention = case.new_model().layers[0].self_attention
    early, late = (
        attention(x, rotary_angles(start + torch.arange(6), TINY_GPT.d_k), LOWER)
        for start in (0, 50)
    )
    article, written = batch.source[:1], batch.target[:1, :6]
    bare = article[article != PAD][None]
    unpadded, padded = (
        same(case.cached(source, written), model(source, written))
        for source in (bare, torch.nn.functional.pad(bare, (0, 10), value=PAD))
    )
    longest, untrained = Batch(batch.source[-1:], batch.target[-1:]), case.new_model()
    assert PAD not in longest.target
    probabilities = torch.tensor([[0.5, 0.3, 0.15, 0.05]])
    kept = probabilities[case.top_p(probabilities.log(), 0.9).softmax(dim=-1) > 0]
    split = case.vocabulary.tokenizer.split
    return {
        "merges-left-to-right": any(
            case.split(one.article) != split(one.article) for one in case.validation
        ),
        "eos-masked": not same(case.loss(untrained, longest), batch_loss(untrained, longest)),
        "positions-count-padding": unpadded and not padded,
        "top-p-one-short": len(kept) == 2,
        "rope-query-only": not same(early, late),
        "rope-keys-again": not unpadded,
    }


@pytest.mark.trains
@pytest.mark.parametrize("mistake", [None, *GPT_PIPELINES])
def test_the_probes_single_out_each_mistake_of_part_two(mistake):
    shown = signs_of_part_two(case_of(mistake) if mistake else healthy(2))
    assert list(shown) == list(suspects_of(2)) == list(GPT_PIPELINES)
    assert [name for name, sign in shown.items() if sign] == ([mistake] if mistake else [])


def test_merging_from_the_left_ignores_the_ranks():
    vocabulary = Vocabulary([], BPETokenizer([("b", "c"), ("a", "b")]))
    assert vocabulary.tokenizer.split("abc") == ["a", "bc"]
    assert merged_left_to_right("abc", vocabulary) == ["ab", "c"]


def test_the_healthy_model_of_part_two_is_the_gpt_of_the_course():
    case = healthy(part=2)
    model = GPT(len(case.vocabulary), TINY_GPT).eval()
    model.load_state_dict(case.model.state_dict())
    arguments = case.batch.source, case.batch.target
    assert same(model(*arguments).log_softmax(dim=-1), case.model(*arguments))


def test_the_healthy_model_is_the_model_of_the_course():
    case = healthy()
    model = Transformer(len(case.vocabulary), TINY).eval()
    model.load_state_dict(case.model.state_dict())
    arguments = case.batch.source, case.batch.target
    assert same(model(*arguments), case.model(*arguments))


@pytest.mark.parametrize("mistake", MYSTERIES)
def test_a_mystery_has_one_wrong_part(mistake):
    ours, right = (PIPELINES | GPT_PIPELINES)[mistake], Pipeline(Recipe(part_of(mistake)))
    wrong = [getattr(ours.recipe, f.name) != getattr(right.recipe, f.name) for f in fields(Recipe)]
    wrong += [getattr(ours, f.name) != getattr(right, f.name) for f in fields(Pipeline)[1:]]
    assert sum(wrong) == 1


def labels(case):
    """Every name that printing, tracing or a wrong call puts before the student."""
    model, source, target = case.model, case.batch.source, case.batch.target[:, :3]
    parts = [case.attention, case.loss, case.metric, case.cached, case.summarize]
    if case.part == 1:
        parts += [model.target_mask, model.source_mask, model.embedding.positions]
        parts += [model.decoder.layers[0].self_attention.kernel]
    else:
        parts += [case.split, case.top_p, model.layers[0].self_attention.rotate]
    texts = [repr(case), repr(model), *map(repr, parts)]
    with record_shapes() as steps:
        model(source, target)
        case.cached(source, target)
    texts += [(step.function, step.name) for step in steps]
    for part in parts:
        with pytest.raises(InputError, match="Call it as") as raised:
            part("one", "too", "many", "arguments", "given")
        texts += traceback.format_exception(raised.value)
    return texts


@pytest.mark.parametrize("mistake", MYSTERIES)
def test_no_name_gives_the_answer_away(mistake):
    assert labels(case_of(mistake)) == labels(Case("case", None, part_of(mistake)))


@pytest.mark.parametrize("part", POOLS)
def test_the_seed_orders_the_whole_pool(part):
    def order(seed):
        return [mystery(n + 1, seed, part)._mistake for n in range(len(POOLS[part]))]

    assert order(0) == order(0) != order(1)
    assert sorted(order(1)) == sorted(POOLS[part])


def test_a_seed_that_a_teacher_has_given_out_keeps_its_cases():
    assert [mystery(number, 0)._mistake for number in range(1, 9)] == [
        "first-key-only",
        "off-by-one",
        "templates-shared",
        "unshifted",
        "queries-masked",
        "mask-transposed",
        "shifted-twice",
        "eos-lost",
    ]


@pytest.mark.parametrize(
    "arguments", [(0, 0), (18, 0), ("1", 0), (1, None), (7, 0, 2), (1, 0, 3), (1, 0, "2")]
)
def test_a_bad_number_seed_or_part_is_refused(arguments):
    with pytest.raises(InputError):
        mystery(*arguments)


@pytest.mark.parametrize("guess", ["unshifted", "eos-masked"])
def test_a_wrong_guess_is_told_how_to_test_it_and_nothing_of_the_answer(guess, capsys):
    told = set()
    for mistake in set(POOLS[part_of(guess)]) - {guess}:
        case_of(mistake).diagnose(guess)
        told.add(capsys.readouterr().out)
    (text,) = told
    assert text.startswith(f"Not {guess}") and SUSPECTS[guess].probe in text


@pytest.mark.parametrize(("part", "other"), [(1, 2), (2, 1)])
def test_a_part_offers_only_its_own_suspects_and_rows(part, other, capsys):
    show_suspects(part)
    healthy(part).show_symptoms()
    with pytest.raises(InputError, match="not a suspect") as raised:
        mystery(1, 0, part).diagnose(POOLS[other][0])
    offered = capsys.readouterr().out + str(raised.value).partition("Name one of")[2]
    assert not any(name in offered for name in POOLS[other])
    assert ("top-p 0.9" in offered) == ("tokens in an article" in offered) == (part == 2)


def test_a_right_guess_no_guess_and_a_slip(capsys):
    case = case_of("eos-lost")
    case.diagnose("eos-lost")
    assert capsys.readouterr().out.startswith("Right.")
    case.diagnose(None)
    assert capsys.readouterr().out.startswith("No diagnosis yet")
    with pytest.raises(InputError, match="not a suspect"):
        case.diagnose("eos")


def test_a_case_leaves_the_random_state_and_other_cases_alone(capsys):
    before = torch.get_rng_state()
    case = Case("case", "dropout-in-eval")
    case.show_symptoms()
    case.new_model()
    assert torch.get_rng_state().equal(before)
    assert case.symptoms.headlines[0] in capsys.readouterr().out
    case.model.embedding.tokens.weight.data.zero_()
    assert Case("another", None).model.embedding.tokens.weight.any()


def test_every_suspect_is_printed_and_documented(capsys):
    show_suspects()
    show_suspects(part=2)
    printed = capsys.readouterr().out
    page = (Path(__file__).parents[2] / "docs" / "symptoms.md").read_text(encoding="utf-8")
    assert all(name in printed and f"`{name}`" in page for name in SUSPECTS)
