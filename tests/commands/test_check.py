import json
import subprocess
import sys

import pytest

from lessons_lib.cli import main

PROJECT = """
import sys
import torch
from torch import nn
from lessons_lib.model import ModelConfig, MultiHeadAttention, Transformer, attention
from tests.checks.model.specimens import Bert, Nano

print("loading")
wrong, encoder = Nano("d_model"), Bert("")

def build(vocab_size):
    return Transformer(vocab_size, ModelConfig(16, 2, 1, 16))

def my_loss(logits, labels):
    from beside import IGNORED
    return nn.functional.cross_entropy(logits.mT, labels, ignore_index=IGNORED)

def triangle(length):
    return torch.ones(length, length).triu(1).bool()

def my_greedy(next_log_probs, max_length):
    raise NotImplementedError

def my_shift(target):
    sys.exit(0)

class Odd(nn.Module):
    def forward(self, ids, memory, rotation):
        return ids

split, join = (lambda text: list(text)), (lambda tokens: "".join(tokens))
"""


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    (tmp_path / "mine.py").write_text(PROJECT, encoding="utf-8")
    (tmp_path / "beside.py").write_text("IGNORED = -100", encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(["check", *f"mine.py:{line}".split()]), *capsys.readouterr())


@pytest.mark.parametrize(
    ("line", "chosen", "status"),
    [
        ("build", "model", 0),
        ("wrong", "model", 1),
        ("wrong --allow scale", "model", 0),
        ("encoder --no-causal", "model", 0),
        ("Odd", "model", 3),
        ("MultiHeadAttention", "attention", 0),
        ("MultiHeadAttention --no-batch-first", "attention", 1),
        ("attention", "scaled-dot-product", 0),
        ("my_loss", "loss", 1),
        ("my_loss --pad-id -100", "loss", 0),
        ("triangle --as causal-mask --mask hide", "causal-mask", 0),
        ("my_greedy", "greedy", 1),
        ("my_shift", "shift", 1),
        ("split mine.py:join --as tokenizer", "tokenizer", 0),
    ],
)
def test_the_check_that_is_chosen_and_the_exit_status(check, line, chosen, status):
    got, out, _ = check(f"{line} --json")
    report = json.loads(out)
    assert (report["check"], got, report["ok"]) == (chosen, status, status == 0), out


def test_the_report_names_the_fault_and_its_layer(check):
    (fault,) = json.loads(check("wrong --json")[1])["faults"]
    assert (fault["id"], fault["layers"]) == ("scale", ["h.1.own"])
    assert check("wrong --lang zh")[1].startswith("模型：未通过")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("missing", "has no class or function missing"),
        ("triangle", "--as"),
        ("triangle --as mask", "There is no check mask"),
        ("my_loss --causal", "takes no --causal"),
        ("split --as tokenizer", "split, join"),
        ("Nano", "needs bug"),
        ("build --pad-id none", "Only the check loss"),
    ],
)
def test_refusals(check, line, advice):
    status, out, error = check(line)
    assert (status, out) == (1, "") and advice in error


def test_help_does_not_import_torch():
    code = "import sys; sys.modules['torch'] = None; from lessons_lib.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "check", "--help"], capture_output=True)
    assert done.returncode == 0 and b"--json" in done.stdout
