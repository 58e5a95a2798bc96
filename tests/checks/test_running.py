import random
import warnings
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
from torch import nn

from lessons_lib.checks.crashes import call
from lessons_lib.checks.findings import Failed, Note, Passed, Picture, Unchecked
from lessons_lib.checks.running import run_check
from lessons_lib.language import set_language


def report_of(*findings, lang=None):
    return run_check("attention", "attention", iter(findings), lang=lang)


def run(function, *arguments, before=(), preserve=None):
    def probes():
        yield from before
        call(function, *arguments)
        yield Passed("scale")

    return run_check("attention", "attention", probes(), lang=None, preserve=preserve)


@pytest.mark.parametrize(
    ("status", "findings"),
    [
        ("passed", [Passed("scale")]),
        ("passed", [Passed("scale"), Note("no-mask")]),
        ("unchecked", [Passed("heads"), Unchecked("scale")]),
        ("unchecked", []),
        ("failed", [Passed("heads"), Unchecked("scale"), Failed("nan")]),
    ],
)
def test_only_a_complete_check_without_faults_passes(status, findings):
    report = report_of(*findings)
    assert report.status == status
    assert bool(report) is report.ok is (status == "passed")
    data, metadata = report._repr_mimebundle_(include=None, exclude=None)
    assert data["text/plain"] == str(report) == repr(report)
    assert metadata == {"lessons": {"status": status, "summary": str(report).splitlines()[0]}}


def test_a_probe_that_breaks_does_not_pass():
    def probes():
        yield Passed("scale")
        raise IndexError("too few axes")

    report = run_check("attention", "attention", probes(), lang=None)
    assert report.status == "unchecked" and "too few axes" in str(report)


def test_faults_keep_their_order_and_appear_once():
    report = report_of(
        Failed("nan.mask"), Failed("no-softmax", row=[2.0], total=2.0), Failed("nan")
    )
    assert [(fault.id, fault.lesson) for fault in report.faults] == [("nan", 4), ("no-softmax", 3)]


def test_only_the_students_own_blank_is_unsolved():
    def blank():
        raise NotImplementedError("your code here")

    assert run(blank).status == "unsolved" and "not done yet" in str(run(blank))
    assert run(lambda: torch.ones(2).long().softmax(0)).faults[0].id == "crash"
    assert run(nn.Module()).faults[0].id == "crash"


def test_a_crash_shows_the_students_line_and_shapes():
    def student(x):
        wide = x.repeat(1, 2)
        return nn.Linear(3, 3)(wide)

    evidence = run(student, torch.ones(2, 3)).faults[0].evidence
    assert "return nn.Linear(3, 3)(wide)" in evidence and "x (2, 3), wide (2, 6)" in evidence


def test_an_earlier_fault_stands_in_for_a_crash():
    assert [fault.id for fault in run(lambda: 1 / 0, before=[Failed("nan")]).faults] == ["nan"]


def test_the_callers_state_survives_and_prints_are_silenced(capsys):
    seen = []

    def student(x):
        seen.append((torch.rand(1).item(), torch.get_default_dtype(), torch.is_grad_enabled()))
        print(random.random(), np.random.rand(), x.zero_())
        warnings.warn("noise", stacklevel=1)
        torch.manual_seed(9)
        torch.set_grad_enabled(False)
        torch.set_default_dtype(torch.float16)
        raise ValueError

    def draw(between):
        random.seed(1), np.random.seed(1), torch.manual_seed(1)
        between()
        return random.random(), np.random.rand(), torch.rand(1).item()

    x = torch.ones(2)
    assert draw(lambda: run(student, x)) == draw(lambda: None)
    assert torch.is_grad_enabled() and x.all()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            run(student, x)
            assert not torch.is_grad_enabled() and torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    assert seen[0] == seen[1] and seen[0][1:] == (torch.float32, True)
    assert capsys.readouterr() == ("", "")


def test_a_preserved_module_is_put_back():
    module = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    module[0].weight.grad = gradient = torch.ones(2, 2)
    before = {name: value.clone() for name, value in module.state_dict().items()}

    def student():
        module(torch.randn(4, 2)).square().sum().backward()
        torch.optim.SGD(module.parameters(), lr=1).step()
        module.eval().last = 1

    assert run(student, preserve=module.forward).ok
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert module[0].weight.grad is gradient and gradient.eq(1).all()
    assert module[1].training and module[0].bias.grad is None and not hasattr(module, "last")


def test_set_language_is_only_the_default():
    set_language("zh")
    try:
        assert "通过" in str(report_of(Passed("scale")))
        assert "passed" in str(report_of(Passed("scale"), lang="en"))
    finally:
        set_language("en")


def test_a_students_text_stays_text_in_html():
    def student():
        raise ValueError('<img src="x"> & `<b>` {braces}')

    tags, text = set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), text.append
    parser.feed(run(student)._repr_mimebundle_()[0]["text/html"])
    assert tags == {"div", "code"}
    assert '<img src="x"> &' in "".join(text) and "{braces}" in "".join(text)


def test_a_picture_is_a_grid_in_text_and_in_html():
    picture = Picture.of(torch.tensor([[1, 0, 1], [0, 0, 1]]), torch.ones(2, 3))
    data, _ = report_of(Failed("nan", picture))._repr_mimebundle_()
    assert "0  #  .  #\n     1  .  .  #" in data["text/plain"]
    assert data["text/html"].count(">●<") == 3 + 6
