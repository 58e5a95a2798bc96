"""--seed leaves the splits alone, except in a run that was begun in checkpoint format 1."""

import json
import random

import pytest
import safetensors.torch

from lessons_lib.data import write_rows
from lessons_lib.runs import pipeline
from lessons_lib.runs.folder import CHECKPOINT, WEIGHTS
from tests.commands.test_resume import interrupt, train
from tests.runs.test_format_1 import FILES

# What commit dd8347f wrote into its checkpoints with --seed 3.
RECIPES = {
    "templates": {
        "the training data": "33 pairs (hash 28040ead95ad)",
        "the validation data": "9 pairs (hash 854d16dd4fb8)",
        "the vocabulary": "hash 98f0c0b916d5",
    },
    "corpus": {
        "the training data": "32 pairs (hash fe56082a33d9)",
        "the validation data": "4 pairs (hash e84817dae50a)",
        "the vocabulary": "hash af8e433f941c",
    },
}


def write_corpus(path):
    """Twenty articles, and a repost of each."""
    rng, letters = random.Random(0), [chr(code) for code in range(0x4E00, 0x5200)]
    texts = ["，".join(rng.sample(letters, 25)) for _ in range(20)]
    rows = [{"article": tag + t, "summary": t[:5]} for t in texts for tag in ("", "【转载】")]
    write_rows(path, rows)


@pytest.fixture(params=RECIPES)
def source(request):
    return request.param


@pytest.fixture
def flags(source, tmp_path):
    write_corpus(tmp_path / "news.jsonl")
    data = ["--data", str(tmp_path / "news.jsonl")] if source == "corpus" else []
    return ["--preset", "no-dropout", *data]


def test_the_seed_changes_the_weights_and_no_split(tmp_path, monkeypatch, flags):
    finish, used = pipeline.finish, []

    def watch(summarizer, history, splits, *more, **named):
        used.append(splits)
        return finish(summarizer, history, splits, *more, **named)

    monkeypatch.setattr(pipeline, "finish", watch)
    for seed in "03":
        assert train(tmp_path / seed, *flags, "--seed", seed) == 0
    assert used[0] == used[1]
    assert (tmp_path / "0" / WEIGHTS).read_bytes() != (tmp_path / "3" / WEIGHTS).read_bytes()


def test_a_format_1_run_keeps_its_own_splits_however_often_it_stops(tmp_path, source, flags):
    with safetensors.safe_open(FILES / CHECKPOINT, framework="pt") as file:
        header = json.loads(file.metadata()["run"])
    header["recipe"] |= {"the seed": 3} | RECIPES[source]
    header["progress"]["epoch"]["steps"] += source == "corpus"  # whose epochs are a step shorter
    tensors = safetensors.torch.load_file(FILES / CHECKPOINT)
    safetensors.torch.save_file(tensors, tmp_path / CHECKPOINT, {"run": json.dumps(header)})
    interrupt(tmp_path, *flags, "--seed", "3", "--resume", step=1)
    assert train(tmp_path, *flags, "--seed", "3", "--resume") == 0
