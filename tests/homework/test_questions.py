"""Every question that ships: its mistakes are caught, and its variants are fair and distinct."""

import math
import re
from dataclasses import replace
from functools import cache
from itertools import combinations, product

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from lessons_lib import checks
from lessons_lib.course.editions import lesson_files
from lessons_lib.homework.assignment import Paper
from lessons_lib.homework.grading import expected
from lessons_lib.homework.notebooks import function_name
from lessons_lib.homework.questions import parse_recipes, question_files
from lessons_lib.homework.secret import Dice
from lessons_lib.homework.trials import first_difference
from lessons_lib.homework.variants import TOLERANCE, deal, fill, identity
from lessons_lib.model import GPT, GPTConfig, rotary_angles, rotate, sinusoidal_positions
from lessons_lib.paths import NOTEBOOKS

LESSONS = list(question_files())
DICE = Dice(b"for tests")
CLASS = [f"{n:03}" for n in range(200)]
each_lesson = pytest.mark.parametrize("lesson", LESSONS)


@cache
def recipes(lesson):
    return parse_recipes(question_files()[lesson].read_text("utf-8"), lesson)


@cache
def dealt(lesson, place):
    return list(deal(recipes(lesson).questions[place], DICE, CLASS).values())


def results(lesson, variant):
    return expected(variant, Paper(lesson, None, recipes(lesson).imports, {}))


def differ(first, second):
    return first_difference(first, second) is not None


def test_every_lesson_has_questions():
    assert [path.name[:2] for path in lesson_files(NOTEBOOKS)] == LESSONS


@each_lesson
def test_every_choice_of_rules_behaves_unlike_every_other(lesson):
    """So each mistake is caught under any rules, and only one suspect fits it."""
    variant = dealt(lesson, 0)[0]
    highest = {name: high for name, (_, high, _) in variant.question.numbers.items()}
    variant, parts = replace(variant, numbers=highest), variant.question.parts
    found = {
        ways: results(lesson, replace(variant, asked=dict(zip(parts, ways, strict=True))))
        for ways in product(*(range(len(part.ways)) for part in parts.values()))
    }
    assert [(a, b) for a, b in combinations(found, 2) if not differ(found[a], found[b])] == []
    assert not any("nan" in str(one) for one in found.values())


@each_lesson
def test_style_changes_the_code_and_not_what_it_does(lesson):
    variant = dealt(lesson, 0)[1]
    assert len({replace(variant, style=DICE.of(n)).code() for n in range(20)}) > 15
    for name, part in variant.question.parts.items():
        for place, way in enumerate(part.ways):
            asked = replace(variant, asked=variant.asked | {name: place})
            right = results(lesson, asked)
            for spelling in way.spellings:
                ways = [replace(way, spellings=[spelling])] * len(part.ways)
                parts = variant.question.parts | {name: replace(part, ways=ways)}
                other = replace(asked, question=replace(variant.question, parts=parts))
                assert not differ(right, results(lesson, replace(other, style=DICE.of(spelling))))


@each_lesson
def test_code_for_a_classmates_nearest_number_fails(lesson):
    for variant in dealt(lesson, 0)[2:5]:
        for name, (_, high, step) in variant.question.numbers.items():
            own = replace(variant, numbers=variant.numbers | {name: high})
            theirs = replace(variant, numbers=variant.numbers | {name: round(high - step, 9)})
            case = fill(variant.question.case, own.numbers)
            theirs = replace(theirs, question=replace(variant.question, case=case))
            assert differ(results(lesson, own), results(lesson, theirs))


@each_lesson
def test_a_class_gets_papers_of_one_form_with_different_answers(lesson):
    bugs, sums = dealt(lesson, 0), dealt(lesson, 1)
    assert len(set(map(identity, bugs))) == len(CLASS)
    labels = [label for one in bugs for label in one.suspects]
    assert len(set(labels)) == len(labels) >= 6 * len(CLASS)
    assert len({(len(one.suspects), one.code().count("\n")) for one in bugs}) == 1
    for one in bugs:
        lines = zip(one.code().splitlines(), one.code(one.planted).splitlines(), strict=True)
        assert sum(right != given for right, given in lines) == 1
    answers = sorted(one.answer for one in sums)
    assert min(b - a for a, b in zip(answers, answers[1:], strict=False)) > 2 * TOLERANCE  # noqa: RUF007


