"""The decoder-only model, BPE and sampling, through the commands."""

import json
import re
import signal

import pytest

from lessons_lib.cli import main
from lessons_lib.data import template_splits
from lessons_lib.errors import InputError
from lessons_lib.model import GPT, GPTConfig
from lessons_lib.runs import load_model
from lessons_lib.runs.folder import SETTINGS, WEIGHTS
from lessons_lib.runs.settings import fewest_weights
from lessons_lib.teaching import train_small
from lessons_lib.text import BPETokenizer
from tests.commands.tiny_run import shrink, signal_in_step
from tests.tiny import tiny_gpt

SPLITS = template_splits(n_templates=5, n_train=40, seed=0)
ARTICLE = SPLITS.validation[0].article
TINY = "d_model=16 n_heads=2 n_layers=1 d_ff=16 epochs=2 batch_size=16 mixed_precision=false"


def train(out, settings="", *more, preset="gpt"):
    start = ["train", "--preset", preset, "--device", "cpu", "--out", str(out), *map(str, more)]
    return main([*start, "--set", *f"{TINY} {settings}".split()])


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "news.jsonl"
    rows = [json.dumps({"article": e.article, "summary": e.summary}) for e in SPLITS.train]
    path.write_text("\n".join(rows), encoding="utf-8")
    return path


def test_a_whole_run_on_a_corpus_is_guided_and_needs_no_special_case(tmp_path, corpus, capsys):
    out = tmp_path / "run"
    assert train(out, "prefix=true window=50 n_kv_heads=1 tied=false", "--data", corpus) == 0
    summarizer = load_model(out).summarizer
    config = summarizer.model.config
    assert (config.prefix, config.window, config.n_kv_heads, config.tied) == (True, 50, 1, False)
    matrices = sum(x.numel() for x in summarizer.model.parameters() if x.dim() == 2)
    assert fewest_weights(config, len(summarizer.vocabulary)) == matrices
    (headline,) = summarizer.summarize(["马尔代夫昨日宣布新建跨海大桥，全长4321米。"])
    assert headline and set(headline) <= set("马尔代夫昨日宣布新建跨海大桥，全长4321米 ")
    assert summarizer.explain(ARTICLE).weights.keys() == {"encoder", "decoder", "cross"}
    assert "A decoder-only model of 1 layers" in (out / "report.html").read_text(encoding="utf-8")
    assert main(["evaluate", "--model", str(out), "--data", str(corpus)]) == 0
    assert set(re.findall(r"ROUGE-L by (\w+)", capsys.readouterr().out)) == {"character", "word"}
    assert main(["compare", str(out)]) == 0

    settings = json.loads((out / SETTINGS).read_bytes())
    settings["model"]["prefix"] = False
    (out / SETTINGS).write_text(json.dumps(settings), encoding="utf-8")
    with pytest.raises(InputError, match="damaged"):
        load_model(out)


@pytest.mark.parametrize("preset", ["gpt", "default"])
def test_bpe_is_resumed_saved_and_tuned_with_either_model(tmp_path, monkeypatch, preset):
    shrink(monkeypatch)
    settings = "tokenizer=bpe vocab_size=300 n_examples=33"
    assert train(tmp_path / "whole", settings, preset=preset) == 0
    with monkeypatch.context() as patch:
        signal_in_step(patch, signal.SIGINT, 4)
        assert train(tmp_path / "cut", settings, preset=preset) == 130
    assert train(tmp_path / "cut", settings, "--resume", preset=preset) == 0
    assert (tmp_path / "cut" / WEIGHTS).read_bytes() == (tmp_path / "whole" / WEIGHTS).read_bytes()

    tune = ["train", "--init", str(tmp_path / "cut"), "--out", str(tmp_path / "tuned")]
    assert main([*tune, "--set", "epochs=1", "n_examples=8"]) == 0
    first, tuned = (load_model(tmp_path / name).summarizer for name in ("cut", "tuned"))
    assert isinstance(tuned.model, GPT) == (preset == "gpt") and len(tuned.vocabulary) == 300
    assert tuned.vocabulary.tokenizer.merges == first.vocabulary.tokenizer.merges
    headlines = tuned.with_sampling(temperature=50.0).summarize([ARTICLE + "龘🙂"] * 4)
    assert all(headlines) and not {"\ufffd", *map(chr, range(32))} & set("".join(headlines))


def test_bpe_on_a_corpus_writes_freely_and_says_so(tmp_path, corpus, monkeypatch, caplog):
    shrink(monkeypatch)
    assert train(tmp_path, "tokenizer=bpe", "--data", corpus) == 0
    assert "may invent names" in caplog.text


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("default", "window=8", "only the model of --preset gpt"),
        ("gpt", "copy=true", "no pointer"),
        ("gpt", "n_kv_heads=3", "multiple of n_kv_heads"),
        ("gpt", "tokenizer=bpe vocab_size=100 n_examples=8", "260 or more"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, capsys, preset, settings, message):
    assert train(tmp_path, settings, preset=preset) == 1
    assert message in capsys.readouterr().err


def test_summarize_samples_by_seed_and_warns(capsys, caplog):
    def headline(*options):
        assert main(["summarize", ARTICLE, *options]) == 0
        return capsys.readouterr().out

    hot = ["--temperature", "3", "--top-k", "50", "--top-p", "0.95"]
    assert headline(*hot) == headline(*hot, "--seed", "0") != headline(*hot, "--seed", "1")
    assert "may invent names" in caplog.text
    assert main(["summarize", ARTICLE, "--temperature", "0"]) == 1


def test_train_small_takes_another_model_and_a_tokenizer_that_is_ready():
    tokenizer = BPETokenizer().fitted([example.article for example in SPLITS.train], 400)
    trained = train_small(SPLITS, epochs=2, unit=tokenizer, build=lambda n: tiny_gpt(vocab=n))
    assert trained.summarizer.vocabulary.tokenizer is tokenizer
    assert isinstance(trained.summarizer.model.config, GPTConfig)
    assert trained.history.train_loss[1] < trained.history.train_loss[0]
    with pytest.raises(InputError, match="build makes the model"):
        train_small(SPLITS, build=tiny_gpt, copy=True)
