import math
import traceback
from dataclasses import fields
from functools import cache
from pathlib import Path

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from lessons_lib.errors import InputError
from lessons_lib.model import Transformer, causal_mask
from lessons_lib.teaching.buglab import Case, healthy, mystery, show_suspects, token_influence
from lessons_lib.teaching.buglab.cases import POOL
from lessons_lib.teaching.buglab.mistakes import DEMONSTRATION, PIPELINES
from lessons_lib.teaching.buglab.pipeline import TINY, Pipeline, Recipe
from lessons_lib.teaching.buglab.suspects import SUSPECTS
from lessons_lib.teaching.reference import to_torch_transformer
from lessons_lib.teaching.shapes import record_shapes
from lessons_lib.text import EOS, PAD, Batch
from lessons_lib.training import batch_loss

LOWER = causal_mask(6)


@cache
def case_of(mistake):
    return Case("case", mistake)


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
}


@pytest.mark.trains
@pytest.mark.parametrize("mistake", PIPELINES)
def test_each_mistake_shows_its_symptom_and_the_healthy_run_does_not(mistake):
    assert SYMPTOMS[mistake](case_of(mistake).symptoms)
    assert not SYMPTOMS[mistake](healthy().symptoms)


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
    assert list(shown) == list(SUSPECTS) == list(PIPELINES)
    assert [name for name, sign in shown.items() if sign] == ([mistake] if mistake else [])


def test_the_healthy_model_is_the_model_of_the_course():
    case = healthy()
    model = Transformer(len(case.vocabulary), TINY).eval()
    model.load_state_dict(case.model.state_dict())
    arguments = case.batch.source, case.batch.target
    assert same(model(*arguments), case.model(*arguments))


@pytest.mark.parametrize("mistake", POOL)
def test_a_mystery_has_one_wrong_part(mistake):
    ours, right = PIPELINES[mistake], Pipeline()
    wrong = [getattr(ours.recipe, f.name) != getattr(right.recipe, f.name) for f in fields(Recipe)]
    wrong += [getattr(ours, f.name) != getattr(right, f.name) for f in fields(Pipeline)[1:]]
    assert sum(wrong) == 1


def labels(case):
    """Every name that printing, tracing or a wrong call puts before the student."""
    model, source, target = case.model, case.batch.source, case.batch.target[:, :3]
    parts = [case.attention, case.loss, case.metric, case.cached, case.summarize]
    parts += [model.target_mask, model.source_mask, model.embedding.positions]
    parts += [model.decoder.layers[0].self_attention.kernel]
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


@pytest.mark.parametrize("mistake", POOL)
def test_no_name_gives_the_answer_away(mistake):
    assert labels(case_of(mistake)) == labels(case_of(None))


def test_the_seed_orders_the_whole_pool():
    def order(seed):
        return [mystery(number, seed)._mistake for number in range(1, len(POOL) + 1)]

    assert order(0) == order(0) != order(1)
    assert sorted(order(1)) == sorted(POOL)
    assert DEMONSTRATION not in POOL


@pytest.mark.parametrize(("number", "seed"), [(0, 0), (len(POOL) + 1, 0), ("1", 0), (1, None)])
def test_a_bad_number_or_seed_is_refused(number, seed):
    with pytest.raises(InputError):
        mystery(number, seed)


def test_a_wrong_guess_is_told_how_to_test_it_and_nothing_of_the_answer(capsys):
    told = set()
    for mistake in set(POOL) - {"unshifted"}:
        case_of(mistake).diagnose("unshifted")
        told.add(capsys.readouterr().out)
    (text,) = told
    assert text.startswith("Not unshifted") and SUSPECTS["unshifted"].probe in text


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
    printed = capsys.readouterr().out
    page = (Path(__file__).parents[2] / "docs" / "symptoms.md").read_text(encoding="utf-8")
    assert all(name in printed and f"`{name}`" in page for name in SUSPECTS)