@each_lesson
def test_no_line_is_always_wrong_and_no_place_in_the_list_always_right(lesson):
    bugs = dealt(lesson, 0)
    assert {way for one in bugs for way in one.asked.items()} == {one.planted for one in bugs}
    places = [list(one.suspects).index(one.label) for one in bugs]
    assert max(map(places.count, places)) < 2 * len(bugs) / len(bugs[0].suspects)


@each_lesson
def test_both_languages_state_every_number(lesson):
    bug, calculation = recipes(lesson).questions
    rules = [way.rule for part in bug.parts.values() for way in part.ways]
    others = [bug.title, calculation.title, *(part.topic for part in bug.parts.values())]
    for text in [bug.task, calculation.task, *rules, *others, *(t for t, _ in calculation.slips)]:
        assert set(re.findall(r"\$\w+", text["en"], re.A)) == set(
            re.findall(r"\$\w+", text["zh"], re.A)
        )
    for question, texts in ((bug, [bug.task, *rules]), (calculation, [calculation.task])):
        stated = set(re.findall(r"\$(\w+)", " ".join(text["en"] for text in texts)))
        assert stated == set(question.numbers)


def function(lesson, ways, **numbers):
    variant = dealt(lesson, 0)[0]
    asked = dict(zip(variant.asked, ways, strict=True))
    variables = {}
    code = replace(variant, asked=asked, numbers=numbers).code()
    exec("\n".join([*recipes(lesson).imports, code]), variables)
    return variables[function_name(variant)]


def test_the_usual_rules_give_what_torch_and_the_library_give():
    torch.manual_seed(0)
    close, x = torch.testing.assert_close, torch.randn(5, 8)
    heads = x.view(5, 2, 4).transpose(0, 1)
    theirs = F.scaled_dot_product_attention(heads, heads, heads).transpose(0, 1).flatten(1)
    close(function("03", [0, 0, 0, 0], temperature=1)(x, x, x, 2), theirs)

    start = x * math.sqrt(8) + sinusoidal_positions(5, 8)
    theirs = start + F.layer_norm(start, [8]).tanh()
    close(function("05", [0, 0, 0, 0], base=10000)(x, torch.tanh), theirs)

    logits, target = torch.randn(2, 4, 9), torch.tensor([[1, 4, 5, 2], [1, 3, 2, 7]])
    shifted = logits[:, :-1].transpose(1, 2), target[:, 1:]
    theirs = F.cross_entropy(*shifted, ignore_index=7, label_smoothing=0.1)
    close(function("06", [0, 0, 0, 0], pad=7, smoothing=0.1)(logits, target), theirs)

    theirs = rotate(F.rms_norm(x, [8], eps=0.1), rotary_angles(torch.arange(5), 8, 100))
    close(function("15", [0, 0, 0, 0], base=100)(x), theirs)

    q, k = torch.randn(4, 5, 8), torch.randn(2, 5, 8)
    theirs = F.scaled_dot_product_attention(q, k, k, is_causal=True, enable_gqa=True)
    close(function("16", [0, 0, 0, 0], window=5, cap=1e4)(q, k, k), theirs)


def test_calculations_agree_with_real_layers():
    def count(module, part=""):
        return sum(w.numel() for name, w in module.named_parameters() if part in name)

    one = dealt("05", 1)[0]
    assert one.answer == count(nn.TransformerEncoderLayer(one.numbers["d"], 2, one.numbers["ff"]))

    one = dealt("17", 1)[0]
    layers, heads, d_k = one.numbers.values()
    with torch.device("meta"):
        model = GPT(9, GPTConfig(d_model=12 * d_k, n_heads=12, n_kv_heads=heads, n_layers=1))
    assert one.answer == layers * count(model, "self_attention")

    one = dealt("03", 1)[0]
    a, b, first, second = one.numbers.values()
    rows = [[a, b, 1, 0]], [[1.0, 0, 2, 1], [0, 1, 0, 1]], [[first * 1.0], [second]]
    assert one.answer == pytest.approx(
        F.scaled_dot_product_attention(*map(torch.tensor, rows)).item()
    )


def test_the_public_checker_passes_a_wrong_paper_and_fails_a_right_one():
    """It judges by the lesson's rules, so it cannot tell a student what is wrong by theirs."""
    usual, backwards = (function("04", [order, 0, 0, 0], pad=9) for order in (0, 2))
    assert checks.check_causal_mask(lambda length: usual(torch.ones(length))).ok
    assert not checks.check_causal_mask(lambda length: backwards(torch.ones(length))).ok
    planted = {(one.asked["order"], one.planted) for one in dealt("04", 0)}
    assert {(2, ("order", 0)), (0, ("order", 2))} <= planted
